"""What the DICOM and raster decoders have in common."""

from dataclasses import dataclass

import numpy as np

from pipeline.errors import ImageError
from pipeline.imaging.arrays import Array


@dataclass(frozen=True)
class Header:
    """What a file says about itself. The names are columns of `images`."""

    grey_transform: str = "range"
    patient_id: str | None = None
    study_id: str | None = None
    stated_view: str | None = None
    age_years: float | None = None
    sex: str | None = None
    day: int | None = None
    seconds: float | None = None
    spacing_x_mm: float | None = None
    spacing_y_mm: float | None = None


def check_size(width: int, height: int, max_pixels: int) -> None:
    if width * height > max_pixels:
        raise ImageError(
            "too_large",
            f"{width} x {height} is over the limit of {max_pixels:,} pixels. "
            "Shrink it, or raise images.max_pixels.",
        )


def luminance(colour: Array) -> Array:
    grey: Array = colour[..., :3] @ np.array([0.299, 0.587, 0.114], np.float32)
    return grey
