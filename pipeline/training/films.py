"""A film with what is known of it, held in memory for training."""

from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np

from pipeline.common.errors import CxrforgeError, ImageError
from pipeline.imaging.arrays import Array, Box, Mask, bounding_box, limit_size, resize
from pipeline.imaging.radiograph import Radiograph, read_radiograph
from pipeline.segmentation.marks import CHEST, SIDES
from pipeline.segmentation.marks_file import Marked
from pipeline.segmentation.network_input import extent_of
from pipeline.settings import ImageSettings

STORED_SIZE, MASK_SIZE = 768, 256


@dataclass
class Film:
    """Places are shares of the film's width and height, so they suit any copy of it."""

    collection: str
    name: str
    patient: str
    path: Path
    # 8 bits.
    pixels: Array
    file_size: tuple[int, int]
    # Left, top, right and bottom.
    exposed: Array
    # None is a mark that cannot be seen.
    marks: dict[str, Array | None] = field(default_factory=dict)
    # `MASK_SIZE` squares, from 0 to 255.
    masks: dict[str, Array] = field(default_factory=dict)

    def add_reading(self, marked: Marked) -> None:
        for name, points in marked.points.items():
            shares = None if points is None else points / self.file_size
            if shares is not None and not ((shares > -0.05) & (shares < 1.05)).all():
                width, height = self.file_size
                raise CxrforgeError(
                    f"{marked.file}, image {self.name}: {name} lies outside the film, which is "
                    f"{width} x {height}. Give marks in the pixels of that very file."
                )
            if name not in CHEST.masks:
                self.marks[name] = shares
            elif shares is not None:
                corners = (shares * 4 * MASK_SIZE - 0.5).round().astype(np.int32)
                canvas = np.zeros((4 * MASK_SIZE,) * 2, np.uint8)
                self.add_mask(name, cv2.fillPoly(canvas, [corners], (1,)) > 0)

    def add_mask(self, name: str, mask: Mask) -> None:
        self.masks[name] = resize(mask * np.uint8(255), MASK_SIZE, MASK_SIZE)

    def chest_extent(self) -> tuple[float, float, float] | None:
        """The x of each chest wall and the y of the apices, if the lungs are known."""
        if not self.masks.keys() >= {"right_lung", "left_lung"}:
            return None
        box = bounding_box(np.maximum(self.masks["right_lung"], self.masks["left_lung"]) > 127)
        walls = (self.marks.get(f"{side}_chest_wall") for side in SIDES)
        seen = [wall[0, 0] for wall in walls if wall is not None]
        return extent_of(box, (MASK_SIZE, MASK_SIZE), seen) if box.width else None


def open_film(path: Path) -> Radiograph:
    try:
        return read_radiograph(path, ImageSettings().max_pixels, to_measure=True)
    except ImageError as error:
        raise CxrforgeError(f"{path}: {error}") from None


def load_film(collection: str, name: str, patient: str, path: Path) -> Film:
    film = open_film(path)
    pixels = (limit_size(film.pixels, STORED_SIZE) * 255).round().astype(np.uint8)
    exposed = _shares(film.field_box, film.pixels)
    return Film(collection, name, patient, path, pixels, (film.width, film.height), exposed)


def _shares(box: Box, of: Array) -> Array:
    return np.divide(box, of.shape[::-1] * 2)


def read_grey(path: Path) -> Array:
    pixels = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)
    if pixels is None:
        raise CxrforgeError(f"{path} is missing or is not an image. Fetch it again.")
    return pixels
