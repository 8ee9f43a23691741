"""Traces the descending aorta's outer edge on a real film, from the knob down.

Behind the heart a teacher drifts onto the spine, whose edge is stronger. The film decides instead,
among smooth curves that start at the teacher's knob.
"""

import itertools

import cv2
import numpy as np

from pipeline.imaging.arrays import Array, Mask
from pipeline.imaging.runs import row_extents

# Each is added to the straight line from the top of the teacher's edge to its bottom.
TOP_SHIFTS_MM = np.arange(-4.5, 3.1, 1.5)
BOTTOM_SHIFTS_MM = np.arange(-9, 21.1, 1.5)
BOWS_MM = np.arange(0, 27.1, 1.5)
# The bow peaks above, at or below the middle.
SKEWS = (0.75, 1.0, 1.35)
MIN_CLARITY = 0.4


def trace_aorta(pixels: Array, guess: Mask | None, unit: float) -> Mask | None:
    """`guess` is the teacher's mask, which gives the length and the width. None if unclear."""
    if guess is None or guess.any(axis=1).sum() < 50 * unit:
        return None
    rows, inner, outer = row_extents(guess)
    body = slice(len(rows) // 12, -len(rows) // 8)
    along = (rows - rows[body][0]) / np.ptp(rows[body])
    straight = np.interp(along, [0, 1], outer[body][[0, -1]])
    shapes = np.array(list(itertools.product(TOP_SHIFTS_MM, BOTTOM_SHIFTS_MM, BOWS_MM, SKEWS)))
    top, bottom, bow, skew = shapes.T[..., None]
    along = along.clip(0, 1)
    edges = straight + unit * (
        top * (1 - along) + bottom * along + bow * np.sin(np.pi * along**skew)
    )
    columns = edges.round().astype(int).clip(0, guess.shape[1] - 1)
    clarity = _edge_evidence(pixels, unit)[rows[body], columns[:, body]].mean(axis=1)
    outward = (edges - outer)[:, body] / unit
    # A move towards the spine needs more evidence than one away from it.
    cost = np.maximum(0.008 * outward, -0.04 * outward).mean(axis=1)
    best = int(np.argmax(clarity - cost))
    if clarity[best] < MIN_CLARITY:
        return None
    width = np.median((outer - inner)[body])
    across, tube = np.arange(guess.shape[1]), np.zeros_like(guess)
    tube[rows] = (across <= edges[best, :, None] + 0.5) & (
        across >= edges[best, :, None] - width - 0.5
    )
    return tube


def _edge_evidence(pixels: Array, unit: float) -> Array:
    """Near 1 where the film darkens sharply towards the patient's left."""
    smooth = cv2.GaussianBlur(pixels.astype(np.float32), (0, 0), 1.0 * unit, sigmaY=2.5 * unit)
    fall = -np.gradient(smooth, axis=1)
    fall -= cv2.GaussianBlur(fall, (0, 0), 6 * unit, sigmaY=1)
    evidence: Array = np.tanh(fall / (np.sqrt(cv2.GaussianBlur(fall**2, (0, 0), 6 * unit)) + 0.1))
    return evidence
