import numpy as np
import pandas as pd
import pytest
import torch
from torch.nn import functional

from pipeline.common.resources import WEIGHTS
from pipeline.segmentation.heatmaps import read_marks
from pipeline.segmentation.marks import Layout
from pipeline.training import loop
from pipeline.training.augment import View, random_framing
from pipeline.training.losses import landmark_loss
from pipeline.training.splits import image_ids, patients


@pytest.mark.parametrize("seed", range(8))
def test_a_film_and_its_marks_move_together(seed):
    random, pixels = np.random.default_rng(seed), np.zeros((200, 300), np.uint8)
    pixels[86:94, 126:134] = 255
    view = View(random, random_framing(random, np.array([0, 0, 1, 1])), mirrored=seed % 2)
    shown = view.show(pixels, 96, 128)
    centre = [np.average(at + 0.5, weights=shown) for at in np.indices(shown.shape)[::-1]]
    assert view.place(np.array([[130 / 300, 90 / 200]]))[0] * (96, 128) == pytest.approx(
        centre, abs=0.2
    )


def test_the_loss_is_least_where_the_marks_are_read_back():
    layout, nan = (
        Layout((), {"seen": "xy", "hidden": "x", "unmarked": "x"}, ("line",), 0, 0),
        np.nan,
    )
    points = torch.tensor([[[5.3, 9.8, 1], [nan, nan, 0], [nan, nan, nan]]])
    lines = torch.tensor([[[[7.2, 1] if 4 <= row < 12 else [nan, 0] for row in range(16)]]])
    outputs = torch.zeros(1, layout.channels, 16, 16, requires_grad=True)
    optimiser = torch.optim.Adam([outputs], 0.1)
    for _ in range(300):
        optimiser.zero_grad()
        landmark_loss(layout, outputs, torch.empty(0), points, lines).backward()
        optimiser.step()
    marks = read_marks(outputs[0].detach().numpy(), layout, np.ones(2), np.zeros(2))
    assert marks["seen"].points[0] == pytest.approx([5.3, 9.8], abs=0.1)
    assert marks["line"].points[[0, -1]].ravel() == pytest.approx([7.2, 4.5, 7.2, 11.5], abs=0.1)
    seen = [marks[name].visibility for name in layout.points]
    assert seen == pytest.approx([1, 0, 0.5], abs=0.05)


def test_interrupted_training_resumes_to_the_same_weights(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "CHECKPOINT_EVERY", 2)

    def train(name, losses_until_failure):
        torch.manual_seed(0)
        network, allowed = torch.nn.Conv2d(1, 1, 1), iter(range(losses_until_failure))

        def loss(outputs, targets):
            next(allowed)
            return functional.mse_loss(outputs, targets)

        loop.fit(
            network,
            lambda random: tuple(random.random((2, 1, 4, 4), np.float32)),
            loss,
            tmp_path / name,
            6,
            0.1,
            seed=0,
        )
        return network.weight

    with pytest.raises(StopIteration):
        train("broken.pt", 3)
    torch.testing.assert_close(train("broken.pt", 4), train("whole.pt", 6))


def test_the_bundled_networks_never_met_a_test_patient(shared_data):
    seen = pd.read_csv(WEIGHTS / "seen_films.csv", dtype=str)
    for collection in ("nih_fresh", "wingspan", "airways"):
        patient_of = patients(shared_data, collection)
        tested = {patient_of[film] for film in image_ids(shared_data, collection, "test")}
        met = set(seen["patient_id"][seen["collection"] == collection.removesuffix("_fresh")])
        assert tested and met and not tested & met


def test_the_bundled_weights_stay_under_45_megabytes():
    assert sum(path.stat().st_size for path in WEIGHTS.rglob("*.safetensors")) < 45e6
