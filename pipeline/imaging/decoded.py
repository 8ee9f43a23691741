"""What the DICOM and raster decoders have in common."""

from dataclasses import dataclass

import numpy as np

from pipeline.common.errors import ImageError
from pipeline.imaging.arrays import Array

# The longer side over the shorter. A strip cannot be shrunk, and would take gigabytes.
MAX_ELONGATION = 64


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
    pixel_aspect: float | None = None
    orientation: str | None = None
    stated_modality: str | None = None
    for_processing: bool = False
    burnt_in_identification: bool = False


def check_size(width: int, height: int, max_pixels: int) -> None:
    if width * height > max_pixels:
        raise ImageError(
            "too_large",
            f"{width} x {height} is over the limit of {max_pixels:,} pixels. "
            "Shrink it, or raise images.max_pixels.",
        )
    if max(width, height) > MAX_ELONGATION * min(width, height):
        raise ImageError(
            "too_thin",
            f"{width} x {height} is a strip: one side is over {MAX_ELONGATION} times the other. "
            "Remove it, or list it in images.exclude.",
        )


def luminance(colour: Array) -> Array:
    grey: Array = colour[..., :3] @ np.array([0.299, 0.587, 0.114], np.float32)
    return grey
