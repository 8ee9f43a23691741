"""Adds a projection and the drawn organs up to one film."""

from dataclasses import dataclass

import cv2
import numpy as np

from pipeline.imaging.arrays import Array, Box, Mask, bounding_box, large_components
from pipeline.training.simulation.anatomy import Anatomy
from pipeline.training.simulation.mediastinum import draw_mediastinum
from pipeline.training.simulation.projector import CANVAS, Projection
from pipeline.training.simulation.shapes import COLUMNS, ROWS, Chest
from pipeline.training.simulation.shoulders import draw_shoulders
from pipeline.training.simulation.surroundings import draw_surroundings

# The part of the canvas that the scan fills.
FRAME = Box(52, 45, 400, 384)
# How much each layer adds.
WEIGHTS = {
    "soft": 1.0,
    "heart": 0.85,
    "knob": 0.4,
    "descending": 0.6,
    "airway": 1.0,
    "spine": 1.5,
    "ribs": 1.6,
    "rib_plates": 4.0,
    "rib_rims": 5.0,
    "clavicles": 2.2,
    "blades": 6.0,
    "ridges": 1.4,
    "humeri": 2.2,
    "anterior_ribs": 3.0,
    "spinous_tips": 1.5,
}


@dataclass(frozen=True)
class Phantom:
    layers: dict[str, Array]
    masks: dict[str, Mask]

    def film(self) -> Array:
        """In 8 bits."""
        return develop(np.sum([weight * self.layers[name] for name, weight in WEIGHTS.items()], 0))


def frontal_phantom(projection: Projection, anatomy: Anatomy, frame: Box = FRAME) -> Phantom:
    """Lung masks stop at the heart and the domes, as the lungs seem to on a real film."""
    breathing = _inhale(projection, anatomy.breath)
    air = (breathing["lungs"] > 8) & (breathing["abdomen"] < 8)
    chest = _chest(projection, large_components(air, 0.3))
    mediastinum, shoulders = draw_mediastinum(chest, anatomy), draw_shoulders(chest, anatomy)
    masks = mediastinum.masks | shoulders.masks
    visible = air & ~masks.pop("mediastinal_shadow")
    on_right = chest.spine_x[:, None] > COLUMNS
    masks["right_lung"] = large_components(visible & on_right)
    masks["left_lung"] = large_components(visible & ~on_right)
    thoracic = (chest.lungs.y_min - 12 < ROWS) & (chest.lungs.y_min + 150 > ROWS)
    masks["spinal_midline"] = (np.abs(COLUMNS - chest.spinous_x[:, None]) < 5) & thoracic
    for name in projection:
        if name.startswith("right_posterior_rib"):
            masks[name] = _plate(projection[name], anatomy.rib_girth) > 0.5

    plates = _plate(
        np.sum([projection[name] for name in projection if "_rib_" in name], axis=0),
        anatomy.rib_girth,
    )
    layers = mediastinum.thickness | shoulders.thickness | draw_surroundings(chest, anatomy)
    arms = layers.pop("arms") * (1 - cv2.GaussianBlur(air.astype(np.float32), (0, 0), 4))
    # Below the domes the heart displaces no air, so it adds little.
    layers["heart"] *= 1 - 0.85 * cv2.GaussianBlur(
        (breathing["abdomen"] / 70).clip(0, 1), (0, 0), 5
    )
    layers |= {
        "soft": np.linalg.norm([breathing["soft"] * _inside_scan(), arms], 4, axis=0),
        "spine": projection["spine"],
        "ribs": projection["ribs"],
        "rib_plates": plates,
        "rib_rims": plates * (1 - cv2.GaussianBlur(plates, (0, 0), 1.8)) * 2,
    }
    return Phantom(
        {name: layer[frame.slices] for name, layer in layers.items()},
        {name: mask[frame.slices] for name, mask in masks.items()},
    )


def lateral_film(projection: Projection, bone_weight: float = 2) -> Array:
    bones = projection["spine"] + projection["ribs"] + projection["scapula"]
    thickness = projection["soft"] + bone_weight * bones + 0.75 * projection["scanned_heart"]
    return develop(0.75 * thickness[FRAME.slices])


def develop(thickness: Array) -> Array:
    """Grey levels as a digital detector gives them: a tone curve and edge enhancement."""
    sharpened = thickness + 0.7 * (thickness - cv2.GaussianBlur(thickness, (0, 0), 9))
    grey = 1 / (1 + np.exp(-(sharpened - 175) / 60))
    film: Array = cv2.normalize(grey, grey, 0, 255, cv2.NORM_MINMAX).round().astype(np.uint8)
    return film


def _inside_scan() -> Array:
    """Fades the scan out at its sides, where it cuts through the shoulders."""
    fade: Array = ((CANVAS / 2 - 46 - np.abs(COLUMNS - CANVAS / 2)) / 22).clip(0, 1)
    return fade


def _plate(depth: Array, girth: float) -> Array:
    """A rib's outline with the steps between CT slices smoothed away."""
    smooth = cv2.GaussianBlur((depth / 5).clip(0, 1), (0, 0), 2.2, sigmaY=1.3)
    plate: Array = ((smooth - 0.3 + girth) / 0.35).clip(0, 1)
    return plate


def _inhale(projection: Projection, descent: float) -> Projection:
    """Move the domes against the ribs, leaving the apices where they are."""
    lungs = bounding_box(projection["lungs"] > 8)
    knees = np.array([0, lungs.y_min + 85, lungs.y_min + 165, CANVAS])
    moved = knees + np.array([0, 0.15, 1, 1]) * descent
    rows = np.interp(ROWS - 0.5, moved, knees).astype(np.float32)
    return {
        name: cv2.remap(projection[name], COLUMNS - 0.5, rows, cv2.INTER_LINEAR)
        for name in ("soft", "lungs", "abdomen")
    }


def _chest(projection: Projection, air: Mask) -> Chest:
    lungs = bounding_box(air)
    domes = [
        np.flatnonzero(air[:, lungs.x_min + round(lungs.width * at)]).max() for at in (0.3, 0.68)
    ]

    def centre_line(name: str) -> Array:
        rows, columns = np.nonzero(projection[name][: lungs.y_min + 220] > 4)
        fit = np.polyfit(rows, columns + 0.5, 2, w=np.sqrt(projection[name][rows, columns]))
        line: Array = np.polyval(fit, np.arange(CANVAS))
        return line

    halves = np.array_split(air[:, lungs.x_min : lungs.x_max], 2, axis=1)
    apex_y = round(np.mean([bounding_box(half).y_min for half in halves]))
    return Chest(
        lungs._replace(y_min=apex_y),
        float(max(domes)),
        centre_line("vertebrae"),
        centre_line("spinous_processes"),
    )
