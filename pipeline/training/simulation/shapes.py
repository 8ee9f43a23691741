"""Solids drawn as their thickness on the canvas, and the chest they are placed in."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import make_interp_spline

from pipeline.imaging.arrays import Array, Box, Mask
from pipeline.training.simulation.projector import CANVAS

COLUMNS, ROWS = np.meshgrid(*[np.arange(CANVAS, dtype=np.float32) + 0.5] * 2)


@dataclass(frozen=True)
class Chest:
    """Where the rib cage is: the box around both lungs, and a few lines within it."""

    lungs: Box
    dome_y: float
    # For each canvas row, the x of the vertebral bodies and of the spinous processes.
    spine_x: Array
    spinous_x: Array

    def midline(self, y: float) -> float:
        return float(self.spine_x[int(y)])


@dataclass(frozen=True)
class Drawing:
    thickness: dict[str, Array]
    masks: dict[str, Mask]


def curve(points: ArrayLike, count: int = 80) -> Array:
    """A smooth line through the points, which may carry extra columns such as a radius."""
    points = np.asarray(points, float)
    along = np.r_[0, np.hypot(*np.diff(points[:, :2], axis=0).T).cumsum()]
    spline = make_interp_spline(along, points, k=min(2, len(points) - 1))
    line: Array = spline(np.linspace(0, along[-1], count))
    return line


def tube(points: ArrayLike) -> Array:
    """A round tube through (x, y, radius) points."""
    thickness = np.zeros((CANVAS, CANVAS), np.float32)
    for x, y, radius in curve(points):
        near = tuple(slice(max(0, int(at - radius)), max(0, int(at + radius) + 2)) for at in (y, x))
        inside = radius**2 - (COLUMNS[near] - x) ** 2 - (ROWS[near] - y) ** 2
        thickness[near] = np.maximum(thickness[near], 2 * np.sqrt(inside.clip(0)))
    return thickness


def column(rows: ArrayLike, right_edges: ArrayLike, left_edges: ArrayLike) -> Array:
    """A solid with elliptical sections between two outlines; 1 at its thickest."""
    y = ROWS[:, :1]
    right, left = (
        np.interp(y, outline[:, 0], outline[:, 1], left=0, right=0)
        for outline in (curve(np.column_stack([rows, x])) for x in (right_edges, left_edges))
    )
    across = (2 * COLUMNS - right - left) / np.maximum(left - right, 1e-3)
    depth: Array = np.sqrt((1 - across**2).clip(0)).astype(np.float32)
    return depth
