import gzip
import os

import cv2
import numpy as np
import pandas as pd
import pytest
import segmentation_models_pytorch as smp
import torch
from hypothesis import given
from hypothesis.extra.numpy import arrays
from torchxrayvision.baseline_models.chestx_anatomy import TARGETS, UNetResNet50

from pipeline.common.errors import CxrforgeError
from pipeline.common.resources import PROJECTION
from pipeline.segmentation.backends import checkpoint, cxas
from pipeline.segmentation.backends.chexmask import decode_runs
from pipeline.segmentation.backends.cxas_classes import CLASSES
from pipeline.segmentation.backends.cxas_network import CxasNetwork
from pipeline.segmentation.device import best_device
from pipeline.tasks import all_tasks
from pipeline.tasks.stage import read_task
from pipeline.training.simulation.anatomy import Anatomy
from pipeline.training.simulation.phantom import frontal_phantom
from pipeline.training.simulation.projector import load_projection
from pipeline.validation.results import anatomy_of
from tests.support import build, findings, table

PHANTOM = frontal_phantom(
    load_projection(PROJECTION), Anatomy(cardiothoracic_ratio=0.6, clavicle_gaps=(28, 14))
)
ORDINALS = {1: "1st", 2: "2nd", 3: "3rd"}


@pytest.fixture
def source(tmp_path):
    (tmp_path / "source/scans").mkdir(parents=True)
    cv2.imwrite(str(tmp_path / "source/scans/a.png"), PHANTOM.film())
    return tmp_path / "source"


def in_cxas_style():
    """The phantom's masks under CXAS's names, with lungs that run on behind heart and dome."""
    masks = {name.replace("_", " "): mask for name, mask in PHANTOM.masks.items()}
    for side in ("right", "left"):
        lung = masks[f"{side} lung"]
        below = np.logical_or.reduce([np.roll(lung, rows, 0) for rows in range(30)]) & ~lung
        masks[f"{side} hemidiaphragm"] = (
            below & (np.arange(len(lung))[:, None] > 190) & ~masks["heart"]
        )
        masks[f"{side} lung"] = lung | masks[f"{side} hemidiaphragm"] | masks["heart"]
        for bone in ("clavicle", "scapula"):
            masks[f"{bone} {side}"] = masks.pop(f"{side} {bone}")
    for n in range(1, 12):
        masks[f"posterior {ORDINALS.get(n, f'{n}th')} rib right"] = masks.pop(
            f"right posterior rib {n}"
        )
    midline = masks.pop("spinal midline")
    for n, y in enumerate(np.linspace(45, 165, 7).astype(int), start=1):
        x, vertebra = int(np.flatnonzero(midline[y]).mean()), np.zeros(midline.shape, np.uint8)
        # Off centre, so that only the hollow gives the right x.
        outline = [(x - 14, y - 6), (x, y), (x + 22, y - 6), (x + 22, y + 10), (x - 14, y + 10)]
        masks[f"vertebrae T{n}"] = cv2.fillPoly(vertebra, [np.array(outline)], (1,)) > 0
    return masks


def assert_finds_the_phantoms_values(out):
    truth = anatomy_of(PHANTOM.masks)
    for name, task in all_tasks().items():
        expected = read_task(task, truth)[0].measurements[task.index].value
        slack = 0.1 if name in ("trachea_deviation", "descending_aorta_tortuous") else 0.02
        assert findings(out, name)["value"].item() == pytest.approx(expected, rel=0.1, abs=slack), (
            name
        )


def test_cxas_channels_are_the_ones_torchxrayvision_names():
    assert all(TARGETS[channel] == name for channel, name in CLASSES.values())


def test_a_cxas_png_folder(source, tmp_path):
    folder = source / "masks" / "a"
    folder.mkdir(parents=True)
    for name, mask in in_cxas_style().items():
        cv2.imwrite(str(folder / f"{name}.png"), mask * np.uint8(255))
    settings = {"segmenter": {"kind": "cxas_png", "path": folder.parent}}
    build(source, tmp_path / "out", "findings", **settings)
    assert_finds_the_phantoms_values(tmp_path / "out")

    cv2.imwrite(str(folder / "heart.png"), np.rot90(PHANTOM.masks["heart"]) * np.uint8(255))
    assert build(source, tmp_path / "out", "findings", **settings).errors == {"mask_shape": 1}


def test_cxas_classes_are_mapped_from_its_channels(source, tmp_path, monkeypatch):
    logits = np.full((159, 512, 512), -8, np.float32)
    for name, mask in in_cxas_style().items():
        logits[TARGETS.index(name)] = cv2.resize(16 * mask.astype(np.float32) - 8, (512, 512))
    monkeypatch.setattr(
        CxasNetwork, "forward", lambda self, _: torch.from_numpy(logits)[None, self.channels]
    )
    torch.save(UNetResNet50(weights=False).state_dict(), tmp_path / "cxas.pth")
    build(
        source,
        tmp_path / "out",
        "findings",
        segmenter={"kind": "cxas", "path": tmp_path / "cxas.pth"},
    )
    assert_finds_the_phantoms_values(tmp_path / "out")


