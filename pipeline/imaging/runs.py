"""Masks read line by line."""

import cv2
import numpy as np

from pipeline.imaging.arrays import Array, Mask, bounding_box


def runs(line: Mask) -> list[tuple[int, int]]:
    """The first and last index of each stretch of a row or column."""
    closed = np.zeros(len(line) + 2, bool)
    closed[1:-1] = line
    (changes,) = (closed[1:] != closed[:-1]).nonzero()
    return list(zip(changes[::2].tolist(), (changes[1::2] - 1).tolist(), strict=True))


def row_extents(mask: Mask) -> tuple[Array, Array, Array]:
    """The occupied rows, with the smallest and the largest column on each."""
    box = bounding_box(mask)
    if not box.width:
        return np.zeros(0, np.intp), np.zeros(0, np.intp), np.zeros(0, np.intp)
    inside = np.ascontiguousarray(mask[box.slices], bool)
    first, last = (
        side.argmax(axis=1) for side in (inside, cv2.flip(inside.view(np.uint8), 1).view(bool))
    )
    (rows,) = inside[np.arange(box.height), first].nonzero()
    return box.y_min + rows, box.x_min + first[rows], box.x_max - 1 - last[rows]


def column_extents(mask: Mask) -> tuple[Array, Array, Array]:
    """The occupied columns, with the smallest and the largest row on each."""
    box = bounding_box(mask)
    columns, top, bottom = row_extents(transposed(mask[box.slices]) if box.width else mask)
    return box.x_min + columns, box.y_min + top, box.y_min + bottom


def transposed(mask: Mask) -> Mask:
    """A copy, which unlike `mask.T` is quick to read along its rows."""
    return cv2.transpose(np.ascontiguousarray(mask, bool).view(np.uint8)).view(bool)


def between_rows(mask: Mask, first: float = 0, stop: float | None = None) -> Mask:
    rows = np.arange(len(mask))
    kept = mask.copy()
    kept[~((rows >= first) & (rows < (len(mask) if stop is None else stop)))] = False
    return kept


def fork(mask: Mask) -> tuple[float, int] | None:
    """The (x, y) of the crotch of an upside-down Y: the top of the longest gap between limbs."""
    box = bounding_box(mask)
    inside = mask[box.slices]
    piece_counts = inside[:, :1].sum(axis=1) + (inside[:, 1:] > inside[:, :-1]).sum(axis=1)
    occupied = np.flatnonzero(piece_counts)
    divided = runs(piece_counts[occupied] > 1)
    first, last = max(divided, key=lambda run: run[1] - run[0], default=(0, 0))
    if last - first < 3:
        return None
    row = box.y_min + int(occupied[first])
    pieces = runs(mask[row])
    return (pieces[0][1] + pieces[1][0]) / 2, row
