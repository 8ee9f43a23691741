"""What the readers of ready-made masks share: finding an image's masks, and fitting them to it."""

from collections.abc import Sequence
from typing import Generic, TypeVar

import numpy as np

from pipeline.common.errors import CxrforgeError, ImageError
from pipeline.imaging.arrays import Mask, resize
from pipeline.imaging.orientation import upright
from pipeline.imaging.radiograph import Radiograph
from pipeline.segmentation.protocol import Grid, Region, Segmenter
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
        name = self.match(image_id)
        return None if name is None else self._entries[name]

    def match(self, image_id: str) -> str | None:
        exact = [tail for tail in _tails(image_id) if tail in self._entries][:1]
        matches = exact or self._owners.get(image_id, [])
        return matches[0] if len(matches) == 1 else None


def refuse_shared_masks(segmenter: Segmenter, image_ids: Sequence[str]) -> None:
    """CXAS names a folder for the file alone, so films of one name overwrite each other's masks."""
    for index in (each for each in vars(segmenter).values() if isinstance(each, MaskIndex)):
        owners: dict[str, str] = {}
        for image_id in image_ids:
            name = index.match(image_id)
            if name is not None and owners.setdefault(name, image_id) != image_id:
                raise CxrforgeError(
                    f"The stored mask '{name}' in segmenter.path matches several films, such as "
                    f"{owners[name]} and {image_id}. Store each film's masks under its whole id."
                )


def stored_region(
    mask: Mask, film: Radiograph, grid: Grid, origin: str, any_aspect: bool = False
) -> Region:
    """A mask of another size is scaled; one of another shape was turned, cropped or padded."""
    # Other tools segment the pixels as they are stored.
    mask = np.ascontiguousarray(upright(mask, film.header.orientation))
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
