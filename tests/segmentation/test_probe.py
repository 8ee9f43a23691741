"""GPUs that fail as real ones do. The errors' words are PyTorch's."""

import sys
import warnings

import pytest
import torch

from pipeline.common.errors import CxrforgeError
from pipeline.segmentation import device
from pipeline.segmentation.protocol import SEGMENTER
from pipeline.segmentation.runners import probe
from pipeline.segmentation.stage import MaskStage
from pipeline.settings import SegmenterSettings


@pytest.fixture
def cards(monkeypatch):
    """The GPUs that PyTorch sees. A test adds CPU devices, and `meta` ones, which cannot work."""
    visible = []
    monkeypatch.setattr(device, "nvidia_gpu_in_sight", lambda: True)
    monkeypatch.setattr(device, "visible_gpus", lambda: visible)
    return visible


def test_a_gpu_that_fails_is_left_out_and_the_others_get_enough_films(cards):
    cards += map(torch.device, ("cpu", "meta", "cpu"))
    stage = MaskStage(SegmenterSettings(precision="float32"), one_film_at_a_time=True)
    assert [stage.films_in_flight(workers) for workers in (1, 32)] == [8, 32 + 2 * 2 * 8]
    assert [note.partition(".")[0] for note in stage.notes] == ["GPU meta is not used"]
    assert stage.description is None
    stage.runner(SEGMENTER)
    assert stage.description == "2 x CPU, float32"


@pytest.mark.parametrize(
    ("error", "remedy"),
    [
        ("CUDA error: no kernel image is available for execution on the device\nMore", "V100"),
        ("GET was unable to find an engine to execute this computation", "V100"),
        ("CUDA error: out of memory", "Stop the other programs"),
        ("CUDA error: unspecified launch failure", "nvidia-smi"),
    ],
)
def test_a_failure_gives_its_cause_and_remedy_and_the_cpu_does_the_work(
    cards, monkeypatch, error, remedy
):
    def fail(*_):
        raise RuntimeError(error)

    cards.append(torch.device("cpu"))
    monkeypatch.setattr(torch.nn.functional, "conv2d", fail)
    stage = MaskStage(SegmenterSettings())
    stage.runner(SEGMENTER)
    (note,) = stage.notes
    assert error.splitlines()[0] in note and remedy in note
    assert (stage.description, stage.films_in_flight(4)) == ("CPU, int8", 4)


def test_an_old_driver_and_a_pytorch_for_cpus_are_told_apart(cards, monkeypatch):
    monkeypatch.setattr(torch.version, "cuda", None)
    assert "for CPUs only" in probe.find_gpus().notes[0]

    def warn():
        old = "CUDA initialization: The NVIDIA driver on your system is too old (found 11040). Go"
        warnings.warn(old, stacklevel=1)
        return []

    monkeypatch.setattr(device, "visible_gpus", warn)
    assert "Update the NVIDIA driver" in probe.find_gpus().notes[0]


def test_without_pytorch_the_extra_is_named(cards, monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "torch", None)
    assert ".[torch]" in probe.find_gpus().notes[0]
    for kind, extra in (("checkpoint", "torch"), ("cxas", "cxas")):
        with pytest.raises(CxrforgeError, match=rf'pip install "\.\[{extra}\]"'):
            MaskStage(SegmenterSettings(kind=kind, path=tmp_path))
