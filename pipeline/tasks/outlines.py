"""A structure's outline as numbered landmarks, and the areas that follow from them."""

import numpy as np

from pipeline.imaging.arrays import Array, Mask
from pipeline.imaging.runs import row_extents
from pipeline.tasks.task import Reading

SLICES = 96


def mask_outline(mask: Mask, levels: int) -> Array:
    """Down its right edge and up its left. The levels are closer at the ends, where it curves."""
    rows, first, last = row_extents(mask)
    shares = 0.5 - 0.5 * np.cos(np.linspace(0, np.pi, levels))
    at = (shares * (len(rows) - 1)).round().astype(int)
    y = rows[0] - 0.5 + shares * (rows[-1] - rows[0] + 1)
    right, left = np.column_stack([first[at] - 0.5, y]), np.column_stack([last[at] + 0.5, y])
    return np.vstack([right, left[::-1]])


def place_outline(
    reading: Reading, name: str, outline: Array, uncertainty: float, visibility: float | None = None
) -> None:
    for number, (x, y) in enumerate(outline.tolist(), start=1):
        reading.mark(f"{name}_{number}", x, y, uncertainty, visibility)


def outline_of(reading: Reading, name: str) -> Array:
    return np.array([landmark[:2] for landmark in reading.numbered(name)])


def slices(outline: Array) -> tuple[Array, float]:
    """The middles of the thin rows that an area is summed over, and their height."""
    top, height = outline[:, 1].min(), np.ptp(outline[:, 1]) / SLICES
    return top + height * (np.arange(SLICES) + 0.5), float(height)


def extents(outline: Array, rows: Array) -> tuple[Array, Array]:
    """Its smallest and largest x on each row. On a row that it misses, the first is the larger."""
    start, end = outline, np.roll(outline, -1, axis=0)
    crossed = (start[:, 1] <= rows[:, None]) != (end[:, 1] <= rows[:, None])
    drop = np.where(start[:, 1] == end[:, 1], 1, end[:, 1] - start[:, 1])
    x = start[:, 0] + (rows[:, None] - start[:, 1]) * (end[:, 0] - start[:, 0]) / drop
    return x.min(1, where=crossed, initial=np.inf), x.max(1, where=crossed, initial=-np.inf)
