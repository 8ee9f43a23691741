"""The shorter over the longer distance from the clavicles' medial ends to the spinal midline."""

import math

from pipeline.segmentation.marks import SIDES
from pipeline.tasks.anatomy import Anatomy, extreme
from pipeline.tasks.criteria import Cutoff
from pipeline.tasks.lungs import LUNGS, chest_width, place_chest_walls
from pipeline.tasks.task import Reading, Task
from pipeline.tasks.trachea import MIDLINE_CHECKS, midline_x, place_midline

CLAVICLES = ("right_clavicle", "left_clavicle")
# About one and a half vertebrae above and below the clavicles, in thoracic widths.
MIDLINE_REACH = 0.11


def place_on_masks(anatomy: Anatomy, reading: Reading) -> None:
    for name, inward in zip(CLAVICLES, reversed(SIDES), strict=True):
        end = extreme(anatomy.mask(name), inward)
        reading.mark(f"medial_end_{name}", *end, anatomy.blur(name, inward))
    length = min(anatomy.box(name).width for name in CLAVICLES)
    reading.record("clavicle_length", length / anatomy.thorax.width)
    _place_the_spine(anatomy, reading)


def place_on_marks(anatomy: Anatomy, reading: Reading) -> None:
    for name in CLAVICLES:
        reading.mark(f"medial_end_{name}", *anatomy.point(f"{name}_end"))
    _place_the_spine(anatomy, reading)


def _place_the_spine(anatomy: Anatomy, reading: Reading) -> None:
    right, left = (reading[f"medial_end_{name}"] for name in CLAVICLES)
    thorax, level = anatomy.thorax, (right.y + left.y) / 2
    reach = MIDLINE_REACH * thorax.width
    place_midline(anatomy, reading, level - reach, level + reach)
    reading.share(anatomy, place_chest_walls)
    reading.record("clavicle_gap", (left.x - right.x) / thorax.width)
    reading.record("clavicle_step", abs(right.y - left.y) / thorax.width)
    reading.record("clavicle_depth", (level - thorax.y_min) / thorax.width)


def compute(reading: Reading) -> None:
    right, left = ends = [reading[f"medial_end_{name}"] for name in CLAVICLES]
    beside_right, beside_left = (
        reading.mark(f"midline_point_{name}", midline_x(reading, end.y), end.y)
        for name, end in zip(CLAVICLES, ends, strict=True)
    )
    to_right = reading.width("distance_right", right, beside_right)
    to_left = reading.width("distance_left", beside_left, left)
    shorter, longer = sorted([to_right, to_left])
    # An end that lies just across the midline is still at a distance from it.
    reading.record("ratio", abs(shorter) / longer)
    reading.record("signed_rotation", (to_left - to_right) / (to_left + to_right))
    reading.record("shorter_distance", shorter / chest_width(reading))
    # The midline lengthens one distance as it shortens the other.
    ratio, (near, far) = abs(shorter / longer), ends if to_right < to_left else ends[::-1]
    midline = reading["midline_top"].uncertainty
    doubts = near.uncertainty, ratio * far.uncertainty, (1 + ratio) * midline
    reading.spread(math.hypot(*doubts) / abs(longer))


ROTATION = Task(
    name="rotation",
    index="ratio",
    structures=(*CLAVICLES, "spinal_midline", *LUNGS),
    marked=(*CLAVICLES, "spinal_midline"),
    checks=(
        *MIDLINE_CHECKS,
        "shorter_distance",
        "clavicle_gap",
        "clavicle_step",
        "clavicle_depth",
        "clavicle_length",
    ),
    place_on_masks=place_on_masks,
    place_on_marks=place_on_marks,
    compute=compute,
    criterion=Cutoff(decimals=2, below=True),
)
