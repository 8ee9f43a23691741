"""The network for outlines that people have labelled on real films.

It learns from Wingspan first, then also from its own masks on NIH films and from the other sets.
"""

from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.random import Generator

from pipeline.imaging.arrays import Array, bounding_box, large_components
from pipeline.segmentation.network_input import network_input
from pipeline.training.augment import reframe, regrade
from pipeline.training.films import Film, load_films, square_film
from pipeline.training.loop import fit
from pipeline.training.masks import (
    UNKNOWN,
    Pools,
    decisiveness,
    draw,
    mask_loss,
    new_network,
    predict,
)
from pipeline.training.simulation.anatomy import random_anatomy
from pipeline.training.simulation.ct import Body
from pipeline.training.simulation.phantom import frontal_phantom
from pipeline.training.simulation.projector import project, random_pose

STRUCTURES = ("right_lung", "left_lung", "heart", "airways", "cardiomediastinum")
LUNGS_AND_HEART = STRUCTURES[:3]
INPUT_SIZE = 256
SELF_LABEL_CONFIDENCE = 0.93
# An airway mask narrower than this share of the film shows the trachea without its bronchi.
FORKED_AIRWAY_WIDTH = 0.12


def train_outline_teacher(data: Path, body: Body, work: Path, effort: float) -> torch.nn.Module:
    wingspan = wingspan_films(data)
    first = new_network(len(LUNGS_AND_HEART))
    sampler = partial(_sample, [(1.0, wingspan)])
    fit(first, sampler, mask_loss, work / "outlines-1.pt", round(1000 * effort), 2e-3, seed=1)

    pools = [
        (0.33, _widened(wingspan)),
        (0.24, _widened(_self_labelled(first, load_films(data, "nih", "train")))),
        (0.14, _widened(bedside_films(first, data))),
        (0.04, _widened(simulated_films(body))),
        (0.25, [_airway_labels(film) for film in airway_films(data)]),
    ]
    second = new_network(len(STRUCTURES), start_from=first)
    sampler = partial(_sample, pools)
    fit(second, sampler, mask_loss, work / "outlines-2.pt", round(1400 * effort), 1.5e-3, seed=2)
    return second


def wingspan_films(data: Path) -> list[Film]:
    films = load_films(data, "wingspan", "train", LUNGS_AND_HEART)
    return [_without_lung_behind_heart(film) for film in films]


def airway_films(data: Path) -> list[Film]:
    films = load_films(data, "airways", "train", STRUCTURES[3:])
    return [
        film
        for film in films
        if bounding_box(film.labels[..., 0] > 127).width > FORKED_AIRWAY_WIDTH * len(film.pixels)
    ]


def bedside_films(network: torch.nn.Module, data: Path) -> list[Film]:
    """The public mask gives each lung's outer half; the network gives the rest and the heart."""
    films = []
    for film in load_films(data, "lungs", "train", ("lungs",)):
        shares = _sharpened(predict(network, film, [INPUT_SIZE])[..., :3])
        public = film.shares[..., 0]
        box = bounding_box(public > 0.5)
        across = (np.arange(len(public)) - box.x_min) / box.width
        for lung, position in enumerate([across, 1 - across]):
            trust = np.interp(position, [0.18, 0.3], [1, 0])
            blended = trust * public + (1 - trust) * np.minimum(shares[..., lung], public)
            shares[..., lung] = np.minimum(blended, 1 - shares[..., 2])
        films.append(film.with_labels(shares))
    return films


def simulated_films(body: Body, poses: int = 5, bodies_per_pose: int = 12) -> list[Film]:
    random = np.random.default_rng(3)
    films = []
    for _ in range(poses):
        projection = project(body, random_pose(random))
        for _ in range(bodies_per_pose):
            phantom = frontal_phantom(projection, random_anatomy(random))
            masks = [phantom.masks[name] for name in LUNGS_AND_HEART]
            films.append(square_film("simulated", phantom.film(random), masks))
    return films


def mirrored_sample(pixels: Array, labels: Array) -> tuple[Array, Array]:
    """The heart must be drawn where it is, or QC could not see that it is on the wrong side."""
    labels = labels[:, ::-1].copy()
    labels[..., [0, 1]] = labels[..., [1, 0]]
    labels[..., len(LUNGS_AND_HEART) :] = UNKNOWN
    return cv2.flip(pixels, 1), labels


def _sample(pools: Pools, random: Generator) -> tuple[Array, Array]:
    film = draw(pools, random)
    pixels, labels = reframe(random, [film.pixels, film.labels], INPUT_SIZE)
    labels[..., list(film.unlabelled_channels)] = UNKNOWN
    if random.random() < 0.15:
        pixels, labels = mirrored_sample(pixels, labels)
    return network_input(regrade(random, pixels), INPUT_SIZE), labels.transpose(2, 0, 1)


def _self_labelled(network: torch.nn.Module, films: list[Film]) -> list[Film]:
    predictions = ((film, predict(network, film, [INPUT_SIZE, 288])) for film in films)
    return [
        film.with_labels(_sharpened(shares))
        for film, shares in predictions
        if decisiveness(shares).min() >= SELF_LABEL_CONFIDENCE
    ]


def _sharpened(shares: Array) -> Array:
    """Each channel's main piece, with a soft edge."""
    pieces = np.dstack([large_components(mask) for mask in (shares > 0.5).transpose(2, 0, 1)])
    return cv2.GaussianBlur(pieces.astype(np.float32), (0, 0), 1)


def _without_lung_behind_heart(film: Film) -> Film:
    """A few of Wingspan's lungs run on behind the heart; most do not."""
    shares = film.shares
    shares[..., :2] = np.minimum(shares[..., :2], 1 - shares[..., 2:])
    return film.with_labels(shares)


def _widened(films: list[Film]) -> list[Film]:
    padding = ((0, 0), (0, 0), (0, 2))
    return [
        replace(film, labels=np.pad(film.labels, padding), unlabelled_channels=(3, 4))
        for film in films
    ]


def _airway_labels(film: Film) -> Film:
    padding = ((0, 0), (0, 0), (3, 0))
    return replace(film, labels=np.pad(film.labels, padding), unlabelled_channels=(0, 1, 2))
