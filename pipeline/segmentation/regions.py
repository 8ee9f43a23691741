"""A network's scores as a mask on the grid, with how sure the network was."""

from functools import lru_cache

import cv2
import numpy as np

from pipeline.imaging.arrays import Array, Box, bounding_box
from pipeline.segmentation.protocol import Grid, Region

# The undecided band lies between probabilities of 0.12 and 0.88.
BAND_LOGIT = 2.0


def region_from_logits(logits: Array, grid: Grid, covered: Box) -> Region:
    """`logits` span the `covered` part of the grid."""
    mask = np.zeros((grid.height, grid.width), bool)
    scores, window = _enlarged_where_possible(logits, covered)
    inside = scores > 0
    area = np.count_nonzero(inside)
    if not area:
        return Region(mask, confidence=0.0)
    mask[window.slices] = inside
    probabilities = 1 / (1 + np.exp(-scores[scores > -BAND_LOGIT]))
    undecided = len(probabilities) - np.count_nonzero(scores > BAND_LOGIT)
    expected_overlap = probabilities @ (probabilities > 0.5).astype(np.float32)
    outlines, _ = cv2.findContours(inside.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    perimeter = max(1.0, sum(cv2.arcLength(outline, closed=True) for outline in outlines))
    column_peaks = scores.max(axis=0)
    undecided_columns, (occupied,) = np.abs(column_peaks) < BAND_LOGIT, (column_peaks > 0).nonzero()
    middle = (occupied[0] + occupied[-1] + 1) // 2
    return Region(
        mask,
        window,
        confidence=round(float(2 * expected_overlap / (probabilities.sum() + area)), 4),
        edge_blur=round(float(undecided / perimeter), 2),
        right_blur=float(np.count_nonzero(undecided_columns[:middle])),
        left_blur=float(np.count_nonzero(undecided_columns[middle:])),
    )


def _enlarged_where_possible(logits: Array, covered: Box) -> tuple[Array, Box]:
    """The part of a bilinear enlargement that can rise into the undecided band, and its place.

    Most structures fill a small part of the film, and the rest need never be worked out.
    """
    possible = bounding_box(logits > -BAND_LOGIT)
    down, rows, y_min = _weights(len(logits), covered.height, possible.y_min, possible.y_max)
    across, columns, x_min = _weights(
        logits.shape[1], covered.width, possible.x_min, possible.x_max
    )
    scores = down @ (logits[rows, columns] @ across.T)
    x_min, y_min = covered.x_min + x_min, covered.y_min + y_min
    return scores, Box(x_min, y_min, x_min + len(across), y_min + len(down))


def _weights(length: int, enlarged: int, start: int, stop: int) -> tuple[Array, slice, int]:
    """For the cells that a stretch reaches: their weights, what they draw on, and the first."""
    matrix, centres = _interpolation(length, enlarged)
    first, last = centres.searchsorted(start - 1, "right"), centres.searchsorted(stop)
    drawn_on = slice(max(0, start - 1), stop + 1)
    return matrix[first:last, drawn_on], drawn_on, int(first)


@lru_cache(maxsize=8)
def _interpolation(length: int, enlarged: int) -> tuple[Array, Array]:
    centres = ((np.arange(enlarged) + 0.5) * length / enlarged - 0.5).clip(0, length - 1)
    below, cells = centres.astype(int), np.arange(enlarged)
    matrix = np.zeros((enlarged, length + 1), np.float32)
    matrix[cells, below], matrix[cells, below + 1] = 1 - centres % 1, centres % 1
    return matrix[:, :length], centres
