"""How far the ascending aorta bulges past a line from the right heart border up to the trachea.

On masks the index is the share of the aorta's area beyond the line. A film shows only the aorta's
outer edge. So on marks the line ends on the mediastinum's right edge, beside the lower trachea,
and the index is the edge's greatest distance beyond it, in thoracic widths.
"""

import math

import numpy as np

from pipeline.imaging.arrays import cells
from pipeline.tasks.anatomy import Anatomy, Unmeasurable, extreme
from pipeline.tasks.criteria import Observation, Thresholds, Verdict
from pipeline.tasks.lungs import LUNGS, chest_width, place_chest_walls
from pipeline.tasks.outlines import extents, mask_outline, outline_of, place_outline, slices
from pipeline.tasks.task import Reading, Task
from pipeline.tasks.trachea import AIRWAY, TRACHEA_CHECKS, place_trachea, trachea_width, x_on_line

LINE = ("heart_point", "trachea_point")
OUTLINE_LEVELS = 12


def place_on_masks(anatomy: Anatomy, reading: Reading) -> None:
    trachea = reading.share(anatomy, place_trachea)
    reading.mark("heart_point", *extreme(anatomy.mask("heart"), "right"))
    upper = reading.mark("trachea_point", trachea.right_wall[-1] + 0.5, trachea.rows[-1])
    _check_the_line(anatomy, reading)
    outline = mask_outline(anatomy.mask("ascending_aorta"), OUTLINE_LEVELS)
    place_outline(reading, "aorta", outline, anatomy.blur("ascending_aorta", "right") / 2 + 1)
    box, thorax = anatomy.box("ascending_aorta"), anatomy.thorax.width
    reading.record("aorta_length", box.height / thorax)
    reading.record("aorta_start", (box.y_min - upper.y) / thorax)


def place_on_marks(anatomy: Anatomy, reading: Reading) -> None:
    edge = anatomy.mark("ascending_aorta_edge")
    reading.mark("heart_point", *anatomy.point("right_heart_border"))
    x, y = edge.points.T
    reading.mark("trachea_point", x[0], y[0], edge.uncertainty[0], edge.visibility)
    _check_the_line(anatomy, reading)
    at = max(range(1, len(x)), key=lambda at: x_on_line(reading, *LINE, y[at]) - x[at])
    reading.mark("bulge_point", x[at], y[at], edge.uncertainty[at], edge.visibility)
    reading.share(anatomy, place_chest_walls)
    reading.record("aorta_length", (y[-1] - y[0]) / anatomy.thorax.width)


def _check_the_line(anatomy: Anatomy, reading: Reading) -> None:
    (lower, upper), thorax = (reading[name] for name in LINE), anatomy.thorax.width
    if lower.y <= upper.y:
        raise Unmeasurable("the right heart border lies above the end of the trachea")
    lung_rows, lung_columns = cells(anatomy.mask("right_lung"))
    squared_gaps = (lung_columns - lower.x) ** 2 + (lung_rows - lower.y) ** 2
    reading.record("gap_to_lung", np.sqrt(squared_gaps.min()) / thorax)
    reading.record("line_run", (upper.x - lower.x) / thorax)


def compute(reading: Reading) -> None:
    if bulge := reading.landmarks.get("bulge_point"):
        chest = chest_width(reading)
        reading.record("ratio", max(0, x_on_line(reading, *LINE, bulge.y) - bulge.x) / chest)
        doubt = max(reading[name].uncertainty for name in LINE)
        reading.spread(math.hypot(bulge.uncertainty, doubt / 2) / chest)
        return
    trachea_width(reading)
    outline = outline_of(reading, "aorta")
    rows, _ = slices(outline)
    right, left = extents(outline, rows)
    line = np.array([x_on_line(reading, *LINE, y) for y in rows])

    def share_beyond(shift: float) -> float:
        return float(((line + shift).clip(right, left) - right).sum() / (left - right).sum())

    band = reading["aorta_1"].uncertainty
    reading.record("ratio", share_beyond(0))
    reading.spread(share_beyond(band) - share_beyond(-band))


class ClearOfOrAcrossTheLine:
    """Between the two thresholds the aorta only grazes the line, and there is no label."""

    keys = ("normal_to", "abnormal_from")
    abnormal_label = 1

    def decide(self, seen: Observation, thresholds: Thresholds) -> Verdict:
        normal_to, abnormal_from = (thresholds[key] for key in self.keys)
        if seen.value >= abnormal_from:
            return Verdict(1, seen.value - seen.uncertainty <= abnormal_from, "crosses")
        if seen.value <= normal_to:
            return Verdict(0, seen.value + seen.uncertainty >= abnormal_from, "clear")
        return Verdict(None, True, "grazes")


ASCENDING_AORTA_ENLARGEMENT = Task(
    name="ascending_aorta_enlargement",
    index="ratio",
    structures=("ascending_aorta", "heart", *AIRWAY, *LUNGS),
    marked=("ascending_aorta",),
    marked_line=LINE,
    checks=(
        *TRACHEA_CHECKS,
        "aorta_length",
        "aorta_start",
        "line_run",
        "gap_to_lung",
        "right_heart_border_contrast",
    ),
    place_on_masks=place_on_masks,
    place_on_marks=place_on_marks,
    compute=compute,
    criterion=ClearOfOrAcrossTheLine(),
)
