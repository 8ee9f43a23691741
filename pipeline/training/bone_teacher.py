"""The network for bones and the aorta, which only simulated films have labels for.

It sees no real labels at all: given both, a network learns to tell the two kinds of film apart.
"""

from functools import partial
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.random import Generator

from pipeline.imaging.arrays import Array, Box, resize
from pipeline.imaging.ranks import grey_ranks
from pipeline.segmentation.network_input import network_input
from pipeline.training import outline_teacher
from pipeline.training.augment import reframe, regrade
from pipeline.training.films import STORED_SIZE, Film, load_films
from pipeline.training.loop import fit
from pipeline.training.masks import mask_loss, new_network
from pipeline.training.simulation.anatomy import Anatomy, random_anatomy
from pipeline.training.simulation.ct import Body
from pipeline.training.simulation.phantom import FRAME, frontal_phantom
from pipeline.training.simulation.projector import CANVAS, mirrored, project, random_pose

SIMULATED_ONLY = (
    "ascending_aorta",
    "aortic_arch",
    "descending_aorta",
    "right_clavicle",
    "left_clavicle",
    "right_scapula",
    "left_scapula",
    "spinal_midline",
    *(f"right_posterior_rib_{number}" for number in range(1, 12)),
)
STRUCTURES = outline_teacher.STRUCTURES + SIMULATED_ONLY
INPUT_SIZE = 320
LABEL_SIZE = STORED_SIZE // 2


def train_bone_teacher(
    outlines: torch.nn.Module, phantoms: list[Film], data: Path, work: Path, effort: float
) -> torch.nn.Module:
    network = new_network(len(STRUCTURES), start_from=outlines, half_size=True)
    sampler = partial(simulated_sample, phantoms, load_films(data, "nih", "train"))
    fit(network, sampler, mask_loss, work / "bones.pt", round(1850 * effort), 2e-3, seed=6)
    return network


def phantom_films(body: Body, poses: int = 30, bodies_per_pose: int = 20) -> list[Film]:
    random = np.random.default_rng(7)
    films = []
    for _ in range(poses):
        projection = project(body, random_pose(random))
        for rib_cage in [projection, mirrored(projection)] * (bodies_per_pose // 2):
            anatomy = random_anatomy(random)
            phantom = frontal_phantom(rib_cage, anatomy, _random_frame(anatomy, random))
            masks = phantom.masks
            masks["airways"] = masks["trachea"] | masks["tracheal_bifurcation"]
            masks["cardiomediastinum"] = (
                masks["heart"] | masks["upper_mediastinum"] | masks["ascending_aorta"]
            )
            labels = [
                resize(masks[name] * np.uint8(255), LABEL_SIZE, LABEL_SIZE) for name in STRUCTURES
            ]
            pixels = resize(phantom.film(random), STORED_SIZE, STORED_SIZE)
            films.append(Film("simulated", pixels, np.dstack(labels)))
    return films


def _random_frame(anatomy: Anatomy, random: Generator) -> Box:
    """From a PA film that the lungs fill, to a bedside one with arms and abdomen."""
    side = round(random.triangular(10, 60, 78))
    bottom = min(FRAME.y_max, round(random.uniform(300, 385) + anatomy.breath))
    return Box(side, round(random.uniform(35, 75)), CANVAS - side, bottom)


def simulated_sample(
    phantoms: list[Film], real: list[Film], random: Generator
) -> tuple[Array, Array]:
    film = phantoms[random.integers(len(phantoms))]
    pixels, labels = reframe(
        random, [film.pixels, film.labels], INPUT_SIZE, INPUT_SIZE // 2, random.uniform(-0.1, 0.3)
    )
    # A real film turned on its side lends vessels, wires and disease, but no ribs to follow.
    donor = np.rot90(real[random.integers(len(real))].pixels, random.choice([1, 3]))
    donor = grey_ranks(resize(donor[40:-40, 40:-40].astype(np.float32), INPUT_SIZE, INPUT_SIZE))
    texture = donor - cv2.GaussianBlur(donor, (0, 0), random.uniform(2, 10))
    pixels = (pixels + random.uniform(0.1, 0.65) * texture * (pixels > 0.02)).clip(0)
    if random.random() < 0.5:
        # On many real films the spine and all else behind the heart is nearly burnt out.
        pixels = np.tanh(pixels * random.uniform(1, 3))
    return network_input(regrade(random, pixels), INPUT_SIZE), labels.transpose(2, 0, 1)
