"""One simulated visit as a film."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from pipeline.imaging.arrays import Array, Box, Mask, bounding_box
from pipeline.training.demo.patients import Visit
from pipeline.training.simulation.anatomy import Anatomy
from pipeline.training.simulation.phantom import frontal_phantom
from pipeline.training.simulation.projector import Projection

ENLARGEMENT = 1.6
REGIONS = ("right_lung", "left_lung", "heart")


@dataclass(frozen=True)
class DemoFilm:
    pixels: Array
    # By structure, in the film's pixels. Only an uncropped film has them.
    boxes: dict[str, Box]


def frontal_film(projection: Projection, usual: Anatomy, visit: Visit) -> DemoFilm:
    scapulae = (48, 48) if visit.view == "AP" else (0, 0)
    anatomy = replace(usual, cardiothoracic_ratio=visit.ctr, scapula_inside_wall=scapulae)
    anatomy = replace(anatomy, **visit.anatomy)
    phantom = frontal_phantom(projection, anatomy)
    masks = phantom.masks
    phantom.layers["soft"] = (
        phantom.layers["soft"]
        + _nodule(masks["right_lung"], visit.nodule_mm)
        + _effusion(masks["left_lung"], visit.effusion_mm)
    )
    pixels = _cropped(phantom.film(), masks["right_lung"] | masks["left_lung"], visit.crop)
    boxes = {
        name: Box(*(round(edge * ENLARGEMENT) for edge in bounding_box(masks[name])))
        for name in (() if visit.crop else REGIONS)
    }
    return DemoFilm(enlarged(pixels), boxes)


def enlarged(film: Array) -> Array:
    return cv2.resize(film, None, fx=ENLARGEMENT, fy=ENLARGEMENT, interpolation=cv2.INTER_CUBIC)


def _nodule(lung: Mask, diameter: float) -> Array:
    box, (y, x) = bounding_box(lung), np.indices(lung.shape)
    distance = np.hypot(x - box.x_min - 0.42 * box.width, y - box.y_min - 0.42 * box.height)
    thickness: Array = 4 * np.sqrt(((diameter / 2) ** 2 - distance**2).clip(0))
    return thickness.astype(np.float32)


def _effusion(lung: Mask, depth: float) -> Array:
    """A meniscus that climbs the chest wall."""
    box, (y, x) = bounding_box(lung), np.indices(lung.shape)
    towards_wall = ((x - box.x_min) / box.width).clip(0, 1)
    below_surface = y - box.y_max + depth * (0.9 + 0.5 * towards_wall**4)
    fluid = 85 * (below_surface / 14).clip(0, 1) * lung * (depth > 0)
    return np.asarray(cv2.GaussianBlur(fluid.astype(np.float32), (0, 0), 2))


def _cropped(film: Array, lungs: Mask, edge: str | None) -> Array:
    box = bounding_box(lungs)
    crops: dict[str, tuple[slice, ...]] = {
        "top": np.s_[box.y_min + 26 :, :],
        "bottom": np.s_[: box.y_max - 42, :],
        "right": np.s_[:, box.x_min + 16 :],
        "left": np.s_[:, : box.x_max - 22],
    }
    return film[crops[edge]] if edge else film
