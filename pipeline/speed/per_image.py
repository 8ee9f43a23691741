"""Time per film on all cores, against CXAS's forward pass and against our own floor."""

import importlib.util
import statistics
import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch

from pipeline.engine import Build
from pipeline.engine.job import worker_count
from pipeline.imaging.radiograph import SQUARE_SIZE, read_radiograph
from pipeline.segmentation.device import best_device
from pipeline.segmentation.marks import MEDIASTINUM
from pipeline.segmentation.protocol import CLOSE_UP, SCREEN, SEGMENTER, Runner
from pipeline.settings import ImageSettings, Settings
from pipeline.sources.listing import Record
from pipeline.speed.collection import write_collection
from pipeline.speed.figure import Figure

ROUNDS, CXAS_FILMS, CXAS_SIZE = 3, 40, 512


def per_image(films: list[Record], scratch: Path, count: int) -> Iterator[Figure]:
    """Each round measures everything, so a machine that speeds up or slows down favours none."""
    source = write_collection(scratch / "source", films, count)
    files = sorted(source.rglob("*.jpg"))
    has_cxas = importlib.util.find_spec("torchxrayvision") is not None
    network = _random_cxas(scratch / "cxas.pth") if has_cxas else None
    few = write_collection(scratch / "few", films, min(count, CXAS_FILMS))
    cxas = Settings.model_validate({"segmenter": {"kind": "cxas", "path": scratch / "cxas.pth"}})
    times: dict[str, list[float]] = defaultdict(list)
    for attempt in range(ROUNDS):
        build = _loaded(source, scratch / f"bundled{attempt}", Settings(), (2, SQUARE_SIZE))
        runner = build.plan.mask_stage.runner(SEGMENTER)
        times["floor"].append(_floor(files, runner, build.plan.mask_stage.runner(CLOSE_UP)))
        times["ours"].append(_per_film(build))
        if network:
            times["baseline"].append(_forward(network))
            build = _loaded(few, scratch / f"cxas{attempt}", cxas, (3, CXAS_SIZE))
            times["cxas"].append(_per_film(build))
    floor, ours = (statistics.median(times[name]) for name in ("floor", "ours"))
    yield Figure(
        f"File to findings, bundled networks in {runner.arithmetic}", _spread(times["ours"])
    )
    yield Figure("Our decode and bare networks", _spread(times["floor"]))
    yield Figure(
        "File to findings over that", f"{ours / floor:.2f}", "at most 1.5", ours <= 1.5 * floor
    )
    if not network:
        yield Figure("CXAS's figures", "not measured: run `pip install torchxrayvision`")
        return
    baseline, backend = (statistics.median(times[name]) for name in ("baseline", "cxas"))
    yield Figure("CXAS's forward pass in float32, the baseline", _spread(times["baseline"]))
    yield Figure("File to findings, CXAS backend", _spread(times["cxas"]))
    for name, own, target in (("Bundled network", ours, 20), ("CXAS backend", backend, 2)):
        value, met = f"{baseline / own:.1f}", baseline >= target * own
        yield Figure(f"{name}, times faster than the baseline", value, f"at least {target}", met)


def _loaded(source: Path, out: Path, settings: Settings, shape: tuple[int, int]) -> Build:
    """As for the baseline, loading the network is not timed."""
    build = Build(source, out, settings, until="findings")
    channels, size = shape
    build.plan.mask_stage.runner(SEGMENTER)(np.zeros((channels, size, size), np.float32))
    build.plan.mask_stage.runner(SCREEN)
    return build


def _per_film(build: Build) -> float:
    started = time.perf_counter()
    with build:
        build.get_ahead()
        for shard in build.pending:
            build.accept(build.run_shard(shard))
        build.publish()
    return (time.perf_counter() - started) / build.image_count


def _floor(files: list[Path], chest: Runner, close_up: Runner) -> float:
    inputs = np.random.default_rng(0).standard_normal((2, SQUARE_SIZE, SQUARE_SIZE), np.float32)
    narrow = inputs[:, : MEDIASTINUM.input_height, : MEDIASTINUM.input_width].copy()
    close_up(narrow)

    def decode_and_run(path: Path) -> None:
        read_radiograph(path, ImageSettings().max_pixels, to_measure=True)
        chest(inputs)
        close_up(narrow)

    with ThreadPoolExecutor(worker_count(None)) as pool:
        started = time.perf_counter()
        list(pool.map(decode_and_run, files))
        return (time.perf_counter() - started) / len(files)


def _random_cxas(weights: Path) -> torch.nn.Module:
    from torchxrayvision.baseline_models.chestx_anatomy import UNetResNet50

    torch.manual_seed(0)
    network: torch.nn.Module = UNetResNet50(weights=False)
    torch.save(network.state_dict(), weights)
    return network.to(best_device())


def _forward(network: torch.nn.Module) -> float:
    film, seconds = torch.zeros(1, 1, CXAS_SIZE, CXAS_SIZE).uniform_(-1024, 1024), []
    torch.set_num_threads(worker_count(None))
    with torch.inference_mode():
        for _ in range(4):
            started = time.perf_counter()
            # Reading one value waits for a GPU to finish.
            network(film.to(best_device()))[0, 0, 0, 0].item()
            seconds.append(time.perf_counter() - started)
    torch.set_num_threads(1)
    return statistics.median(seconds[1:])


def _spread(seconds: list[float]) -> str:
    low, middle, high = (1000 * of(seconds) for of in (min, statistics.median, max))
    return f"{middle:,.1f} ms a film ({low:,.1f} to {high:,.1f})"
