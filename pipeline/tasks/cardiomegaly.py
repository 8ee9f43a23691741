"""The cardiothoracic ratio: the heart's width over the inner width of the chest."""

import math

import numpy as np

from pipeline.imaging.runs import between_rows
from pipeline.tasks.anatomy import Anatomy, extreme, found
from pipeline.tasks.criteria import Cutoff
from pipeline.tasks.lungs import LUNGS, SIDES, THORAX_CHECKS, check_thorax, margin
from pipeline.tasks.task import Reading, Task


def measure(anatomy: Anatomy, reading: Reading) -> None:
    heart, box = anatomy.mask("heart"), anatomy.box("heart")
    heart_right = reading.mark("heart_xmin", *extreme(heart, "right"))
    heart_left = reading.mark("heart_xmax", *extreme(heart, "left"))
    right_lung, left_lung = (
        found(between_rows(anatomy.mask(lung), box.y_min), "a lung ends above the heart")
        for lung in LUNGS
    )
    wall_right = reading.mark("lung_xmin", *extreme(right_lung, "right"))
    wall_left = reading.mark("lung_xmax", *extreme(left_lung, "left"))
    heart_width = reading.width("heart_width", heart_left.x - heart_right.x)
    thoracic_width = reading.width("thoracic_width", wall_left.x - wall_right.x)
    ratio = reading.record("ctr", heart_width / thoracic_width)

    heart_blur = math.hypot(*(anatomy.blur("heart", side) for side in SIDES))
    wall_blur = math.hypot(*(anatomy.blur(f"{side}_lung", side) for side in SIDES))
    reading.spread(math.hypot(heart_blur, ratio * wall_blur) / thoracic_width)

    reading.share(anatomy, check_thorax)
    reading.record("heart_margin", margin(anatomy, extreme(heart, "bottom"), "bottom"))
    reading.record("heart_fill", np.count_nonzero(heart) / (box.width * box.height))
    reading.record("heart_aspect", box.height / box.width)
    # A lung that stops short of the heart's widest point no longer marks the chest wall there.
    shortfalls = [
        point.y - anatomy.box(lung).y_max
        for point, lung in zip((heart_right, heart_left), LUNGS, strict=True)
    ]
    reading.record("lung_shortfall", max(shortfalls) / thoracic_width)


CARDIOMEGALY = Task(
    name="cardiomegaly",
    index="ctr",
    structures=("heart", *LUNGS),
    marked=("heart",),
    marked_line=("lung_xmin", "lung_xmax"),
    checks=(
        *THORAX_CHECKS,
        "heart_margin",
        "heart_fill",
        "heart_aspect",
        "lung_shortfall",
        "right_heart_border_contrast",
        "left_heart_border_contrast",
    ),
    measure=measure,
    criterion=Cutoff(decimals=2, by_view=True),
)
