"""Turns a teacher's patchy probabilities on a real film into whole shapes, or into no label.

Each function returns None where the teacher saw too little. `unit` is cells per millimetre.
"""

import itertools

import cv2
import numpy as np

from pipeline.imaging.arrays import Array, Box, Mask, large_components
from pipeline.imaging.runs import fork
from pipeline.training.simulation.shapes import curve
from pipeline.training.simulation.shoulders import LATERAL_BORDER, MEDIAL_BORDER, UPPER_BORDER

MIN_AGREEMENT = 0.5
SCAPULA = np.vstack([curve(MEDIAL_BORDER, 12), LATERAL_BORDER, UPPER_BORDER]) - (0, 70)


def agreement(mask: Mask, shares: Array) -> float:
    return float(2 * shares[mask].sum() / (mask.sum() + shares.sum() + 1e-6))


def main_piece(shares: Array, least_agreement: float = 0.7, level: float = 0.45) -> Mask | None:
    mask = large_components(cv2.GaussianBlur(shares, (0, 0), 1.5) > level)
    return mask if agreement(mask, shares) >= least_agreement else None


def airway(shares: Array, unit: float) -> Mask | None:
    """Only with both bronchi, or the student would learn to leave them out."""
    mask = large_components(shares > 0.4)
    carina = fork(mask)
    if carina is None:
        return None
    limbs = mask[:, : int(carina[0])], mask[:, int(carina[0]) + 1 :]
    shorter = min(np.flatnonzero(limb.any(axis=1)).max(initial=0) for limb in limbs) - carina[1]
    return mask if shorter > 9 * unit else None


def midline(shares: Array, lungs: Box, unit: float) -> Mask | None:
    rows, columns = np.nonzero(shares > 0.1)
    top, bottom = lungs.y_min - 12 * unit, lungs.y_min + 150 * unit
    if not rows.size or np.ptp(rows) < 0.6 * (bottom - top):
        return None
    line = _robust_curve(rows, columns, shares[rows, columns], 2, 6 * unit)
    y, x = np.ogrid[: shares.shape[0], : shares.shape[1]]
    band: Mask = (np.abs(x - np.polyval(line, y)) < 5 * unit) & (y > top) & (y < bottom)
    return band if shares[band].sum() > 0.5 * shares.sum() else None


def clavicle(shares: Array, outward: int, unit: float) -> Mask | None:
    """One smooth shaft that widens to its medial end."""
    rows, columns = np.nonzero(shares > 0.15)
    if not rows.size or np.ptp(columns) < 60 * unit:
        return None
    shaft = _robust_curve(columns, rows, shares[rows, columns] ** 2, 3, 7 * unit)
    y, x = np.ogrid[: shares.shape[0], : shares.shape[1]]
    off_shaft = np.abs(y - np.polyval(shaft, x)) / np.hypot(1, np.polyval(np.polyder(shaft), x))
    seen = np.flatnonzero(((off_shaft < 6 * unit) & (shares > 0.35)).any(axis=0))[::outward]
    if len(seen) < 60 * unit:
        return None
    from_end = (x - seen[0]) * outward / unit
    radius = np.interp(from_end, [0, 2, 7, 30, 60], [3, 7, 9.5, 7.5, 6.3], left=0)
    mask: Mask = (off_shaft < radius * unit) & ((seen[-1] - x) * outward >= 0)
    return mask if agreement(mask, shares) >= MIN_AGREEMENT else None


def scapula(shares: Array, lung: Mask, outward: int, unit: float) -> Mask | None:
    """The simulator's outline, moved, turned and stretched to where the teacher sees a scapula."""
    rows, columns = np.nonzero(large_components(shares > 0.3))
    if len(rows) < 1500 * unit**2:
        return None
    gain = shares - 0.35

    def outline(x: float, y: float, angle: float, width: float, height: float) -> Mask:
        out, down = (SCAPULA * (width, height) * unit).T
        across = outward * (out * np.cos(angle) + down * np.sin(angle))
        points = np.column_stack([x + across, y + down * np.cos(angle) - out * np.sin(angle)])
        mask = np.zeros(shares.shape, np.uint8)
        cv2.fillPoly(mask, [points.round().astype(np.int32)], (1,))
        return mask.view(bool)

    best = np.array([columns.mean() - outward * 32 * unit, rows.mean() + 8 * unit, 0.1, 0.8, 0.9])
    lowest, highest = (-np.inf, -np.inf, -0.3, 0.55, 0.75), (np.inf, np.inf, 0.6, 1.1, 1.2)
    for scale, _, axis in itertools.product((8, 4, 2, 1), range(2), range(len(best))):
        step = np.eye(len(best))[axis] * scale * (1, 1, 0.02, 0.02, 0.02)
        candidates = [np.clip(best + sign * step, lowest, highest) for sign in (0, -1, 1)]
        best = max(candidates, key=lambda pose: gain[outline(*pose)].sum())
    mask = outline(*best)
    # A scapula rests on the ribs. What lies further out is the arm.
    beside_lung = cv2.distanceTransform((~lung).view(np.uint8), cv2.DIST_L2, 3) < 14 * unit
    on_ribs = (mask & beside_lung).any(axis=1).sum() > 0.5 * mask.any(axis=1).sum()
    return mask if on_ribs and agreement(mask, shares) >= MIN_AGREEMENT else None


def _robust_curve(along: Array, across: Array, weights: Array, degree: int, scale: float) -> Array:
    trust = np.ones(len(along))
    for narrowing in (3, 2, 1.5, 1, 1):
        coefficients: Array = np.polyfit(along, across, degree, w=np.sqrt(weights * trust))
        misses = (across - np.polyval(coefficients, along)) / (narrowing * scale)
        trust = 1 / (1 + misses**4)
    return coefficients
