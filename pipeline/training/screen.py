"""Trains the screen by spoiling good films. Laterals and limbs are simulated or cut from chests."""

from functools import partial
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch.nn import functional

from pipeline.common.resources import DEMO_COHORT, MARKS
from pipeline.imaging.arrays import Array, resize
from pipeline.segmentation.film_masks import FAULTS
from pipeline.segmentation.marks_file import read_marks_file
from pipeline.segmentation.network_input import SCREEN_SIZE, network_input
from pipeline.segmentation.runners.graphs.weights import SCALE_SUFFIX
from pipeline.segmentation.screen import ScreenNetwork
from pipeline.training.augment import View, random_framing, regrade, smooth_noise
from pipeline.training.films import open_film
from pipeline.training.loop import fit
from pipeline.training.networks import save_state
from pipeline.training.simulation.ct import Body
from pipeline.training.simulation.phantom import lateral_film
from pipeline.training.simulation.projector import Pose, project
from pipeline.training.splits import image_ids

WORKING_SIZE, STORED_SIZE = 192, 384
UNKNOWN = -1.0
# Of the samples. Without simulated chests, looking simulated would be enough to mark a lateral.
SHARES = {"nih": 0.5, "wingspan": 0.18, "hannover": 0.17, "demo": 0.15}


def train_screen(data: Path, body: Body, work: Path, effort: float) -> torch.nn.Module:
    chests = [[_square(path) for path in _chest_films(data, name)] for name in SHARES]
    network = ScreenNetwork(pretrained=True)
    sampler = partial(_sample, chests, _laterals(body))
    fit(
        network,
        sampler,
        _loss,
        work / "screen.pt",
        max(1, round(1100 * effort)),
        2e-3,
        seed=4,
        batch_size=24,
    )
    return network


def save_screen(network: torch.nn.Module, path: Path) -> None:
    """Kernels in 8 bits, with a scale for each filter."""
    state: dict[str, torch.Tensor] = {}
    for name, value in network.state_dict().items():
        if value.ndim == 4:
            scale = value.abs().amax((1, 2, 3), keepdim=True).clamp(min=1e-12) / 127
            state |= {name: (value / scale).round().to(torch.int8), name + SCALE_SUFFIX: scale}
        else:
            state[name] = value
    save_state(state, path)


def _chest_films(data: Path, collection: str) -> list[Path]:
    if collection == "demo":
        marked = read_marks_file(MARKS / "demo.jsonl")
        folder, names = DEMO_COHORT, {reading.image_id for reading in marked}
    else:
        folder, names = data / collection / "images", set(image_ids(data, collection, "train"))
    return sorted(path for path in folder.rglob("*.*") if path.stem in names)


def _square(path: Path) -> Array:
    return (255 * resize(open_film(path).field_pixels, STORED_SIZE, STORED_SIZE)).astype(np.uint8)


def _laterals(body: Body) -> list[Array]:
    random = np.random.default_rng(5)
    films = []
    for _ in range(8):
        projection = project(body, Pose(random.normal(0, 8), random.normal(0, 4), lateral=True))
        for _ in range(6):
            pixels = lateral_film(projection, random.uniform(1, 4))
            top, bottom = random.integers(5, 50), random.integers(250, 340)
            films.append(resize(pixels[top:bottom], STORED_SIZE, STORED_SIZE))
    return films


def _sample(
    chests: list[list[Array]], laterals: list[Array], random: Generator
) -> tuple[Array, Array]:
    pool = chests[random.choice(len(chests), p=list(SHARES.values()))]
    pixels = pool[random.integers(len(pool))]
    is_chest = random.random() < 0.75
    if not is_chest:
        pixels = _something_else(pixels, laterals, random)
    view = View(random, random_framing(random, np.array([0, 0, 1, 1])))
    pixels = regrade(random, view.show(pixels, WORKING_SIZE, WORKING_SIZE))
    mirrored, negative = random.random() < 0.4, random.random() < 0.15
    turns = random.choice(4, p=[0.76, 0.07, 0.1, 0.07])
    pixels = np.rot90(pixels[:, ::-1] if mirrored else pixels, turns)
    pixels = pixels.max() - pixels if negative else pixels.copy()
    faults = {"not_frontal_chest": not is_chest}
    if is_chest:
        faults |= {"upside_down": turns == 2, "sideways": turns % 2 == 1, "negative": negative}
        faults |= {"mirrored": mirrored} if turns == 0 else {}
    targets = np.array([faults.get(name, UNKNOWN) for name in FAULTS], np.float32)
    return network_input(pixels, SCREEN_SIZE), targets


def _something_else(chest: Array, laterals: list[Array], random: Generator) -> Array:
    size, kind = len(chest), random.random()
    if kind < 0.4:
        lateral = laterals[random.integers(len(laterals))]
        texture = np.rot90(chest.astype(np.float32) - cv2.GaussianBlur(chest, (0, 0), 5))
        margin = int(random.integers(0, size // 4))
        textured = (lateral + random.uniform(0, 1) * texture * (lateral > 8)).clip(0, 255)
        return resize(np.pad(textured, ((0, 0), (margin, margin))), size, size)
    if kind < 0.55:
        # One real hemithorax is much like a lateral: a single lung beside a spine.
        return resize(chest[:, : round(size * random.uniform(0.4, 0.55))], size, size)
    if kind < 0.8:
        # An abdomen, a shoulder or a neck.
        width, height = (random.uniform(0.18, 0.4, 2) * size).astype(int)
        x, y = random.integers(size - width), random.choice([0, size - height])
        return resize(chest[y : y + height, x : x + width], size, size)
    if kind < 0.93:
        return _limbs(random, size)
    noise: Array = 128 + 60 * smooth_noise(random, (size, size), int(random.integers(2, 200)))
    return noise


def _limbs(random: Generator, size: int) -> Array:
    across = np.linspace(0, 1, size, dtype=np.float32) + 0.03 * smooth_noise(
        random, (size, size), 3
    )

    def tube(centre: float, radius: float) -> Array:
        depth: Array = np.sqrt((radius**2 - (across - centre) ** 2).clip(0))
        return depth

    total = np.zeros((size, size), np.float32)
    count = random.choice([1, 1, 2, 4])
    for centre in (np.arange(count) + 0.5) / count:
        radius = random.uniform(0.2, 0.55) / count
        total += tube(centre, radius)
        for offset in random.uniform(-0.5, 0.5, random.integers(1, 3)) * radius:
            bone = radius * random.uniform(0.12, 0.35)
            total += 4 * tube(centre + offset, bone) - 3 * tube(centre + offset, 0.6 * bone)
    limbs: Array = total / total.max() * 255
    return limbs


def _loss(logits: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    known = (targets != UNKNOWN).float()
    return functional.binary_cross_entropy_with_logits(logits, targets * known, weight=known)
