"""The shorter over the longer distance from the clavicles' medial ends to the spinal midline."""

import numpy as np

from pipeline.tasks.anatomy import Anatomy, extreme
from pipeline.tasks.criteria import Cutoff
from pipeline.tasks.lungs import LUNGS
from pipeline.tasks.task import Reading, Task
from pipeline.tasks.trachea import MIDLINE_CHECKS, measure_midline

CLAVICLES = ("right_clavicle", "left_clavicle")
# About one and a half vertebrae above and below the clavicles, in thoracic widths.
MIDLINE_REACH = 0.11


def measure(anatomy: Anatomy, reading: Reading) -> None:
    right = reading.mark(
        "medial_end_right_clavicle", *extreme(anatomy.mask("right_clavicle"), "left")
    )
    left = reading.mark(
        "medial_end_left_clavicle", *extreme(anatomy.mask("left_clavicle"), "right")
    )
    thorax, level = anatomy.thorax, (right.y + left.y) / 2
    reach = MIDLINE_REACH * thorax.width
    midline = measure_midline(anatomy, reading, level - reach, level + reach)
    beside_right = reading.mark("midline_point_right_clavicle", midline.x_at(right.y), right.y)
    beside_left = reading.mark("midline_point_left_clavicle", midline.x_at(left.y), left.y)
    shorter, longer = sorted(
        [
            reading.width("distance_right", beside_right.x - right.x),
            reading.width("distance_left", left.x - beside_left.x),
        ]
    )
    reading.record("ratio", shorter / longer)
    blurs = (anatomy.blur("right_clavicle", "left"), anatomy.blur("left_clavicle", "right"))
    reading.spread(np.linalg.norm([*blurs, anatomy.blur("spinal_midline")]) / abs(longer))

    reading.record("shorter_distance", shorter / thorax.width)
    reading.record("clavicle_gap", (left.x - right.x) / thorax.width)
    reading.record("clavicle_step", abs(right.y - left.y) / thorax.width)
    reading.record("clavicle_depth", (level - thorax.y_min) / thorax.width)
    reading.record(
        "clavicle_length", min(anatomy.box(name).width for name in CLAVICLES) / thorax.width
    )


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
    measure=measure,
    criterion=Cutoff(decimals=2, below=True),
)
