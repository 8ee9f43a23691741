"""The descending aorta's greatest width, in tracheal widths.

Its inner wall cannot be seen on a film. So on marks the width is taken from the middle of the
spine, against which the aorta lies: it then grows with unfolding as well as with dilatation.
"""

import numpy as np

from pipeline.tasks.anatomy import Anatomy
from pipeline.tasks.criteria import Cutoff
from pipeline.tasks.descending_aorta import DESCENDING_CHECKS, place_levels
from pipeline.tasks.lungs import LUNGS
from pipeline.tasks.task import Reading, Task
from pipeline.tasks.trachea import AIRWAY, TRACHEA_CHECKS, compute_in_tracheal_widths, place_trachea


def place_on_masks(anatomy: Anatomy, reading: Reading) -> None:
    reading.share(anatomy, place_trachea)
    aorta = reading.share(anatomy, place_levels)
    assert aorta.inner is not None
    # Higher up the mask still crosses the knob, which is wider and has a task of its own.
    below_carina = aorta.rows >= min(anatomy.box("tracheal_bifurcation").y_max, aorta.rows[2])
    at = int(np.argmax((aorta.outer - aorta.inner) * below_carina))
    reading.mark("desc_aorta_xmin", aorta.inner[at] - 0.5, aorta.rows[at])
    reading.mark("desc_aorta_xmax", aorta.outer[at] + 0.5, aorta.rows[at], aorta.uncertainty[at])


def place_on_marks(anatomy: Anatomy, reading: Reading) -> None:
    reading.share(anatomy, place_trachea)
    aorta, spine = reading.share(anatomy, place_levels), anatomy.mark("vertebral_bodies")
    centres = spine.x_at(aorta.rows)
    # The first level still touches the knob.
    at = 1 + int(np.argmax((aorta.outer - centres)[1:]))
    y = aorta.rows[at]
    reading.mark("desc_aorta_xmin", centres[at], y, spine.uncertainty.mean(), spine.visibility)
    reading.mark("desc_aorta_xmax", aorta.outer[at], y, aorta.uncertainty[at], aorta.visibility)


def compute(reading: Reading) -> None:
    compute_in_tracheal_widths(reading, "desc_aorta")


DESCENDING_AORTA_ENLARGEMENT = Task(
    name="descending_aorta_enlargement",
    index="ratio",
    structures=("descending_aorta", "heart", *AIRWAY, *LUNGS),
    marked=("descending_aorta", "trachea"),
    checks=(*TRACHEA_CHECKS, *DESCENDING_CHECKS),
    place_on_masks=place_on_masks,
    place_on_marks=place_on_marks,
    compute=compute,
    highest_threshold=10,
    criterion=Cutoff(decimals=2),
)
