"""The GPU's logic runs here on CPU devices. `test_a_real_gpu...` runs only where there is one."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from torch import nn

from pipeline.common.errors import CxrforgeError
from pipeline.segmentation import device
from pipeline.segmentation.runners import cpu
from pipeline.segmentation.runners.choice import open_runner
from pipeline.segmentation.runners.cpu import CpuRunner
from pipeline.segmentation.runners.folding import with_batch_norm_folded
from pipeline.segmentation.runners.gpu import GpuRunner
from pipeline.settings import SegmenterSettings
from tests.support import build, table

CPU = torch.device("cpu")
FILMS = list(np.random.default_rng(0).standard_normal((24, 2, 16, 16), np.float32))


def small_network():
    torch.manual_seed(0)
    norm = nn.BatchNorm2d(8)
    norm.running_mean.normal_()
    norm.running_var.uniform_(0.5, 2)
    return nn.Sequential(nn.Conv2d(2, 8, 3), norm, nn.ReLU(), nn.Conv2d(8, 3, 1)).eval()


def exactly(network, film):
    return network(torch.from_numpy(film)[None])[0].detach().numpy()


class Calling(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.forward = function


def run_all(runner):
    with ThreadPoolExecutor(len(FILMS)) as pool:
        return list(pool.map(runner, FILMS))


@pytest.mark.parametrize(
    ("flags", "fast", "arithmetic", "tolerance"),
    [
        ("avx2 avx512_bf16", True, "bfloat16", 0.03),
        ("avx2 avx512f", True, "float32", 1e-5),
        ("avx2 avx512_bf16", False, "float32", 1e-5),
    ],
)
def test_bfloat16_is_used_only_where_it_is_native_and_wanted(
    tmp_path, monkeypatch, flags, fast, arithmetic, tolerance
):
    (tmp_path / "cpuinfo").write_text(f"flags : {flags}\n")
    monkeypatch.setattr(device, "CPU_FACTS", tmp_path / "cpuinfo")
    runner = CpuRunner(small_network(), fast)
    np.testing.assert_allclose(runner(FILMS[0]), exactly(small_network(), FILMS[0]), atol=tolerance)
    assert runner.arithmetic == arithmetic


@pytest.mark.parametrize(
    "function", [lambda x: (x + 1000) - 1000, lambda x: torch.fft.irfft(torch.fft.rfft(x))]
)
def test_a_network_that_bfloat16_spoils_or_cannot_run_stays_in_float32(monkeypatch, function):
    monkeypatch.setattr(cpu, "cpu_has_bfloat16", lambda: True)
    runner = CpuRunner(Calling(function), fast=True)
    np.testing.assert_allclose(runner(FILMS[0]), FILMS[0], atol=1e-3)
    assert runner.arithmetic == "float32"


def test_folding_removes_batch_norm_but_is_refused_where_it_changes_the_answer(monkeypatch):
    folded = with_batch_norm_folded(small_network(), torch.zeros(1, 2, 8, 8))
    assert not any(isinstance(module, nn.BatchNorm2d) for module in folded.modules())
    np.testing.assert_allclose(
        *(exactly(n, FILMS[0]) for n in (folded, small_network())), atol=1e-5
    )

    class AlsoUsesTheConvolution(nn.Sequential):
        def forward(self, inputs):
            return (raw := self[0](inputs)) + self[1](raw)

    monkeypatch.setattr(cpu, "cpu_has_bfloat16", lambda: False)
    network = AlsoUsesTheConvolution(*small_network()[:2]).eval()
    expected = exactly(network, FILMS[0])
    np.testing.assert_allclose(CpuRunner(network, fast=True)(FILMS[0]), expected, atol=1e-5)


def test_fast_arithmetic_finds_what_float32_does(small_source, tmp_path):
    for precision in ("fast", "float32"):
        build(small_source, tmp_path / precision, "findings", segmenter={"precision": precision})
    fast, exact = (table(tmp_path / name, "findings") for name in ("fast", "float32"))
    assert set(table(tmp_path / "float32", "masks")["arithmetic"]) == {"float32"}
    assert "float32" not in set(table(tmp_path / "fast", "masks")["arithmetic"])
    assert ((fast["value"] - exact["value"]).abs() <= exact["uncertainty"])[
        exact["qc_passed"]
    ].all()
    assert build(small_source, tmp_path / "float32", "findings").segmented == 4


def test_waiting_films_share_batches_on_every_gpu_and_each_gets_its_own_answer():
    batches, both_busy = [], threading.Barrier(2, timeout=60)

    def double(batch):
        batches.append(int(batch.flatten(1).any(dim=1).sum()))
        if len(batches) <= 2:
            both_busy.wait()
            while len(runner._waiting) + sum(batches[:2]) < len(FILMS) and len(batches) == 2:
                time.sleep(0.01)
        return 2 * batch

    runner = GpuRunner(Calling(double), [CPU, CPU], batch_size=8, mixed=False)
    np.testing.assert_array_equal(run_all(runner), 2 * np.array(FILMS))
    assert (max(batches), sum(batches)) == (8, len(FILMS))


def with_room_for(most, sizes):
    def forward(batch):
        sizes.append(len(batch))
        if len(batch) > most:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return -batch

    return GpuRunner(Calling(forward), [CPU], batch_size=16, mixed=False)


def test_the_batch_is_halved_until_it_fits_and_stays_so():
    sizes = []
    np.testing.assert_array_equal(run_all(with_room_for(3, sizes)), -np.array(FILMS))
    assert (sizes[:3], set(sizes[3:])) == ([16, 8, 4], {2})


def test_a_gpu_with_no_room_at_all_fails_every_waiting_film():
    with pytest.raises(CxrforgeError, match="no memory for even one film"):
        run_all(with_room_for(0, []))


def test_mixed_precision_is_used_and_a_film_that_overflows_it_is_run_in_float32():
    network = small_network()
    runner = GpuRunner(network, [CPU], batch_size=2, mixed=True)
    error = np.abs(runner(FILMS[0]) - exactly(network, FILMS[0])).max()
    assert 1e-5 < error < 0.01
    np.testing.assert_allclose(runner(1e6 * FILMS[0]), exactly(network, 1e6 * FILMS[0]), atol=1)


def test_weights_move_once_and_float32_is_not_tf32(monkeypatch):
    moves, in_tf32 = [], []

    class Watching(nn.Identity):
        def to(self, *arguments, **options):
            moves.append(arguments)

        def forward(self, batch):
            in_tf32.append(torch.backends.cudnn.allow_tf32 or torch.backends.cuda.matmul.allow_tf32)
            return batch

    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", True)
    runner = GpuRunner(Watching(), [CPU], batch_size=2, mixed=False)
    for film in FILMS[:3]:
        runner(film)
    assert (moves, in_tf32) == ([(CPU,)], [False] * 3)


def test_every_visible_gpu_is_offered(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 3)
    gpus = device.visible_gpus()
    assert list(map(str, gpus)) == ["cuda:0", "cuda:1", "cuda:2"]
    assert open_runner(small_network(), gpus, SegmenterSettings()).arithmetic == "float16"
    exact = SegmenterSettings(precision="float32")
    assert open_runner(small_network(), gpus, exact).arithmetic == "float32"


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_a_real_gpu_agrees_with_the_processor():
    expected = [exactly(small_network(), film) for film in FILMS]
    found = run_all(open_runner(small_network(), device.visible_gpus(), SegmenterSettings()))
    np.testing.assert_allclose(found, expected, atol=0.01)
