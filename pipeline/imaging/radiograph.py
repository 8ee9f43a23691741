"""Any supported file as one grey array, with bone bright and air dark."""

import gzip
import hashlib
import io
import zlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from pipeline.errors import ImageError
from pipeline.imaging.arrays import Array, Box, Mask, bounding_box, limit_size
from pipeline.imaging.decoded import Header
from pipeline.imaging.dicom import decode_dicom
from pipeline.imaging.field import exposed_field
from pipeline.imaging.formats import SIGNATURE_BYTES, file_format
from pipeline.imaging.raster import decode_raster

WORKING_SIZE = 1024
# The most that a frame within the pixel limit can take: three 16-bit samples, and a header.
BYTES_PER_PIXEL, HEADER_BYTES = 6, 16_000_000


@dataclass(frozen=True)
class Radiograph:
    """`pixels` run from 0 to 1, shrunk to the working size; `width` and `height` are the file's."""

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

    @property
    def pixel_digest(self) -> str:
        grey = (self.pixels * 255).round().astype(np.uint8)
        return hashlib.sha256(grey.tobytes()).hexdigest()[:20]


def read_radiograph(path: Path, max_pixels: int) -> Radiograph:
    content = _content(path, max_pixels * BYTES_PER_PIXEL + HEADER_BYTES)
    if not content:
        raise ImageError("empty", "the file is empty. Download it again.")
    kind = file_format(content[:SIGNATURE_BYTES])
    if kind is None:
        raise ImageError("not_an_image", "it is not DICOM, JPEG or PNG. Download it again.")
    decode = decode_dicom if kind == "dicom" else decode_raster
    stored, header = decode(io.BytesIO(content), max_pixels)
    pixels = limit_size(np.nan_to_num(stored.astype(np.float32)), WORKING_SIZE)
    darkest, brightest = pixels.min(), pixels.max()
    if stored.min() == stored.max() or darkest == brightest:
        raise ImageError("constant", "every pixel has the same value. Export the film again.")
    height, width = stored.shape
    return Radiograph((pixels - darkest) / (brightest - darkest), width, height, header)


def _content(path: Path, max_bytes: int) -> bytes:
    try:
        with path.open("rb") as file:
            zipped = file.read(2) == b"\x1f\x8b"
            file.seek(0)
            content = (gzip.GzipFile(fileobj=file) if zipped else file).read(max_bytes + 1)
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
