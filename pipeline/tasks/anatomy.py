"""One film's masks and marks, as tasks see them. The patient's right is at small x."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from pipeline.imaging.arrays import Box, Mask, bounding_box, large_components
from pipeline.imaging.rle import decode_mask
from pipeline.segmentation.marks import Mark
from pipeline.tables.schema import Row

# The undecided band assumed for masks that come without probabilities, in grid cells.
DEFAULT_BLUR = 5.0


class Point(NamedTuple):
    x: float
    y: float


class Unmeasurable(Exception):  # noqa: N818
    """The film lacks what the task needs. This is a QC rejection, not an error."""


class Anatomy:
    """Everything is in cells of the masks' grid: column and row numbers."""

    def __init__(
        self,
        mask_rows: list[Row],
        decoded: dict[str, Mask] | None = None,
        marks: dict[str, Mark] | None = None,
        cell: tuple[float, float] = (1, 1),
        stretch: float = 1,
    ) -> None:
        """`decoded` spares decoding the masks of a film that has just been segmented.

        `cell` is a cell's size in the file's pixels, and `stretch` a pixel's height over its width.
        """
        self.marks, self.cell, self.stretch = marks or {}, cell, stretch
        self._decoded = dict(decoded or {})
        self._boxes: dict[str, Box] = {}
        # For `Reading.share`.
        self.shared: dict[object, tuple[Any, Any]] = {}
        self._rows = {row["structure"]: row for row in mask_rows}
        self._main_pieces: dict[str, Mask] = {}
        self.height: int = mask_rows[0]["height"]
        self.width: int = mask_rows[0]["width"]

    def mark(self, name: str) -> Mark:
        if name not in self.marks:
            raise Unmeasurable(f"the {name.replace('_', ' ')} cannot be seen")
        return self.marks[name]

    def point(self, name: str) -> tuple[float, float, float, float]:
        """A marked point's x, y, uncertainty and visibility, as `Reading.mark` takes them."""
        mark = self.mark(name)
        return mark.points[0, 0], mark.points[0, 1], mark.uncertainty[0], mark.visibility

    def whole(self, structure: str) -> Mask:
        if structure not in self._rows:
            return np.zeros((self.height, self.width), bool)
        if structure not in self._decoded:
            self._decoded[structure] = decode_mask(self._rows[structure])
        return self._decoded[structure]

    def mask(self, structure: str) -> Mask:
        """The structure's largest piece, which is never empty."""
        if structure not in self._main_pieces:
            whole = found(self.whole(structure), f"no {structure.replace('_', ' ')} was found")
            self._main_pieces[structure] = large_components(whole)
        return self._main_pieces[structure]

    def row(self, structure: str, y: float) -> Mask:
        """One row of the structure's largest piece."""
        row: Mask = self.mask(structure)[min(max(round(y), 0), self.height - 1)]
        return row

    def box(self, structure: str) -> Box:
        if structure not in self._boxes:
            self._boxes[structure] = bounding_box(self.mask(structure))
        return self._boxes[structure]

    def blur(self, structure: str, where: str = "edge") -> float:
        """`where` is `edge` for the whole outline, or the side of one extreme."""
        blur = self._rows[structure].get(f"{where}_blur")
        return DEFAULT_BLUR if blur is None else float(blur)

    def confidence(self, *structures: str) -> float | None:
        known = [self._rows.get(name, {}).get("confidence") for name in structures]
        return min((value for value in known if value is not None), default=None)

    @cached_property
    def thorax(self) -> Box:
        """Around both lungs. Its width is the unit that rules are stated in."""
        x_min, y_min, x_max, y_max = zip(self.box("right_lung"), self.box("left_lung"), strict=True)
        return Box(min(x_min), min(y_min), max(x_max), max(y_max))


def found(mask: Mask, otherwise: str) -> Mask:
    if not mask.any():
        raise Unmeasurable(otherwise)
    return mask


def extreme(mask: Mask, towards: str) -> Point:
    """The middle of the mask's outermost row or column: `right`, `left`, `top` or `bottom`."""
    box = bounding_box(mask)
    if not box.width:
        raise Unmeasurable("a mask is too thin to measure")
    if towards in ("top", "bottom"):
        y = box.y_min if towards == "top" else box.y_max - 1
        return Point(_middle(mask[y]), y)
    x = box.x_min if towards == "right" else box.x_max - 1
    return Point(x, _middle(mask[:, x]))


def _middle(line: Mask) -> int:
    occupied = np.flatnonzero(line)
    return int(occupied[len(occupied) // 2])
