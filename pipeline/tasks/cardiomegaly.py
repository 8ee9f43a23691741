"""The cardiothoracic ratio: the heart's width over the inner width of the chest."""

import math

import numpy as np

from pipeline.imaging.runs import between_rows
from pipeline.segmentation.marks import SIDES
from pipeline.tasks.anatomy import Anatomy, extreme, found
from pipeline.tasks.criteria import Cutoff
from pipeline.tasks.lungs import LUNGS, THORAX_CHECKS, check_thorax, chest_width, margin
from pipeline.tasks.task import Reading, Task

ENDS = ("xmin", "xmax")


def place_on_masks(anatomy: Anatomy, reading: Reading) -> None:
    for side, end in zip(SIDES, ENDS, strict=True):
        border = extreme(anatomy.mask("heart"), side)
        reading.mark(f"heart_{end}", *border, anatomy.blur("heart", side))
        beside = between_rows(anatomy.mask(f"{side}_lung"), anatomy.box("heart").y_min)
        wall = extreme(found(beside, "a lung ends above the heart"), side)
        reading.mark(f"lung_{end}", *wall, anatomy.blur(f"{side}_lung", side))
    _check_the_heart(anatomy, reading)


def place_on_marks(anatomy: Anatomy, reading: Reading) -> None:
    for side, end in zip(SIDES, ENDS, strict=True):
        reading.mark(f"heart_{end}", *anatomy.point(f"{side}_heart_border"))
        reading.mark(f"lung_{end}", *anatomy.point(f"{side}_chest_wall"))
    _check_the_heart(anatomy, reading)
    box, thorax = anatomy.box("heart"), anatomy.thorax.width
    gaps = box.x_min - 0.5 - reading["heart_xmin"].x, box.x_max - 0.5 - reading["heart_xmax"].x
    reading.record("outline_gap", max(map(abs, gaps)) / thorax)


def compute(reading: Reading) -> None:
    heart, walls = ([reading[f"{part}_{end}"] for end in ENDS] for part in ("heart", "lung"))
    chest = chest_width(reading)
    ratio = reading.record("ctr", reading.width("heart_width", *heart) / chest)
    doubts = [each.uncertainty for each in heart] + [ratio * each.uncertainty for each in walls]
    reading.spread(math.hypot(*doubts) / chest)


def _check_the_heart(anatomy: Anatomy, reading: Reading) -> None:
    heart, box = anatomy.mask("heart"), anatomy.box("heart")
    reading.share(anatomy, check_thorax)
    reading.record("heart_margin", margin(anatomy, extreme(heart, "bottom"), "bottom"))
    reading.record("heart_fill", np.count_nonzero(heart) / (box.width * box.height))
    reading.record("heart_aspect", box.height / box.width)
    # A lung that stops short of the heart's widest point no longer marks the chest wall there.
    shortfalls = [
        reading[f"heart_{end}"].y - anatomy.box(lung).y_max
        for end, lung in zip(ENDS, LUNGS, strict=True)
    ]
    reading.record("lung_shortfall", max(shortfalls) / anatomy.thorax.width)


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
        "outline_gap",
        "right_heart_border_contrast",
        "left_heart_border_contrast",
    ),
    place_on_masks=place_on_masks,
    place_on_marks=place_on_marks,
    compute=compute,
    criterion=Cutoff(decimals=2, by_view=True),
)
