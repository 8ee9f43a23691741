"""The share of the ascending aorta beyond a line from the right heart border to the trachea."""

import numpy as np

from pipeline.imaging.arrays import cells
from pipeline.tasks.anatomy import Anatomy, Unmeasurable, extreme
from pipeline.tasks.criteria import Observation, Thresholds, Verdict
from pipeline.tasks.lungs import LUNGS
from pipeline.tasks.task import Reading, Task
from pipeline.tasks.trachea import AIRWAY, TRACHEA_CHECKS, measure_trachea


def measure(anatomy: Anatomy, reading: Reading) -> None:
    trachea = reading.share(anatomy, measure_trachea)
    lower = reading.mark("heart_point", *extreme(anatomy.mask("heart"), "right"))
    upper = reading.mark("trachea_point", trachea.right_wall[-1], trachea.rows[-1])
    if lower.y <= upper.y:
        raise Unmeasurable("the right heart border lies above the end of the trachea")
    rows, columns = cells(anatomy.mask("ascending_aorta"))
    beyond = upper.x + (rows - upper.y) * (lower.x - upper.x) / (lower.y - upper.y) - columns
    reading.record("ratio", np.mean(beyond > 0))
    reading.spread(
        float(np.mean(np.abs(beyond) < anatomy.blur("ascending_aorta", "right") / 2 + 1))
    )

    box, thorax = anatomy.box("ascending_aorta"), anatomy.thorax.width
    reading.record("aorta_length", box.height / thorax)
    reading.record("aorta_start", (box.y_min - upper.y) / thorax)
    lung_rows, lung_columns = cells(anatomy.mask("right_lung"))
    squared_gaps = (lung_columns - lower.x) ** 2 + (lung_rows - lower.y) ** 2
    reading.record("gap_to_lung", np.sqrt(squared_gaps.min()) / thorax)
    reading.record("line_run", (upper.x - lower.x) / thorax)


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
    marked_line=("heart_point", "trachea_point"),
    checks=(
        *TRACHEA_CHECKS,
        "aorta_length",
        "aorta_start",
        "line_run",
        "gap_to_lung",
        "right_heart_border_contrast",
    ),
    measure=measure,
    criterion=ClearOfOrAcrossTheLine(),
)
