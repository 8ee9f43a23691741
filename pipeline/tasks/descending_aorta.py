"""The descending aorta at six levels, which its two tasks share."""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial import Polynomial
from scipy.interpolate import PchipInterpolator

from pipeline.imaging.arrays import Array, quantile
from pipeline.imaging.runs import row_extents
from pipeline.tasks.anatomy import Anatomy, Unmeasurable
from pipeline.tasks.task import Reading

DESCENDING_CHECKS = ("aorta_length", "aorta_unevenness")
LEVELS = 6
TRIMMED_SHARE = 0.05
MOST_BENDS, MARKED_BENDS = 4, 2


@dataclass(frozen=True)
class Aorta:
    """From the top down. Only a mask gives the inner wall, which no film shows."""

    rows: Array
    outer: Array
    uncertainty: Array
    inner: Array | None = None
    visibility: float | None = None


def place_levels(anatomy: Anatomy, reading: Reading) -> Aorta:
    aorta = _marked(anatomy) if anatomy.marks else _outlined(anatomy)
    thorax = anatomy.thorax.width
    reading.record("aorta_length", (aorta.rows[-1] - aorta.rows[0]) / thorax)
    if aorta.inner is not None:
        reading.record("aorta_unevenness", np.std(aorta.outer - aorta.inner) / thorax)
    return aorta


def _marked(anatomy: Anatomy) -> Aorta:
    """From below the knob, as far as the edge can be traced."""
    edge = anatomy.mark("descending_aorta_edge")
    x, y = edge.points.T
    body, rows = (np.linspace(y[0], y[-1], count) for count in (4 * LEVELS, LEVELS))
    outer = Polynomial.fit(body, PchipInterpolator(y, x)(body), MARKED_BENDS + 1)(rows)
    return Aorta(rows, outer, np.interp(rows, y, edge.uncertainty), visibility=edge.visibility)


def _outlined(anatomy: Anatomy) -> Aorta:
    """Down to the bottom of the heart."""
    rows, inner, outer = row_extents(anatomy.mask("descending_aorta"))
    count = int((rows < anatomy.box("heart").y_max).sum())
    if count < 4 * LEVELS:
        raise Unmeasurable("too little of the descending aorta was found")
    places = (
        (np.linspace(TRIMMED_SHARE, 1 - TRIMMED_SHARE, LEVELS) * (count - 1)).round().astype(int)
    )
    body, blur = np.arange(places[0], places[-1] + 1), anatomy.blur("descending_aorta")
    inner, outer = (_smooth(body, edge[body], blur / 2)(places) for edge in (inner, outer))
    return Aorta(rows[places], outer, np.full(LEVELS, blur), inner)


def _smooth(rows: Array, edge: Array, tolerance: float) -> Polynomial:
    """The fewest bends that stay within the mask's undecided band: wobble is not tortuosity."""
    for bends in range(1, MOST_BENDS + 1):
        curve = Polynomial.fit(rows, edge, bends + 1)
        if quantile(np.abs(curve(rows) - edge), 0.9) <= max(1, tolerance):
            break
    return curve
