"""The descending aorta at six levels, which its two tasks share."""

import numpy as np
from numpy.polynomial import Polynomial

from pipeline.imaging.arrays import Array, quantile
from pipeline.imaging.runs import row_extents
from pipeline.tasks.anatomy import Anatomy, Unmeasurable
from pipeline.tasks.task import Reading

DESCENDING_CHECKS = ("aorta_length", "aorta_unevenness")
LEVELS = 6
TRIMMED_SHARE = 0.05
MOST_BENDS = 4


def measure_levels(anatomy: Anatomy, reading: Reading) -> tuple[Array, Array, Array]:
    """Rows, inner edges and outer edges, from the top down to the bottom of the heart."""
    rows, inner, outer = row_extents(anatomy.mask("descending_aorta"))
    count = int((rows < anatomy.box("heart").y_max).sum())
    if count < 4 * LEVELS:
        raise Unmeasurable("too little of the descending aorta was found")
    places = (
        (np.linspace(TRIMMED_SHARE, 1 - TRIMMED_SHARE, LEVELS) * (count - 1)).round().astype(int)
    )
    body, blur = np.arange(places[0], places[-1] + 1), anatomy.blur("descending_aorta")
    inner, outer = (_smooth(body, edge[body], blur / 2)(places) for edge in (inner, outer))
    reading.record("aorta_length", (places[-1] - places[0]) / anatomy.thorax.width)
    reading.record("aorta_unevenness", np.std(outer - inner) / anatomy.thorax.width)
    return rows[places], inner, outer


def _smooth(rows: Array, edge: Array, tolerance: float) -> Polynomial:
    """The fewest bends that stay within the mask's undecided band: wobble is not tortuosity."""
    for bends in range(1, MOST_BENDS + 1):
        curve = Polynomial.fit(rows, edge, bends + 1)
        if quantile(np.abs(curve(rows) - edge), 0.9) <= max(1, tolerance):
            break
    return curve
