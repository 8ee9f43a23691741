"""The upper mediastinum's widest row, over the width of the chest on that row."""

import numpy as np

from pipeline.imaging.runs import row_extents
from pipeline.segmentation.marks import SIDES
from pipeline.tasks.anatomy import Anatomy, Unmeasurable
from pipeline.tasks.criteria import Cutoff
from pipeline.tasks.lungs import LUNGS, THORAX_CHECKS, check_thorax
from pipeline.tasks.task import Reading, Task


def place_on_masks(anatomy: Anatomy, reading: Reading) -> None:
    rows, first, last = row_extents(anatomy.mask("upper_mediastinum"))
    widest, blur = int(np.argmax(last - first)), anatomy.blur("upper_mediastinum")
    reading.mark("mediastinum_xmin", first[widest], rows[widest], blur)
    reading.mark("mediastinum_xmax", last[widest], rows[widest], blur)
    _place_the_chest(anatomy, reading)


def place_on_marks(anatomy: Anatomy, reading: Reading) -> None:
    """At the level of the aortic knob, where the upper mediastinum is widest."""
    right, left = (anatomy.point(f"mediastinum_{side}_edge") for side in SIDES)
    row = (right[1] + left[1]) / 2
    reading.mark("mediastinum_xmin", right[0], row, *right[2:])
    reading.mark("mediastinum_xmax", left[0], row, *left[2:])
    _place_the_chest(anatomy, reading)


def _place_the_chest(anatomy: Anatomy, reading: Reading) -> None:
    right_edge, left_edge = reading["mediastinum_xmin"], reading["mediastinum_xmax"]
    row, thorax = right_edge.y, anatomy.thorax
    right_lung, left_lung = (np.flatnonzero(anatomy.row(lung, row)) for lung in LUNGS)
    if not (right_lung.size and left_lung.size):
        raise Unmeasurable("a lung is missing at the level of the mediastinum")
    reading.mark("lung_xmin", right_lung[0], row)
    reading.mark("lung_xmax", left_lung[-1], row)

    reading.share(anatomy, check_thorax)
    reading.record("row_depth", (row - thorax.y_min) / thorax.height)
    gaps = (abs(right_edge.x - right_lung[-1]), abs(left_lung[0] - left_edge.x))
    reading.record("gap_to_lungs", max(gaps) / (left_lung[-1] - right_lung[0]))


def compute(reading: Reading) -> None:
    right, left = reading["mediastinum_xmin"], reading["mediastinum_xmax"]
    chest = reading.width("lung_width", reading["lung_xmin"], reading["lung_xmax"])
    reading.record("mcr", reading.width("mediastinum_width", right, left) / chest)
    reading.spread(np.hypot(right.uncertainty, left.uncertainty) / chest)


MEDIASTINAL_WIDENING = Task(
    name="mediastinal_widening",
    index="mcr",
    structures=("upper_mediastinum", *LUNGS),
    marked=("upper_mediastinum",),
    marked_line=("lung_xmin", "lung_xmax"),
    checks=(*THORAX_CHECKS, "row_depth", "gap_to_lungs"),
    place_on_masks=place_on_masks,
    place_on_marks=place_on_marks,
    compute=compute,
    criterion=Cutoff(decimals=2, by_view=True),
)
