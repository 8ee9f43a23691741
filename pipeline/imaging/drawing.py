"""Masks and lines drawn on a film, all in one style so that none stands out as the right one."""

from dataclasses import dataclass

import cv2
import numpy as np

from pipeline.imaging.arrays import Array, resize
from pipeline.imaging.radiograph import Radiograph
from pipeline.imaging.rle import decode_mask
from pipeline.tables.schema import Row

Segment = tuple[tuple[float, float], tuple[float, float]]
RED_BGR = (40, 40, 235)
FILL_OPACITY = 0.35
JPEG_QUALITY = 88


@dataclass(frozen=True)
class Overlay:
    """Rows of `masks`, and segments in the file's pixels."""

    masks: tuple[Row, ...] = ()
    segments: tuple[Segment, ...] = ()


def backdrop(film: Radiograph) -> Array:
    grey = (film.pixels * 255).round().astype(np.uint8)
    return cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR)


def draw(canvas: Array, overlay: Overlay, file_width: int) -> Array:
    height, width = canvas.shape[:2]
    picture, thickness = canvas.copy(), max(2, round(max(width, height) / 300))
    red = np.full_like(canvas, RED_BGR)
    tinted = cv2.addWeighted(canvas, 1 - FILL_OPACITY, red, FILL_OPACITY, 0)
    for row in overlay.masks:
        mask = (resize(decode_mask(row) * np.uint8(255), width, height) > 127).view(np.uint8)
        cv2.copyTo(tinted, mask, picture)
        outlines, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        cv2.drawContours(picture, outlines, -1, RED_BGR, max(1, thickness // 2), cv2.LINE_AA)
    for segment in overlay.segments:
        start, end = (np.array(segment) * width / file_width).astype(int).tolist()
        cv2.line(picture, start, end, RED_BGR, thickness, cv2.LINE_AA)
    return picture


def as_jpeg(picture: Array) -> bytes:
    return cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1].tobytes()
