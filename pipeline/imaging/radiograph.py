"""Any supported file as one grey array, with bone bright and air dark."""

import gzip
import hashlib
import io
import os
import zlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np

from pipeline.common.errors import ImageError
from pipeline.imaging.arrays import Array, Box, Mask, binned, bounding_box, limit_size, resize
from pipeline.imaging.decoded import Header
from pipeline.imaging.dicom import decode_dicom
from pipeline.imaging.field import exposed_field
from pipeline.imaging.formats import SIGNATURE_BYTES, file_format
from pipeline.imaging.ranks import grey_ranks
from pipeline.imaging.raster import decode_raster

# Longer sides in pixels: the most that is shown, and the least that a large film is measured at.
WORKING_SIZE, MEASURED_SIZE = 1024, 640
# The squashed field that the small networks and the contrast measures share.
SQUARE_SIZE = 320
# The most that a frame within the pixel limit can take: three 16-bit samples, and a header.
BYTES_PER_PIXEL, HEADER_BYTES = 6, 16_000_000


@dataclass(frozen=True)
class Radiograph:
    """`pixels` run from 0 to 1, shrunk to the working size; `width` and `height` are the file's.

    `pixels` are square, even where the file's are oblong.
    """

    pixels: Array
    width: int
    height: int
    header: Header

    @cached_property
    def field(self) -> Mask:
        return exposed_field(self.pixels)

    @cached_property
    def field_box(self) -> Box:
        return bounding_box(self.field)

    @property
    def field_pixels(self) -> Array:
        return self.pixels[self.field_box.slices]

    @cached_property
    def field_square(self) -> Array:
        return resize(self.field_pixels, SQUARE_SIZE, SQUARE_SIZE)

    @cached_property
    def field_ranks(self) -> Array:
        return grey_ranks(self.field_square)

    @property
    def pixel_digest(self) -> str:
        return hashlib.sha256(cv2.convertScaleAbs(self.pixels, alpha=255).data).hexdigest()[:20]


def decode_film(path: Path, max_pixels: int) -> tuple[Array, Header]:
    """At the file's own size and range of grey."""
    content = _content(path, max_pixels * BYTES_PER_PIXEL + HEADER_BYTES)
    if not content:
        raise ImageError("empty", "the file is empty. Download it again.")
    kind = file_format(content[:SIGNATURE_BYTES])
    if kind is None:
        raise ImageError("not_an_image", "it is not DICOM, JPEG or PNG. Download it again.")
    decode = decode_dicom if kind == "dicom" else decode_raster
    stored, header = decode(io.BytesIO(content), max_pixels)
    if stored.dtype.kind == "f":
        stored = np.nan_to_num(stored.astype(np.float32))
    return stored, header


def read_radiograph(path: Path, max_pixels: int, to_measure: bool = False) -> Radiograph:
    """Every format is decoded whole and shrunk alike, so a film's copies give the same pixels."""
    stored, header = decode_film(path, max_pixels)
    height, width = stored.shape
    factor = max(height, width) // (MEASURED_SIZE if to_measure else WORKING_SIZE)
    pixels = binned(stored, min(max(factor, 1), height, width))
    darkest, brightest = pixels.min(), pixels.max()
    if darkest == brightest:
        raise ImageError("constant", "every pixel has the same value. Export the film again.")
    pixels = _with_square_pixels(pixels, header.pixel_aspect)
    if not to_measure:
        pixels = limit_size(pixels, WORKING_SIZE)
    pixels -= darkest
    pixels /= brightest - darkest
    return Radiograph(pixels.clip(0, 1, out=pixels), width, height, header)


def _with_square_pixels(pixels: Array, aspect: float | None) -> Array:
    if aspect is None:
        return pixels
    height, width = pixels.shape
    return resize(pixels, round(width * max(1, 1 / aspect)), round(height * max(1, aspect)))


def _content(path: Path, max_bytes: int) -> bytes:
    try:
        with path.open("rb") as file:
            zipped = file.read(2) == b"\x1f\x8b"
            file.seek(0)
            # Asking for the limit would set that much memory aside for every film.
            wanted = max_bytes if zipped else min(max_bytes, os.fstat(file.fileno()).st_size)
            content = (gzip.GzipFile(fileobj=file) if zipped else file).read(wanted + 1)
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise ImageError("truncated", "the archive is incomplete. Download it again.") from None
    except OSError as error:
        raise unreadable(error) from None
    if len(content) > max_bytes:
        raise ImageError("too_large", "the file is too big for one film. Raise images.max_pixels.")
    return content


def unreadable(error: OSError) -> ImageError:
    message = f"it cannot be read ({error.strerror}). Check the file, its link and its permissions."
    return ImageError("unreadable", message, retry=True)
