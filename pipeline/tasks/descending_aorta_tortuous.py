"""The mean curvature of the descending aorta's outer edge, per thoracic width."""

import numpy as np

from pipeline.imaging.arrays import Array
from pipeline.tasks.anatomy import Anatomy
from pipeline.tasks.criteria import Cutoff
from pipeline.tasks.descending_aorta import DESCENDING_CHECKS, place_levels
from pipeline.tasks.lungs import LUNGS, chest_width, place_chest_walls
from pipeline.tasks.task import Reading, Task


def place(anatomy: Anatomy, reading: Reading) -> None:
    aorta = reading.share(anatomy, place_levels)
    for at, (x, y) in enumerate(zip(aorta.outer, aorta.rows, strict=True)):
        reading.mark(f"point_{at + 1}", x, y, aorta.uncertainty[at], aorta.visibility)
    reading.share(anatomy, place_chest_walls)


def compute(reading: Reading) -> None:
    """In the patient's true shape, which a squashed file does not keep."""
    edge = np.array([point[:3] for point in reading.numbered("point")]) / chest_width(reading)
    x, y, uncertainty = edge[:, 0], edge[:, 1] * reading.stretch, edge[:, 2]
    reading.record("curvature", mean_curvature(x, y))
    # The curvature of an arc of this length that bows by the points' uncertainty.
    reading.spread(8 * uncertainty.mean() / (y[-1] - y[0]) ** 2)


def mean_curvature(x: Array, y: Array) -> float:
    """Central differences inside and one-sided ones at the ends, applied twice."""
    dx, dy = np.gradient(x), np.gradient(y)
    turning = np.abs(dx * np.gradient(dy) - dy * np.gradient(dx))
    return float(np.mean(turning / (dx**2 + dy**2) ** 1.5))


DESCENDING_AORTA_TORTUOUS = Task(
    name="descending_aorta_tortuous",
    index="curvature",
    structures=("descending_aorta", "heart", *LUNGS),
    marked=("descending_aorta",),
    checks=DESCENDING_CHECKS,
    place_on_masks=place,
    compute=compute,
    highest_threshold=20,
    criterion=Cutoff(decimals=2),
)
