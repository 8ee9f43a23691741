"""Array types and the small operations that every stage shares."""

from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Mask = NDArray[np.bool_]


class Box(NamedTuple):
    """Pixel edges: the minimum is the first column or row inside, the maximum the first outside."""

    x_min: int
    y_min: int
    x_max: int
    y_max: int

    @property
    def width(self) -> int:
        return self.x_max - self.x_min

    @property
    def height(self) -> int:
        return self.y_max - self.y_min

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.y_min, self.y_max), slice(self.x_min, self.x_max)


def bounding_box(mask: Mask) -> Box:
    """An empty mask gives a box of no size."""
    x, y, width, height = cv2.boundingRect(mask.astype(np.uint8))
    return Box(x, y, x + width, y + height)


def large_components(mask: Mask, share_of_largest: float = 1.0) -> Mask:
    """The 4-connected pieces with at least this share of the largest piece's area."""
    count, labels, stats, _ = cv2.connectedComponentsWithStats(
        mask.astype(np.uint8), connectivity=4
    )
    if count <= 2:
        return mask
    areas = stats[:, cv2.CC_STAT_AREA]
    areas[0] = 0
    keep: Mask = areas >= share_of_largest * areas.max()
    return np.take(keep, np.asarray(labels, np.intp))


def resize(pixels: Array, width: int, height: int) -> Array:
    """Average when shrinking, so that fine detail does not alias; interpolate when enlarging."""
    shrinking = width * height < pixels.shape[0] * pixels.shape[1]
    method = cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR
    return cv2.resize(pixels, (width, height), interpolation=method)


def limit_size(pixels: Array, longest_side: int) -> Array:
    height, width = pixels.shape[:2]
    scale = longest_side / max(height, width)
    if scale >= 1:
        return pixels
    return resize(pixels, max(1, round(width * scale)), max(1, round(height * scale)))
