"""Masks read line by line."""

import numpy as np

from pipeline.imaging.arrays import Array, Mask


def runs(line: Mask) -> list[tuple[int, int]]:
    """The first and last index of each stretch of a row or column."""
    changes = np.flatnonzero(np.diff(line, prepend=False, append=False))
    return list(zip(changes[::2].tolist(), (changes[1::2] - 1).tolist(), strict=True))


def row_extents(mask: Mask) -> tuple[Array, Array, Array]:
    """The occupied rows, with the smallest and the largest column on each."""
    rows = np.flatnonzero(mask.any(axis=1))
    occupied = mask[rows]
    return rows, occupied.argmax(axis=1), mask.shape[1] - 1 - occupied[:, ::-1].argmax(axis=1)


def between_rows(mask: Mask, first: float = 0, stop: float | None = None) -> Mask:
    rows = np.arange(len(mask))[:, None]
    kept: Mask = mask & (rows >= first) & (rows < (len(mask) if stop is None else stop))
    return kept


def fork(mask: Mask) -> tuple[float, int] | None:
    """The (x, y) of the crotch of an upside-down Y: the top of the longest gap between limbs."""
    longest: list[tuple[float, int]] = []
    current: list[tuple[float, int]] = []
    for row in np.flatnonzero(mask.any(axis=1)).tolist():
        pieces = runs(mask[row])
        if len(pieces) < 2:
            current = []
            continue
        current.append(((pieces[0][1] + pieces[1][0]) / 2, row))
        longest = max(longest, current, key=len)
    return longest[0] if len(longest) >= 4 else None
