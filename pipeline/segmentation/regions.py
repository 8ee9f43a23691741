"""A network's scores as a mask on the grid, with how sure the network was."""

import cv2
import numpy as np
from scipy.special import expit

from pipeline.imaging.arrays import Array, Box, bounding_box
from pipeline.segmentation.protocol import Grid, Region

# The undecided band lies between probabilities of 0.12 and 0.88.
BAND_LOGIT = 2.0


def region_from_logits(logits: Array, grid: Grid, covered: Box) -> Region:
    """`logits` span the `covered` part of the grid."""
    mask = np.zeros((grid.height, grid.width), bool)
    scores = cv2.resize(logits, (covered.width, covered.height), interpolation=cv2.INTER_LINEAR)
    inside = scores > 0
    if not inside.any():
        return Region(mask, confidence=0.0)
    mask[covered.slices] = inside
    possible, certain = scores > -BAND_LOGIT, scores > BAND_LOGIT
    probabilities = expit(scores[possible])
    expected_overlap = probabilities[probabilities > 0.5].sum()
    outlines, _ = cv2.findContours(inside.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    perimeter = max(1.0, sum(cv2.arcLength(outline, closed=True) for outline in outlines))
    box = bounding_box(inside)
    undecided_columns = np.abs(scores.max(axis=0)) < BAND_LOGIT
    middle = (box.x_min + box.x_max) // 2
    return Region(
        mask,
        confidence=round(float(2 * expected_overlap / (probabilities.sum() + inside.sum())), 4),
        edge_blur=round(float((possible.sum() - certain.sum()) / perimeter), 2),
        right_blur=float(undecided_columns[:middle].sum()),
        left_blur=float(undecided_columns[middle:].sum()),
    )
