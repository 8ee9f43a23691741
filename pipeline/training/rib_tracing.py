"""Traces the right posterior ribs on a real film, from the film itself and a teacher's guess.

A teacher that knows one rib cage finds ribs but loses count where they are spaced differently.
So the ribs are found as an evenly spaced ladder of arcs, numbered from the apex and the carina.
"""

import itertools

import cv2
import numpy as np

from pipeline.imaging.arrays import Array, Mask, bounding_box
from pipeline.imaging.ranks import grey_ranks

FIRST_TRACED = 3
# Where a rib usually lies near the spine, and the standard deviation. The carina lies at about
# the sixth thoracic vertebra.
THIRD_BELOW_APEX_MM = (12, 7)
SEVENTH_BELOW_CARINA_MM = (8, 14)
HALF_THICKNESS_MM = 5.5
SPACING_MM = (12, 38)
# Each gap is usually this much wider than the one above it.
SPACING_GROWTH = 1.06
# Posterior ribs rise towards the spine and anterior ones fall, which tells them apart.
SLOPES = np.linspace(-0.8, -0.05, 11)
BENDS_PER_MM = (0.002, 0.0045, 0.007)
MIN_CLARITY = 0.5


def trace_ribs(
    pixels: Array, lung: Mask, carina_y: float, shares: Array, unit: float
) -> list[Mask | None]:
    """Ribs 3 to 11, helped by the teacher's `shares`. None where they are not clear."""
    box = bounding_box(lung)
    across = np.flatnonzero(lung[box.y_min + box.height * 4 // 9]) if box.height else np.zeros(0)
    count = shares.shape[2] - FIRST_TRACED + 1
    if across.size < 40 * unit or box.height < 80 * unit:
        return [None] * count
    centre = across[0] + 0.45 * across.size
    offsets = np.linspace(-0.36, 0.36, 24) * across.size
    shapes = np.array(
        [(slope, bend / unit) for slope, bend in itertools.product(SLOPES, BENDS_PER_MM)]
    )
    heights = np.arange(box.y_min + 5 * unit, min(len(lung), box.y_min + 300 * unit), 1.5)
    x = np.broadcast_to(centre + offsets, (len(heights), len(shapes), len(offsets)))
    y = heights[:, None, None] + shapes[:, :1] * offsets + shapes[:, 1:] * offsets**2

    def along_arcs(layer: Array) -> Array:
        across, down = (axis.astype(np.float32).reshape(len(heights), -1) for axis in (x, y))
        means: Array = cv2.remap(layer, across, down, cv2.INTER_LINEAR).reshape(y.shape).mean(2)
        return means

    fit = along_arcs(_rib_evidence(pixels, lung, shares.sum(axis=2).clip(0, 1), unit))
    # Neighbouring ribs have nearly one shape, so the shape is chosen over a stretch of the chest.
    liked = cv2.GaussianBlur(fit.clip(0) ** 2, (1, 0), sigmaX=0, sigmaY=14 * unit)
    best = (fit + 4 * (liked - liked.max(axis=1, keepdims=True))).argmax(axis=1)
    at_best = np.arange(len(heights)), best
    scores = np.tile(fit[at_best], (count, 1))
    # Steep ribs lie lower in the middle of the lung, so they are numbered near the spine.
    near_spine = y[at_best][:, -1]
    for rib, level, (usual, deviation) in (
        (3, box.y_min, THIRD_BELOW_APEX_MM),
        (7, carina_y, SEVENTH_BELOW_CARINA_MM),
    ):
        scores[rib - FIRST_TRACED] -= (
            0.25 * (((near_spine - level) / unit - usual) / deviation) ** 2
        )
    ladder = _best_ladder(scores, heights / unit)

    in_lung = [at for at in ladder if lung[int(heights[at]), int(centre)]]
    if len(in_lung) < 3 or np.mean(fit[at_best][in_lung]) < MIN_CLARITY:
        return [None] * count
    bands = [_band(lung, centre, heights[at], shapes[best[at]], across.size, unit) for at in ladder]
    # Below the dome only the first rib can be trusted.
    return [band if rank <= len(in_lung) else None for rank, band in enumerate(bands)] + [None] * (
        count - len(bands)
    )


def _rib_evidence(pixels: Array, lung: Mask, any_rib: Array, unit: float) -> Array:
    """Positive on bands of a rib's thickness, in the lung's pixels and in the teacher's guess."""

    def bands(layer: Array, weight: Array) -> Array:
        near, far = (
            cv2.GaussianBlur(layer * weight, (0, 0), 2 * unit, sigmaY=reach * unit)
            / (cv2.GaussianBlur(weight, (0, 0), 2 * unit, sigmaY=reach * unit) + 1e-3)
            for reach in (2.2, 8)
        )
        detail: Array = (near - far) * weight
        return detail

    inside = cv2.erode(lung.astype(np.float32), np.ones((7, 3), np.uint8))
    seen = bands(grey_ranks(pixels.astype(np.float32)), inside)
    energy = cv2.GaussianBlur(seen**2, (0, 0), 14 * unit) / (
        cv2.GaussianBlur(inside, (0, 0), 14 * unit) + 1e-3
    )
    evidence: Array = 0.8 * np.tanh(seen / (np.sqrt(energy) + 1e-3)) + bands(
        any_rib, np.ones_like(inside)
    )
    return evidence


def _best_ladder(scores: Array, heights_mm: Array) -> list[int]:
    """One height per rib, by dynamic programming over each rib's height and the gap above it."""
    step = heights_mm[1] - heights_mm[0]
    gaps = np.arange(int(SPACING_MM[0] / step), int(SPACING_MM[1] / step))
    unevenness = 9 * np.log(gaps[:, None] / gaps / SPACING_GROWTH) ** 2
    above = np.arange(len(heights_mm))[:, None] - gaps
    total, choices = scores[0][:, None] - 2 * np.log(gaps * step / 19) ** 2, []
    for score in scores[1:]:
        options = np.where((above >= 0)[..., None], total[above.clip(0)] - unevenness, -np.inf)
        if not np.isfinite(options).any():
            break
        choices.append(options.argmax(axis=2))
        total = options.max(axis=2) + score[:, None]
    height, gap = np.unravel_index(total.argmax(), total.shape)
    ladder = [int(height)]
    for choice in reversed(choices):
        height, gap = height - gaps[gap], choice[height, gap]
        ladder.append(int(height))
    return ladder[::-1]


def _band(lung: Mask, centre: float, height: float, shape: Array, width: int, unit: float) -> Mask:
    y, x = np.ogrid[: lung.shape[0], : lung.shape[1]]
    slope, bend = shape
    offset = x - centre
    reach = HALF_THICKNESS_MM * unit * np.hypot(1, slope + 2 * bend * offset)
    on_arc = np.abs(y - height - slope * offset - bend * offset**2) < reach
    # The upper ribs end at the chest wall, which curves inward there.
    within_wall = np.logical_or.accumulate(np.logical_or.accumulate(lung, axis=1), axis=0)
    band: Mask = on_arc & within_wall & (offset > -0.5 * width) & (offset < 0.55 * width)
    return band
