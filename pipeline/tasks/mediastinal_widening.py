"""The upper mediastinum's widest row, over the width of the chest on that row."""

import numpy as np

from pipeline.imaging.runs import row_extents
from pipeline.tasks.anatomy import Anatomy, Unmeasurable
from pipeline.tasks.criteria import Cutoff
from pipeline.tasks.lungs import LUNGS, THORAX_CHECKS, check_thorax
from pipeline.tasks.task import Reading, Task


def measure(anatomy: Anatomy, reading: Reading) -> None:
    rows, first, last = row_extents(anatomy.mask("upper_mediastinum"))
    widest = int(np.argmax(last - first))
    row = rows[widest]
    right_edge = reading.mark("mediastinum_xmin", first[widest], row)
    left_edge = reading.mark("mediastinum_xmax", last[widest], row)
    right_lung, left_lung = (np.flatnonzero(anatomy.mask(lung)[row]) for lung in LUNGS)
    if not (right_lung.size and left_lung.size):
        raise Unmeasurable("a lung is missing at the level of the mediastinum")
    reading.mark("lung_xmin", right_lung[0], row)
    reading.mark("lung_xmax", left_lung[-1], row)
    width = reading.width("mediastinum_width", left_edge.x - right_edge.x)
    chest = reading.width("lung_width", left_lung[-1] - right_lung[0])
    reading.record("mcr", width / chest)
    reading.spread(np.sqrt(2) * anatomy.blur("upper_mediastinum") / chest)

    reading.share(anatomy, check_thorax)
    reading.record("row_depth", (row - anatomy.thorax.y_min) / anatomy.thorax.height)
    gaps = (abs(right_edge.x - right_lung[-1]), abs(left_lung[0] - left_edge.x))
    reading.record("gap_to_lungs", max(gaps) / chest)


MEDIASTINAL_WIDENING = Task(
    name="mediastinal_widening",
    index="mcr",
    structures=("upper_mediastinum", *LUNGS),
    marked=("upper_mediastinum",),
    marked_line=("lung_xmin", "lung_xmax"),
    checks=(*THORAX_CHECKS, "row_depth", "gap_to_lungs"),
    measure=measure,
    criterion=Cutoff(decimals=2, by_view=True),
)
