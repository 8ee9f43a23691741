"""The descending aorta's greatest width, in tracheal widths."""

import numpy as np

from pipeline.tasks.anatomy import Anatomy
from pipeline.tasks.criteria import Cutoff
from pipeline.tasks.descending_aorta import DESCENDING_CHECKS, measure_levels
from pipeline.tasks.lungs import LUNGS
from pipeline.tasks.task import Reading, Task
from pipeline.tasks.trachea import AIRWAY, TRACHEA_CHECKS, measure_trachea


def measure(anatomy: Anatomy, reading: Reading) -> None:
    trachea = reading.share(anatomy, measure_trachea)
    rows, inner, outer = reading.share(anatomy, measure_levels)
    # Higher up the mask still crosses the knob, which is wider and has a task of its own.
    below_carina = rows >= min(anatomy.box("tracheal_bifurcation").y_max, rows[2])
    widest = int(np.argmax((outer - inner) * below_carina))
    reading.mark("desc_aorta_xmin", inner[widest] - 0.5, rows[widest])
    reading.mark("desc_aorta_xmax", outer[widest] + 0.5, rows[widest])
    width = reading.width("desc_aorta_width", outer[widest] - inner[widest] + 1)
    ratio = reading.record("ratio", width / trachea.width)
    blur = np.hypot(anatomy.blur("descending_aorta"), ratio * anatomy.blur("trachea"))
    reading.spread(blur / trachea.width)


DESCENDING_AORTA_ENLARGEMENT = Task(
    name="descending_aorta_enlargement",
    index="ratio",
    structures=("descending_aorta", "heart", *AIRWAY, *LUNGS),
    marked=("descending_aorta", "trachea"),
    checks=(*TRACHEA_CHECKS, *DESCENDING_CHECKS),
    measure=measure,
    highest_threshold=10,
    criterion=Cutoff(decimals=2),
)
