"""The trachea and the spinal midline, which several tasks measure against."""

import math
from dataclasses import dataclass

import numpy as np

from pipeline.imaging.arrays import Array, large_components, quantile
from pipeline.imaging.runs import between_rows, row_extents
from pipeline.tasks.anatomy import Anatomy, Unmeasurable, found
from pipeline.tasks.task import Reading

AIRWAY = ("trachea", "tracheal_bifurcation")
TRACHEA_CHECKS = ("trachea_length", "trachea_calibre", "trachea_unevenness")
MIDLINE_CHECKS = ("midline_bend", "midline_tilt")
NO_SPINE = "the spine was not found at this level"
# About two vertebrae, in thoracic widths.
SPINE_FITTED = 0.16
# Rows, the spine's x on each, and the uncertainty and visibility of those.
Spine = tuple[Array, Array, tuple[float, float | None]]


@dataclass(frozen=True)
class Trachea:
    """The walls on each row, from top to bottom, and how sure their place is."""

    rows: Array
    right_wall: Array
    left_wall: Array
    uncertainty: float
    visibility: float | None = None


def place_trachea(anatomy: Anatomy, reading: Reading) -> Trachea:
    """Marks its median width, on a row that has about that width."""
    trachea = _marked_trachea(anatomy) if anatomy.marks else _outlined_trachea(anatomy)
    rows, widths = trachea.rows, trachea.left_wall - trachea.right_wall
    width, doubt = float(np.median(widths)), (trachea.uncertainty, trachea.visibility)
    if width <= 0:
        raise Unmeasurable("the trachea's walls cross")
    typical = int(np.argmin(np.abs(widths - width) + np.abs(np.linspace(-0.5, 0.5, len(rows)))))
    centre = trachea.right_wall[typical] + widths[typical] / 2
    reading.mark("trachea_xmin", centre - width / 2, rows[typical], *doubt)
    reading.mark("trachea_xmax", centre + width / 2, rows[typical], *doubt)
    reading.record("trachea_length", len(rows) / anatomy.thorax.width)
    reading.record("trachea_calibre", width / anatomy.thorax.width)
    reading.record("trachea_unevenness", widths.std() / anatomy.thorax.width)
    return trachea


def _outlined_trachea(anatomy: Anatomy) -> Trachea:
    """Above the bifurcation, without the top quarter, where the larynx narrows it."""
    above = between_rows(anatomy.whole("trachea"), stop=anatomy.box("tracheal_bifurcation").y_min)
    extents = row_extents(large_components(found(above, "no trachea was found")))
    rows, right, left = (values[len(values) // 4 :] for values in extents)
    return Trachea(rows, right - 0.5, left + 0.5, anatomy.blur("trachea"))


def _marked_trachea(anatomy: Anatomy) -> Trachea:
    right, left = anatomy.mark("trachea_right_wall"), anatomy.mark("trachea_left_wall")
    ends = np.array([right.points[[0, -1], 1], left.points[[0, -1], 1]])
    rows = np.arange(math.ceil(ends[:, 0].max()), ends[:, 1].min())
    if len(rows) < 2:
        raise Unmeasurable("the trachea's two walls are not seen at one level")
    uncertainty = float(np.concatenate([right.uncertainty, left.uncertainty]).mean())
    seen = min(right.visibility, left.visibility)
    return Trachea(rows, right.x_at(rows), left.x_at(rows), uncertainty, seen)


def trachea_width(reading: Reading) -> float:
    return reading.width("trachea_width", reading["trachea_xmin"], reading["trachea_xmax"])


def compute_in_tracheal_widths(reading: Reading, structure: str) -> None:
    """The index of a task that divides a structure's width by the trachea's."""
    inner, outer = reading[f"{structure}_xmin"], reading[f"{structure}_xmax"]
    trachea = trachea_width(reading)
    ratio = reading.record("ratio", reading.width(f"{structure}_width", inner, outer) / trachea)
    doubts = inner.uncertainty, outer.uncertainty, ratio * reading["trachea_xmin"].uncertainty
    reading.spread(math.hypot(*doubts) / trachea)


def place_midline(anatomy: Anatomy, reading: Reading, top: float, bottom: float) -> None:
    """A straight line through the spinous processes between two rows."""
    find = _marked_spine if anatomy.marks else _outlined_spine
    rows, centres, doubt = find(anatomy, top, bottom)
    slope, intercept = np.polyfit(rows, centres, 1)
    ends = {"midline_top": max(0, top), "midline_bottom": min(anatomy.height - 1, bottom)}
    for name, y in ends.items():
        reading.mark(name, slope * y + intercept, y, *doubt)
    bend = quantile(np.abs(centres - (slope * rows + intercept)), 0.95)
    reading.record("midline_bend", bend / anatomy.thorax.width)
    tilt = math.atan2(slope * anatomy.cell[0], anatomy.cell[1] * anatomy.stretch)
    reading.record("midline_tilt", abs(math.degrees(tilt)), "degrees")


def _outlined_spine(anatomy: Anatomy, top: float, bottom: float) -> Spine:
    rows, first, last = row_extents(between_rows(anatomy.mask("spinal_midline"), top, bottom + 1))
    if len(rows) < max(3, 0.4 * (bottom - top)):
        raise Unmeasurable(NO_SPINE)
    return rows, (first + last) / 2, (anatomy.blur("spinal_midline"), None)


def _marked_spine(anatomy: Anatomy, top: float, bottom: float) -> Spine:
    """The spinous processes fade behind the sternum, so the line is carried on from above."""
    line, stretch = anatomy.mark("spinous_processes"), SPINE_FITTED * anatomy.thorax.width
    stop = min(bottom, line.points[-1, 1])
    rows = np.arange(max(line.points[0, 1], min(top, stop - stretch)), stop)
    if len(rows) < max(3, stretch / 3) or (top + bottom) / 2 - stop > stretch * 2 / 3:
        raise Unmeasurable(NO_SPINE)
    uncertainty = float(np.interp(rows, line.points[:, 1], line.uncertainty).mean())
    return rows, line.x_at(rows), (uncertainty, line.visibility)


def x_on_line(reading: Reading, first: str, second: str, y: float) -> float:
    """Where the line through two landmarks crosses a row."""
    start, end = reading[first], reading[second]
    return start.x + (y - start.y) * (end.x - start.x) / (end.y - start.y)


def midline_x(reading: Reading, y: float) -> float:
    return x_on_line(reading, "midline_top", "midline_bottom", y)
