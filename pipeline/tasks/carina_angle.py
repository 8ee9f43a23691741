"""The angle between the undersides of the main bronchi, taken where they meet."""

import math

import numpy as np

from pipeline.imaging.arrays import Array, Mask
from pipeline.imaging.runs import fork, runs
from pipeline.segmentation.marks import SIDES
from pipeline.tasks.anatomy import Anatomy, Unmeasurable, extreme
from pipeline.tasks.criteria import NormalRange
from pipeline.tasks.lungs import LUNGS
from pipeline.tasks.task import Reading, Task

# Shares of the way down the shorter limb. A mask is rounded above and below this stretch.
STRAIGHT_FROM, STRAIGHT_TO = 0.2, 0.85
BRONCHI = ("point_1", "point_3")


def place_on_masks(anatomy: Anatomy, reading: Reading) -> None:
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
    blur = anatomy.blur("tracheal_bifurcation")
    carina = reading.mark("point_2", slopes[0] * meeting_y + intercepts[0], meeting_y, blur)
    for name, x in zip(BRONCHI, slopes * rows[-1] + intercepts, strict=True):
        reading.mark(name, x, rows[-1], blur)

    thorax = anatomy.thorax
    misfit = np.abs(walls - rows[:, None] * slopes - intercepts).max()
    reading.record("limb_length", len(gaps) / thorax.width)
    reading.record("wall_bend", misfit / thorax.width)
    reading.record("notch_distance", math.dist(carina[:2], notch) / thorax.width)
    _check_the_place(anatomy, reading, extreme(mask, "top").x)


def place_on_marks(anatomy: Anatomy, reading: Reading) -> None:
    carina = reading.mark("point_2", *anatomy.point("carina"))
    ends = [
        reading.mark(name, *anatomy.point(f"{side}_bronchus"))
        for name, side in zip(BRONCHI, SIDES, strict=True)
    ]
    reading.record("limb_length", (min(end.y for end in ends) - carina.y) / anatomy.thorax.width)
    walls = [anatomy.mark(f"trachea_{side}_wall").points[-1, 0] for side in SIDES]
    _check_the_place(anatomy, reading, sum(walls) / 2)


def _check_the_place(anatomy: Anatomy, reading: Reading, trachea_x: float) -> None:
    carina, thorax = reading["point_2"], anatomy.thorax
    reading.record("carina_offset", abs(carina.x - trachea_x) / thorax.width)
    reading.record("carina_depth", (carina.y - thorax.y_min) / thorax.width)


def compute(reading: Reading) -> None:
    """In the patient's true shape, which a squashed file does not keep."""
    carina, ends = reading["point_2"], [reading[name] for name in BRONCHI]
    limbs = [
        (outward * (end.x - carina.x), (end.y - carina.y) * reading.stretch)
        for end, outward in zip(ends, (-1, 1), strict=True)
    ]
    from_vertical = [math.degrees(math.atan2(*limb)) for limb in limbs]
    reading.record("angle", sum(from_vertical), "degrees")
    reading.record("narrower_limb", min(from_vertical), "degrees")
    turns = (end.uncertainty / math.hypot(*limb) for end, limb in zip(ends, limbs, strict=True))
    reading.spread(math.degrees(sum(turns)))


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
    place_on_masks=place_on_masks,
    place_on_marks=place_on_marks,
    compute=compute,
    highest_threshold=180,
    criterion=NormalRange(decimals=0),
)
