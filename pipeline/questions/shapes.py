"""Sorts films by their size, which tells the machine and with it the ward, the view and more."""

import math
from collections import Counter
from collections.abc import Iterable

from pipeline.imaging.drawing.picture import drawn_size
from pipeline.tables.schema import Row

# A size that this many films have is one machine's.
COMMON = 50
# Other films are alike if their proportions and their lengths agree to about these factors.
ASPECT_STEP, LENGTH_STEP = 1.15, 2


def film_shapes(films: Iterable[Row], drawn: bool = False) -> dict[str, str]:
    """By image id: a key that films of like size share. Once `drawn`, only proportions show."""
    sizes = {
        film["image_id"]: drawn_size(film["width"], film["height"], film["pixel_aspect"])
        if drawn
        else (film["width"], film["height"])
        for film in films
    }
    keys = {
        size: _key(size[0], size[1], count >= COMMON)
        for size, count in Counter(sizes.values()).items()
    }
    return {name: keys[size] for name, size in sizes.items()}


def _key(width: int, height: int, is_common: bool) -> str:
    if is_common:
        return f"{width} by {height}"
    aspect = round(math.log(width / height, ASPECT_STEP))
    return f"aspect {aspect}, length {round(math.log(max(width, height), LENGTH_STEP))}"
