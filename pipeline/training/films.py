"""The public collections that the networks learn from."""

from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from pipeline.errors import CxrforgeError
from pipeline.imaging.arrays import Array, bounding_box, resize
from pipeline.imaging.field import exposed_field
from pipeline.settings import ImageSettings
from pipeline.sources.recognise import list_source
from pipeline.validation.splits import Split, image_ids

STORED_SIZE = 384


@dataclass(frozen=True)
class Film:
    """The exposed field as a square, with labels stacked on the last axis. Both are 0-255."""

    name: str
    pixels: Array
    labels: Array
    unlabelled_channels: tuple[int, ...] = ()
    # The field's height over its width at the detector.
    aspect: float = 1

    @property
    def shares(self) -> Array:
        """The labels from 0 to 1."""
        return self.labels.astype(np.float32) / 255

    def with_labels(self, shares: Array) -> "Film":
        return replace(self, labels=(shares * 255).round().astype(np.uint8))


def load_films(
    data: Path, collection: str, split: Split, masks: tuple[str, ...] = ()
) -> list[Film]:
    folder = data / collection
    paths = {path.stem: path for path in (folder / "images").iterdir()}
    squashed = nih_aspects(folder) if collection == "nih" else {}
    return [
        square_film(
            f"{collection}/{name}",
            read_grey(paths[name]),
            [read_grey(folder / "masks" / name / f"{mask}.png") > 0 for mask in masks],
            squashed.get(name, 1),
        )
        for name in image_ids(data, collection, split)
    ]


def nih_aspects(folder: Path) -> dict[str, float]:
    """Each film's height over its width, before NIH squashed it to a square."""
    records = list_source(folder, ImageSettings()).records
    return {r.image_id: (r.original_height or 1) / (r.original_width or 1) for r in records}


def square_film(name: str, pixels: Array, masks: list[Array], pixel_aspect: float = 1) -> Film:
    if any(mask.shape != pixels.shape for mask in masks):
        raise ValueError(f"{name}: a mask's size differs from the image's. Export both again.")
    box = bounding_box(exposed_field(pixels))
    layers = [pixels, *(mask.astype(np.uint8) * 255 for mask in masks)]
    squares = np.dstack([resize(layer[box.slices], STORED_SIZE, STORED_SIZE) for layer in layers])
    aspect = pixel_aspect * box.height / box.width
    return Film(name, squares[..., 0].copy(), squares[..., 1:].copy(), aspect=aspect)


def read_grey(path: Path) -> Array:
    pixels = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)
    if pixels is None:
        raise CxrforgeError(f"{path} is missing or is not an image. Fetch it again.")
    return pixels
