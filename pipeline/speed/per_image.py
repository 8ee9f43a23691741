"""Time per film on all cores, against CXAS's forward pass and against our own floor."""

import statistics
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from pipeline.engine import Build
from pipeline.engine.job import worker_count
from pipeline.imaging.radiograph import SQUARE_SIZE, read_radiograph
from pipeline.segmentation.backends.cxas import INPUT_SIZE
from pipeline.segmentation.marks import MEDIASTINUM
from pipeline.segmentation.protocol import CLOSE_UP, SCREEN, SEGMENTER, Runner
from pipeline.settings import ImageSettings, Settings
from pipeline.sources.listing import Record
from pipeline.speed import cxas
from pipeline.speed.collection import write_collection
from pipeline.speed.figure import Figure
from pipeline.speed.machine import BFLOAT16, instructions

ROUNDS, FLOOR_FILMS_FOR_EACH_CORE = 3, 40


def per_image(films: list[Record], scratch: Path, count: int) -> Iterator[Figure]:
    """Each round measures everything, so a machine that speeds up or slows down favours none."""
    source = write_collection(scratch / "source", films, count)
    files = sorted(source.rglob("*.jpg"))[: FLOOR_FILMS_FOR_EACH_CORE * worker_count(None)]
    network = cxas.random_network() if cxas.is_installed() else None
    floors, ours, baselines = [], [], []
    for attempt in range(ROUNDS):
        build = _loaded(source, scratch / f"built{attempt}", Settings(), (2, SQUARE_SIZE))
        stage = build.plan.mask_stage
        floors.append(_floor(files, stage.runner(SEGMENTER), stage.runner(CLOSE_UP)))
        ours.append(_per_film(build))
        if network:
            baselines.append(cxas.forward_seconds(network))
    yield Figure(f"File to findings, bundled networks ({stage.description})", _spread(ours))
    yield Figure("Our decode and bare networks", _spread(floors))
    ratio = statistics.median(ours) / statistics.median(floors)
    yield Figure("File to findings over that", f"{ratio:.2f}", "at most 1.5", ratio <= 1.5)
    if network:
        target = 30 if BFLOAT16 in instructions() else 25
        yield from _against_the_baseline("Bundled networks", ours, baselines, target)
    else:
        yield cxas.NOT_MEASURED


def cxas_backend(films: list[Record], scratch: Path, count: int) -> Iterator[Figure]:
    if not cxas.is_installed():
        yield cxas.NOT_MEASURED
        return
    source, weights = write_collection(scratch / "source", films, count), scratch / "cxas.pth"
    network = cxas.random_network(save_to=weights)
    settings = Settings.model_validate({"segmenter": {"kind": "cxas", "path": weights}})
    ours, baselines = [], []
    for attempt in range(ROUNDS):
        build = _loaded(source, scratch / f"built{attempt}", settings, (3, INPUT_SIZE))
        ours.append(_per_film(build))
        baselines.append(cxas.forward_seconds(network))
    name = f"File to findings, CXAS backend ({build.plan.mask_stage.description})"
    yield Figure(name, _spread(ours))
    yield from _against_the_baseline("CXAS backend", ours, baselines, 2)


def _against_the_baseline(
    name: str, ours: list[float], baselines: list[float], target: int
) -> Iterator[Figure]:
    yield Figure(cxas.BASELINE, _spread(baselines))
    ratio = statistics.median(baselines) / statistics.median(ours)
    name = f"{name}, times faster than the baseline"
    yield Figure(name, f"{ratio:.1f}", f"at least {target}", ratio >= target)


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
        build.read_films()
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


def _spread(seconds: list[float]) -> str:
    low, middle, high = (1000 * of(seconds) for of in (min, statistics.median, max))
    return f"{middle:,.1f} ms a film ({low:,.1f} to {high:,.1f})"
