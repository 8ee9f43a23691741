"""The angle between the undersides of the main bronchi, taken where they meet."""

import math

import numpy as np

from pipeline.imaging.arrays import Array, Mask
from pipeline.imaging.runs import fork, runs
from pipeline.tasks.anatomy import Anatomy, Unmeasurable, extreme
from pipeline.tasks.criteria import NormalRange
from pipeline.tasks.lungs import LUNGS
from pipeline.tasks.task import Reading, Task

# Shares of the way down the shorter limb. A mask is rounded above and below this stretch.
STRAIGHT_FROM, STRAIGHT_TO = 0.2, 0.85


def measure(anatomy: Anatomy, reading: Reading) -> None:
    mask = anatomy.mask("tracheal_bifurcation")
    notch = fork(mask)
    if notch is None:
        raise Unmeasurable("the airway does not divide into two bronchi")
    gaps = _gaps(mask, notch[1])
    straight = gaps[int(STRAIGHT_FROM * len(gaps)) : int(STRAIGHT_TO * len(gaps)) + 1]
    rows, walls = straight[:, 0], straight[:, 1:]
    slopes, intercepts = np.polyfit(rows, walls, 1)
    if slopes[1] - slopes[0] < 0.1:
        raise Unmeasurable("the bronchi do not part")
    meeting_y = (intercepts[0] - intercepts[1]) / (slopes[1] - slopes[0])
    carina = reading.mark("point_2", slopes[0] * meeting_y + intercepts[0], meeting_y)
    for name, x in zip(("point_1", "point_3"), slopes * rows[-1] + intercepts, strict=True):
        reading.mark(name, x, rows[-1])
    from_vertical = np.degrees(np.arctan(slopes)) * (-1, 1)
    angle = reading.record("angle", from_vertical.sum(), "degrees")
    wall_length = (rows[-1] - carina.y) / math.cos(math.radians(angle / 2))
    reading.spread(math.degrees(2 * anatomy.blur("tracheal_bifurcation") / wall_length))

    thorax = anatomy.thorax
    misfit = np.abs(walls - rows[:, None] * slopes - intercepts).max()
    reading.record("limb_length", len(gaps) / thorax.width)
    reading.record("wall_bend", misfit / thorax.width)
    reading.record("notch_distance", math.dist(carina, notch) / thorax.width)
    reading.record("carina_offset", abs(carina.x - extreme(mask, "top").x) / thorax.width)
    reading.record("carina_depth", (carina.y - thorax.y_min) / thorax.width)
    reading.record("narrower_limb", from_vertical.min(), "degrees")


def _gaps(mask: Mask, top: int) -> Array:
    """Row, right wall and left wall, for as long as there are two limbs."""
    gaps = []
    for row in range(top, len(mask)):
        pieces = runs(mask[row])
        if len(pieces) < 2:
            break
        gaps.append((row, pieces[0][1] + 0.5, pieces[-1][0] - 0.5))
    return np.array(gaps)


CARINA_ANGLE = Task(
    name="carina_angle",
    index="angle",
    structures=("tracheal_bifurcation", *LUNGS),
    marked=("tracheal_bifurcation",),
    checks=(
        "limb_length",
        "wall_bend",
        "notch_distance",
        "carina_offset",
        "carina_depth",
        "narrower_limb",
    ),
    measure=measure,
    highest_threshold=180,
    criterion=NormalRange(decimals=0),
)
