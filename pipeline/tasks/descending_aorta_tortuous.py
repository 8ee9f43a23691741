"""The mean curvature of the descending aorta's outer edge, per thoracic width."""

import numpy as np

from pipeline.imaging.arrays import Array
from pipeline.tasks.anatomy import Anatomy
from pipeline.tasks.criteria import Cutoff
from pipeline.tasks.descending_aorta import DESCENDING_CHECKS, measure_levels
from pipeline.tasks.lungs import LUNGS
from pipeline.tasks.task import Reading, Task


def measure(anatomy: Anatomy, reading: Reading) -> None:
    rows, _, outer = reading.share(anatomy, measure_levels)
    for level, (x, y) in enumerate(zip(outer, rows, strict=True), start=1):
        reading.mark(f"point_{level}", x, y)
    thorax = reading.width("thoracic_width", anatomy.thorax.width)
    reading.record("curvature", mean_curvature(outer / thorax, rows / thorax))
    # The curvature of an arc of this length that bows by the width of the undecided band.
    reading.spread(8 * anatomy.blur("descending_aorta") * thorax / (rows[-1] - rows[0]) ** 2)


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
    measure=measure,
    highest_threshold=20,
    criterion=Cutoff(decimals=2),
)
