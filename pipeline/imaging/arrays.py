"""Array types and the small operations that every stage shares."""

import math
from itertools import pairwise
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Mask = NDArray[np.bool_]
STRAY_SHARE = 0.002
GROUP_SIZE = 64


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


def bounding_box(mask: Mask, within: Box | None = None) -> Box:
    """An empty mask gives a box of no size. Nothing outside `within` is looked at."""
    if within:
        x_min, y_min, x_max, y_max = box = bounding_box(mask[within.slices])
        x, y = within[:2] if box.width else (0, 0)
        return Box(x + x_min, y + y_min, x + x_max, y + y_max)
    # Called some 200 times a film. Searching bytes is twice as quick as OpenCV or `nonzero`.
    mask = np.ascontiguousarray(mask, bool)
    first = int(mask.argmax()) if mask.size else 0
    if not (mask.size and mask.flat[first]):
        return Box(0, 0, 0, 0)
    top = first // mask.shape[1]
    bottom = top + mask[top:].tobytes().rfind(1) // mask.shape[1] + 1
    columns = mask[top:bottom].any(axis=0).tobytes()
    return Box(columns.find(1), top, columns.rfind(1) + 1, bottom)


def large_components(mask: Mask, share_of_largest: float = 1.0, within: Box | None = None) -> Mask:
    """The 4-connected pieces with at least this share of the largest piece's area."""
    box = bounding_box(mask, within)
    if not box.width:
        return mask
    inside = mask[box.slices]
    # Usually the piece in the middle is all there is, or dwarfs the rest.
    flooded, row = inside.astype(np.uint8), box.height // 2
    if (columns := inside[row].nonzero()[0]).size:
        area = cv2.floodFill(flooded, None, (int(columns[len(columns) // 2]), row), (2,), flags=4)[
            0
        ]
        rest = np.count_nonzero(inside) - area
        if not rest:
            return mask
        if rest < share_of_largest * area:
            return _placed(flooded == 2, box, mask.shape)
    _, labels = cv2.connectedComponents(inside.astype(np.uint8), connectivity=4)
    pieces = np.asarray(labels, np.intp)
    areas = np.bincount(pieces.ravel())
    areas[0] = 0
    return _placed(np.take(areas >= share_of_largest * areas.max(), pieces), box, mask.shape)


def _placed(part: Mask, box: Box, shape: tuple[int, ...]) -> Mask:
    whole = np.zeros(shape, bool)
    whole[box.slices] = part
    return whole


def cells(mask: Mask) -> tuple[Array, Array]:
    """The row and column of each occupied cell, as `np.nonzero` gives them, but sooner."""
    places = np.flatnonzero(mask)
    rows = places // mask.shape[1]
    return rows, places - rows * mask.shape[1]


def quantile(values: Array, share: float) -> float:
    """As `np.quantile` gives it, without the overhead that dwarfs the work on a short array."""
    return _interpolated(np.sort(values, axis=None), share * (values.size - 1))


def grey_range(pixels: Array) -> tuple[float, float]:
    """The darkest and brightest levels, leaving out a few stray pixels at each end."""
    values, place = pixels.ravel(), STRAY_SHARE * (pixels.size - 1)
    darkest, brightest = (_smallest(each, math.ceil(place) + 1) for each in (values, -values))
    return _interpolated(darkest, place), -_interpolated(brightest, place)


def _smallest(values: Array, count: int) -> Array:
    """In order. Sorting all of a film takes milliseconds, so a bound first rules most of it out."""
    groups = len(values) // GROUP_SIZE
    if groups < count:
        return np.sort(values)[:count]
    # `count` groups each hold a value at or below this.
    minima = values[: groups * GROUP_SIZE].reshape(GROUP_SIZE, groups).min(axis=0)
    bound = np.partition(minima, count - 1)[count - 1]
    return np.append(np.sort(values[values < bound]), np.full(count, bound))[:count]


def _interpolated(ordered: Array, place: float) -> float:
    below, above = float(ordered[math.floor(place)]), float(ordered[math.ceil(place)])
    return below + (above - below) * (place % 1)


def resize(pixels: Array, width: int, height: int) -> Array:
    """Average when shrinking, so that fine detail does not alias; interpolate when enlarging."""
    shrinking = width * height < pixels.shape[0] * pixels.shape[1]
    method = cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR
    return cv2.resize(pixels, (width, height), interpolation=method)


def binned(pixels: Array, factor: int) -> Array:
    """The mean of each square of `factor` pixels, as float32. Far quicker than `resize`."""
    exact = np.uint16 if pixels.dtype == np.uint8 and factor <= 16 else np.float32
    for _ in range(2 * (factor > 1)):
        pixels = cv2.transpose(_sum_rows(pixels, factor, exact))
    means: Array = np.multiply(pixels, 1 / factor**2, dtype=np.float32, order="C")
    return means


def _sum_rows(pixels: Array, factor: int, kind: type[np.number[Any]]) -> Array:
    """Rows left over are skipped one by one, evenly, so that nothing moves by a whole pixel."""
    count, spare = divmod(len(pixels), factor)
    sums = np.empty((count, pixels.shape[1]), kind)
    gaps = [round((skipped + 0.5) * count / spare) for skipped in range(spare)]
    for skipped, (start, stop) in enumerate(pairwise([0, *gaps, count])):
        rows = pixels[start * factor + skipped : stop * factor + skipped]
        rows.reshape(stop - start, factor, pixels.shape[1]).sum(1, kind, out=sums[start:stop])
    return sums


def limit_size(pixels: Array, longest_side: int) -> Array:
    height, width = pixels.shape[:2]
    scale = longest_side / max(height, width)
    if scale >= 1:
        return pixels
    return resize(pixels, max(1, round(width * scale)), max(1, round(height * scale)))
