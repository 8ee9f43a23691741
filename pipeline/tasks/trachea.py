"""The trachea and the spinal midline, which several tasks measure against."""

from dataclasses import dataclass

import numpy as np

from pipeline.imaging.arrays import Array, large_components, quantile
from pipeline.imaging.runs import between_rows, row_extents
from pipeline.tasks.anatomy import Anatomy, Unmeasurable, found
from pipeline.tasks.task import Reading

AIRWAY = ("trachea", "tracheal_bifurcation")
TRACHEA_CHECKS = ("trachea_length", "trachea_calibre", "trachea_unevenness")
MIDLINE_CHECKS = ("midline_bend", "midline_tilt")


@dataclass(frozen=True)
class Trachea:
    """The walls on each row, from top to bottom."""

    rows: Array
    right_wall: Array
    left_wall: Array
    width: float


@dataclass(frozen=True)
class Line:
    slope: float
    intercept: float

    def x_at(self, y: float) -> float:
        return self.slope * y + self.intercept


def measure_trachea(anatomy: Anatomy, reading: Reading) -> Trachea:
    """Above the bifurcation, without the top quarter, where the larynx narrows it."""
    above = between_rows(anatomy.whole("trachea"), stop=anatomy.box("tracheal_bifurcation").y_min)
    extents = row_extents(large_components(found(above, "no trachea was found")))
    rows, right, left = (values[len(values) // 4 :] for values in extents)
    widths = left - right + 1
    width = reading.width("trachea_width", float(np.median(widths)))
    typical = int(np.argmin(np.abs(widths - width) + np.abs(np.linspace(-0.5, 0.5, len(rows)))))
    reading.mark("trachea_xmin", right[typical] - 0.5, rows[typical])
    reading.mark("trachea_xmax", left[typical] + 0.5, rows[typical])
    reading.record("trachea_length", len(rows) / anatomy.thorax.width)
    reading.record("trachea_calibre", width / anatomy.thorax.width)
    reading.record("trachea_unevenness", widths.std() / anatomy.thorax.width)
    return Trachea(rows, right, left, width)


def measure_midline(anatomy: Anatomy, reading: Reading, top: float, bottom: float) -> Line:
    """A straight line through the spinous processes between two rows."""
    band = between_rows(anatomy.mask("spinal_midline"), top, bottom + 1)
    rows, first, last = row_extents(band)
    if len(rows) < max(3, 0.4 * (bottom - top)):
        raise Unmeasurable("the spine was not found at this level")
    centres = (first + last) / 2
    line = Line(*np.polyfit(rows, centres, 1).tolist())
    for name, y in (
        ("midline_top", max(0, top)),
        ("midline_bottom", min(anatomy.height - 1, bottom)),
    ):
        reading.mark(name, line.x_at(y), y)
    bend = quantile(np.abs(centres - (line.slope * rows + line.intercept)), 0.95)
    reading.record("midline_bend", bend / anatomy.thorax.width)
    reading.record("midline_tilt", abs(np.degrees(np.arctan(line.slope))), "degrees")
    return line
