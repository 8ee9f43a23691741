"""JPEG and PNG."""

import io
import warnings

import cv2
import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from pipeline.common.errors import ImageError
from pipeline.imaging.arrays import Array
from pipeline.imaging.decoded import Header, check_size, luminance

# Our own pixel limit applies instead, and is reported as an error row.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)

# EXIF orientation: whether to mirror, then the number of quarter turns anticlockwise.
ORIENTATIONS = {2: (1, 0), 3: (0, 2), 4: (1, 2), 5: (1, 1), 6: (0, 3), 7: (1, 3), 8: (0, 1)}
PNG_DEPTH_OFFSET = 24


def decode_raster(file: io.BytesIO, max_pixels: int) -> tuple[Array, Header]:
    try:
        with Image.open(file, formats=["JPEG", "PNG"]) as image:
            check_size(image.width, image.height, max_pixels)
            pixels = _grey(image, file.getvalue())
            orientation = image.getexif().get(ExifTags.Base.Orientation)
    except Image.DecompressionBombError:
        raise ImageError("too_large", "it is far over the pixel limit. Shrink it.") from None
    except (OSError, SyntaxError, ValueError) as error:
        code = "truncated" if "truncated" in str(error).lower() else "undecodable"
        cause = "its header is broken" if isinstance(error, UnidentifiedImageError) else error
        raise ImageError(code, f"it does not decode ({cause}). Download it again.") from None
    mirror, turns = ORIENTATIONS.get(orientation or 1, (0, 0))
    return np.rot90(pixels[:, ::-1] if mirror else pixels, turns), Header()


def _grey(image: Image.Image, content: bytes) -> Array:
    if (image.format, image.mode) == ("JPEG", "L"):
        return _loaded_in_place(image)
    image.load()
    if image.mode in ("L", "I", "I;16", "I;16B"):
        return np.asarray(image)
    if image.format == "PNG" and content[PNG_DEPTH_OFFSET] == 16:
        # Pillow keeps only the high byte of 16-bit colour, which may hold little of the film.
        deep = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED)
        if deep is None:
            raise ValueError("its 16-bit colour data is broken")
        colour = np.dstack([deep[..., 2::-1], deep[..., 3:]])
    else:
        colour = np.asarray(image.convert("RGBA"))
    grey = luminance(colour)
    if colour.shape[2] == 4 and colour[..., 3].any():
        grey *= colour[..., 3] / colour[..., 3].max()
    return grey


def _loaded_in_place(image: Image.Image) -> Array:
    """Pillow decodes into our array. Copying a large film out of its own takes milliseconds."""
    pixels = np.zeros((image.height, image.width), np.uint8)
    image.im = ours = Image.frombuffer("L", image.size, pixels, "raw", "L", 0, 1).im
    image.load()
    return pixels if image.im is ours else np.asarray(image)