def test_our_short_cut_through_cxas_gives_its_own_scores():
    torch.manual_seed(0)
    network, film = CxasNetwork([135, 7]).eval(), torch.randn(1, 3, 96, 96)
    with torch.no_grad():
        ours = torch.nn.functional.interpolate(network(film), (96, 96), mode="bilinear")
        theirs = network.unet({"data": film})["logits"][:, [135, 7]]
    assert (ours - theirs).abs().max() < 1e-3 * theirs.std()


def test_the_real_cxas_architecture_loads_strictly_and_runs(source, tmp_path, monkeypatch):
    monkeypatch.setattr(cxas, "INPUT_SIZE", 128)
    state = UNetResNet50(weights=False).state_dict()
    published = {
        f"module.{name.replace('backbone.backbone', 'backbone')}": value
        for name, value in state.items()
    }
    settings = {"segmenter": {"kind": "cxas", "path": tmp_path / "cxas.pth"}}
    torch.save({"model": published}, tmp_path / "cxas.pth")
    build(source, tmp_path / "out", "findings", **settings)
    assert "right_posterior_rib_11" in set(table(tmp_path / "out", "masks")["structure"])
    # Random weights draw nonsense, which QC must refuse.
    assert not table(tmp_path / "out", "findings")["qc_passed"].any()

    published.popitem()
    for content, cause in (
        ({"model": published}, "Missing key"),
        ({"model": os.getcwd}, "more than weights"),
    ):
        torch.save(content, tmp_path / "cxas.pth")
        with pytest.raises(CxrforgeError, match=cause):
            build(source, tmp_path / "out", "findings", **settings)


def as_runs(mask):
    edges = np.flatnonzero(np.diff(mask.ravel(), prepend=False, append=False)).reshape(-1, 2)
    return " ".join(f"{start + 1} {stop - start}" for start, stop in edges)


def test_chexmask_runs_count_from_one_along_the_rows():
    assert np.flatnonzero(decode_runs("5 2 10 1", 3, 4)).tolist() == [4, 5, 9]


@given(arrays(bool, (5, 7)))
def test_chexmask_runs_keep_any_mask(mask):
    assert np.array_equal(decode_runs(as_runs(mask), 5, 7), mask)


def test_a_chexmask_csv_serves_two_tasks_and_explains_the_rest(source, tmp_path):
    height, width = PHANTOM.masks["heart"].shape
    row = {
        "Path": "a.jpg",
        "Dice RCA (Max)": 0.5,
        "Dice RCA (Mean)": 0.8,
        "Landmarks": "[[1 2]\n [3 4]]",
    }
    row |= {
        name: as_runs(PHANTOM.masks[name.lower().replace(" ", "_")])
        for name in ("Left Lung", "Right Lung", "Heart")
    }
    text = (
        pd.DataFrame([row | {"Path": "other.jpg"}, row])
        .assign(Height=height, Width=width)
        .to_csv(index=False)
    )
    (tmp_path / "masks.csv.gz").write_bytes(gzip.compress(text.encode()))
    cv2.imwrite(str(source / "unlisted.png"), PHANTOM.film())
    summary = build(
        source, tmp_path / "out", segmenter={"kind": "chexmask", "path": tmp_path / "masks.csv.gz"}
    )

    assert findings(tmp_path / "out", "cardiomegaly")["value"].item() == pytest.approx(
        0.6, abs=0.01
    )
    assert set(summary.tasks) == {"cardiomegaly", "inclusion"}
    assert findings(tmp_path / "out", "rotation")["status"].item() == "unavailable"
    assert any(
        "rotation is unavailable" in note and "right_clavicle" in note for note in summary.notes
    )
    assert summary.errors == {"no_masks": 1}


def test_a_users_own_checkpoint_from_a_folder_or_the_hub(source, tmp_path, monkeypatch):
    network = smp.FPN("resnet18", encoder_weights=None, in_channels=1, classes=3)
    torch.nn.init.zeros_(network.segmentation_head[0].weight)
    network.segmentation_head[0].bias.data = torch.tensor([-9.0, 9.0, -9.0])
    network.save_pretrained(tmp_path / "mine")
    monkeypatch.setattr("huggingface_hub.snapshot_download", lambda name, **_: tmp_path / name)
    for place in ({"path": tmp_path / "mine"}, {"hub_name": "mine"}):
        segmenter = {"kind": "checkpoint", "structures": ["", "heart", "trachea"], **place}
        build(source, tmp_path / "out", "masks", segmenter=segmenter)
        confidence = table(tmp_path / "out", "masks").set_index("structure")["confidence"].dropna()
        assert confidence.to_dict() == pytest.approx({"heart": 1, "trachea": 0}, abs=0.001)
    with pytest.raises(CxrforgeError, match="3 output channels, and 0 are named"):
        checkpoint.Checkpoint(tmp_path / "mine")
    with pytest.raises(CxrforgeError, match="Did you mean 'heart'"):
        checkpoint.Checkpoint(tmp_path / "mine", ("", "", "haert"))


@pytest.mark.parametrize(
    ("cuda", "mps", "chosen"), [(True, True, "cuda"), (False, True, "mps"), (False, False, "cpu")]
)
def test_the_device_is_chosen_automatically(monkeypatch, cuda, mps, chosen):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: cuda)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
    assert best_device().type == chosen
