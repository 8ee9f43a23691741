"""Cone-beam projection of the CT's tissues and organs, each as a layer of its own."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from pipeline.imaging.arrays import Array
from pipeline.training.simulation.ct import VOXEL_MM, Body

CANVAS = 448
SOURCE_DISTANCE_MM = 1800


@dataclass(frozen=True)
class Pose:
    yaw_degrees: float = 0
    pitch_degrees: float = 4
    from_front: bool = False
    lateral: bool = False


# Millimetres of each tissue and organ along each ray, on a canvas of 1 mm pixels.
Projection = dict[str, Array]


def project(body: Body, pose: Pose) -> Projection:
    return {name: _integrate(volume, pose) for name, volume in (body.tissues | body.organs).items()}


def save_projection(projection: Projection, path: Path) -> None:
    """To the nearest half millimetre."""
    halves = {name: (2 * layer).round().astype(np.uint16) for name, layer in projection.items()}
    np.savez_compressed(path, allow_pickle=False, **halves)


def load_projection(path: Path) -> Projection:
    with np.load(path) as halves:
        return {name: halves[name].astype(np.float32) / 2 for name in halves}


def mirrored(projection: Projection) -> Projection:
    """A second rib cage from the same scan."""
    other_side = {"right": "left", "left": "right"}
    return {
        "_".join(other_side.get(word, word) for word in name.split("_")): layer[:, ::-1].copy()
        for name, layer in projection.items()
    }


def _integrate(volume: Array, pose: Pose) -> Array:
    """Shear-warp projection: shift and magnify each slice across the beam, and add."""
    depth_mm, row_mm, column_mm = VOXEL_MM
    if pose.lateral:
        volume = volume.transpose(2, 1, 0)[::3]
        depth_mm, column_mm = 3 * column_mm, depth_mm
    count, rows, columns = volume.shape
    shear = np.tan(np.radians([pose.yaw_degrees, pose.pitch_degrees]))
    total = np.zeros((CANVAS, CANVAS), np.float32)
    for index in np.flatnonzero(volume.any(axis=(1, 2))):
        depth = (index - count / 2) * depth_mm
        gain = SOURCE_DISTANCE_MM / (SOURCE_DISTANCE_MM + (-depth if pose.from_front else depth))
        scale = gain * np.array([column_mm, row_mm])
        offset = CANVAS / 2 + shear * depth - scale * (columns / 2, rows / 2)
        transform = np.column_stack([np.diag(scale), offset])
        plane = volume[index].astype(np.float32)
        total += cv2.warpAffine(plane, transform, (CANVAS, CANVAS))
    return total * depth_mm
