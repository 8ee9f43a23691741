"""Reads the red markings on a question's pictures, for the measuring baseline."""

from collections.abc import Sequence
from functools import lru_cache

import cv2
import numpy as np

from pipeline.imaging.arrays import Array, Mask, resize
from pipeline.imaging.drawing.overlay import Overlay
from pipeline.imaging.rle import decode_mask
from pipeline.tables.schema import Row

# Markings are compared on a grid of this side, after widening by some cells so that lines can meet.
GRID, WIDENING = 128, 7
# How much more red than green a marked pixel is, at the least.
REDNESS = 30
MATCHING_IOU = 0.4
IMAGES_KEPT = 64


@lru_cache(IMAGES_KEPT)
def is_marked(image: bytes) -> bool:
    """Each turn looks through the conversation's images again, so the answers are kept."""
    blue, _, red = cv2.split(_decoded(image))
    return bool(cv2.absdiff(blue, red).max() > REDNESS)


def shows(images: Sequence[bytes], overlay: Overlay, film: Row) -> list[int]:
    """The places of the images whose red marking is this overlay, the best match first."""
    drawn = np.zeros((GRID, GRID), np.uint8)
    for row in overlay.masks:
        drawn |= resize(decode_mask(row) * np.uint8(255), GRID, GRID) > 0
    for segment in overlay.segments:
        start, end = (np.multiply(segment, GRID) / (film["width"], film["height"])).astype(int)
        cv2.line(drawn, start.tolist(), end.tolist(), 1)
    own, overlaps = _widened(drawn), {}
    for at, marked in enumerate(map(_red_marking, images)):
        overlaps[at] = (own & marked).sum() / max(1, (own | marked).sum())
    return sorted(
        (at for at in overlaps if overlaps[at] >= MATCHING_IOU), key=lambda at: -overlaps[at]
    )


@lru_cache(IMAGES_KEPT)
def _red_marking(image: bytes) -> Mask:
    _, green, red = cv2.split(_decoded(image))
    return _widened(resize((cv2.subtract(red, green) > REDNESS) * np.uint8(255), GRID, GRID))


def _decoded(image: bytes) -> Array:
    """In blue, green and red."""
    return np.asarray(cv2.imdecode(np.frombuffer(image, np.uint8), cv2.IMREAD_COLOR))


def _widened(marking: Array) -> Mask:
    return np.asarray(cv2.dilate(marking, np.ones((WIDENING, WIDENING), np.uint8)) > 0)
