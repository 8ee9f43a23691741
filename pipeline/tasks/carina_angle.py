"""The angle between the undersides of the main bronchi, taken at the carina."""

import math

import numpy as np

from pipeline.imaging.runs import fork, runs
from pipeline.tasks.anatomy import Anatomy, Point, Unmeasurable, extreme
from pipeline.tasks.criteria import NormalRange
from pipeline.tasks.lungs import LUNGS
from pipeline.tasks.task import Reading, Task

# Shares of the way down to the end of the shorter limb. Any higher, the angle would be that of
# the mask's rounded notch.
DEPTHS = (0.4, 0.55, 0.7)
MAX_RISE_CELLS = 3


def measure(anatomy: Anatomy, reading: Reading) -> None:
    mask, box = anatomy.mask("tracheal_bifurcation"), anatomy.box("tracheal_bifurcation")
    crotch = fork(mask)
    if crotch is None:
        raise Unmeasurable("the airway does not divide into two bronchi")
    gaps = []
    for row in range(crotch[1], box.y_max):
        pieces = runs(mask[row])
        if len(pieces) < 2:
            break
        gaps.append((pieces[0][1] + 0.5, pieces[-1][0] - 0.5, row))
    levels = np.array([gaps[int(depth * len(gaps))] for depth in DEPTHS])
    right_x, left_x, y = levels.mean(axis=0)
    # The tip of the gap is too thin for the grid, so the walls are followed up to where they meet.
    first_gap = gaps[0][1] - gaps[0][0]
    opening = max(1e-6, left_x - right_x - first_gap) / max(1, y - crotch[1])
    carina = reading.mark(
        "point_2", crotch[0], crotch[1] - min(first_gap / opening, MAX_RISE_CELLS)
    )
    reading.mark("point_1", right_x, y)
    reading.mark("point_3", left_x, y)
    angle = reading.record("angle", _angle(carina, right_x, left_x, y), "degrees")
    reading.spread(
        math.degrees(anatomy.blur("tracheal_bifurcation") / (y - carina.y))
        * math.cos(math.radians(angle / 2))
    )

    thorax = anatomy.thorax
    reading.record("limb_length", len(gaps) / thorax.width)
    reading.record("angle_scatter", np.std([_angle(carina, *level) for level in levels]), "degrees")
    reading.record("carina_offset", abs(carina.x - extreme(mask, "top").x) / thorax.width)
    reading.record("carina_depth", (carina.y - thorax.y_min) / thorax.width)
    reading.record(
        "narrower_limb",
        min(_angle(carina, right_x, carina.x, y), _angle(carina, carina.x, left_x, y)),
        "degrees",
    )


def _angle(carina: Point, right_x: float, left_x: float, y: float) -> float:
    drop = y - carina.y
    return math.degrees(math.atan2(carina.x - right_x, drop) + math.atan2(left_x - carina.x, drop))


CARINA_ANGLE = Task(
    name="carina_angle",
    index="angle",
    structures=("tracheal_bifurcation", *LUNGS),
    checks=("limb_length", "angle_scatter", "carina_offset", "carina_depth", "narrower_limb"),
    measure=measure,
    criterion=NormalRange(decimals=0),
)
