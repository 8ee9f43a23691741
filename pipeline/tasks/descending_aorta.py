"""The descending aorta at six levels, which its two tasks share."""

import numpy as np

from pipeline.imaging.arrays import Array
from pipeline.imaging.runs import row_extents
from pipeline.tasks.anatomy import Anatomy, Unmeasurable
from pipeline.tasks.task import Reading

DESCENDING_CHECKS = ("aorta_length", "aorta_unevenness")
LEVELS = 6
TRIMMED_SHARE = 0.05


def measure_levels(anatomy: Anatomy, reading: Reading) -> tuple[Array, Array, Array]:
    """Rows, inner edges and outer edges, from the top down to the bottom of the heart."""
    rows, inner, outer = row_extents(anatomy.mask("descending_aorta"))
    count = int((rows < anatomy.box("heart").y_max).sum())
    if count < 4 * LEVELS:
        raise Unmeasurable("too little of the descending aorta was found")
    places = (
        (np.linspace(TRIMMED_SHARE, 1 - TRIMMED_SHARE, LEVELS) * (count - 1)).round().astype(int)
    )
    # A few rows either side take the grid's steps out of the edges.
    reach = max(1, count // 40)
    near = (places[:, None] + np.arange(-reach, reach + 1)).clip(0, count - 1)
    inner, outer = inner[near].mean(axis=1), outer[near].mean(axis=1)
    reading.record("aorta_length", (places[-1] - places[0]) / anatomy.thorax.width)
    reading.record("aorta_unevenness", np.std(outer - inner) / anatomy.thorax.width)
    return rows[places], inner, outer
