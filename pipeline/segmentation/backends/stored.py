"""What the readers of ready-made masks share: finding an image's masks, and fitting them to it."""

from typing import Generic, TypeVar

import numpy as np

from pipeline.errors import ImageError
from pipeline.imaging.arrays import Mask, resize
from pipeline.imaging.radiograph import Radiograph
from pipeline.segmentation.protocol import Grid, Region
from pipeline.sources.files import without_extension

ASPECT_TOLERANCE = 0.02
Entry = TypeVar("Entry")


class MaskIndex(Generic[Entry]):
    """Matches ids that are paths when one ends with the other, and only one entry does."""

    def __init__(self) -> None:
        self._entries: dict[str, Entry] = {}
        self._owners: dict[str, list[str]] = {}

    def add(self, name: str, entry: Entry) -> None:
        name = without_extension(name.replace("\\", "/"))
        self._entries[name] = entry
        for tail in _tails(name):
            self._owners.setdefault(tail, []).append(name)

    def find(self, image_id: str) -> Entry | None:
        exact = [tail for tail in _tails(image_id) if tail in self._entries][:1]
        matches = exact or self._owners.get(image_id, [])
        return self._entries[matches[0]] if len(matches) == 1 else None


def stored_region(
    mask: Mask, film: Radiograph, grid: Grid, origin: str, any_aspect: bool = False
) -> Region:
    """A mask of another size is scaled; one of another shape was turned, cropped or padded."""
    height, width = mask.shape
    if not any_aspect and abs(width / height * film.height / film.width - 1) > ASPECT_TOLERANCE:
        raise ImageError(
            "mask_shape",
            f"it is {film.width} x {film.height}, and its mask in {origin} is {width} x {height}. "
            "Use masks of the whole, unrotated image at its original resolution.",
        )
    return Region(resize(mask * np.uint8(255), grid.width, grid.height) > 127)


def _tails(name: str) -> list[str]:
    parts = name.split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]
