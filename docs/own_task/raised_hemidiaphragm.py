"""The step in height between the two domes of the diaphragm, in widths of the chest."""

import math

import numpy as np

from cxrforge.tasks import Anatomy, Cutoff, Reading, Task, Unmeasurable


def place(anatomy: Anatomy, reading: Reading) -> None:
    for side in ("right", "left"):
        lung, box = anatomy.mask(f"{side}_lung"), anatomy.box(f"{side}_lung")
        # A quarter of the way in from the chest wall, the lung's base is the dome.
        x = box.x_min + box.width // 4 if side == "right" else box.x_max - box.width // 4
        if anatomy.mask("heart")[:, x].any():
            raise Unmeasurable("the heart covers a dome")
        base = np.flatnonzero(lung[:, x])[-1]
        reading.mark(f"{side}_dome", x, base, anatomy.blur(f"{side}_lung"))
    middle = (anatomy.thorax.y_min + anatomy.thorax.y_max) / 2
    reading.mark("right_wall", anatomy.thorax.x_min, middle)
    reading.mark("left_wall", anatomy.thorax.x_max, middle)
    if anatomy.marks:
        angles = [anatomy.mark(f"{side}_costophrenic_angle") for side in ("right", "left")]
        reading.record("angles_seen", min(angle.visibility for angle in angles), "probability")


def compute(reading: Reading) -> None:
    right, left = reading["right_dome"], reading["left_dome"]
    chest = reading.width("thoracic_width", reading["right_wall"], reading["left_wall"])
    reading.record("step", abs(right.y - left.y) * reading.stretch / chest)
    reading.spread(math.hypot(right.uncertainty, left.uncertainty) / chest)


RAISED_HEMIDIAPHRAGM = Task(
    name="raised_hemidiaphragm",
    index="step",
    structures=("right_lung", "left_lung", "heart"),
    marked=("right_hemidiaphragm", "left_hemidiaphragm"),
    marked_line=("right_wall", "left_wall"),
    checks=("angles_seen",),
    place_on_masks=place,
    compute=compute,
    criterion=Cutoff(decimals=2),
)
