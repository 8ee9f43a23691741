"""Draws overlays, all at one size and in one style, so that none stands out as the right one."""

from functools import cached_property

import cv2
import numpy as np

from pipeline.imaging.arrays import Array, resize
from pipeline.imaging.drawing.burnt_in import without_text
from pipeline.imaging.drawing.labels import write_captions, write_labels
from pipeline.imaging.drawing.overlay import Overlay, Point
from pipeline.imaging.radiograph import Radiograph
from pipeline.imaging.rle import decode_mask
from pipeline.tables.schema import Row

LONGER_SIDE = 1024
RED_BGR, BLUE_BGR = (40, 40, 235), (255, 150, 30)
FILL_OPACITY = 0.35
LINE_WIDTH = 3
JPEG_QUALITY = 88
# A label keeps this many pixels from a line, and sooner covers twenty of a mask than one of those.
LINE_CLEARANCE, LINE_COST = 8, 20


def drawn_size(width: int, height: int, pixel_aspect: float | None) -> tuple[int, int]:
    true_height = height * (pixel_aspect or 1)
    scale = LONGER_SIDE / max(width, true_height)
    return max(1, round(width * scale)), max(1, round(true_height * scale))


class Canvas:
    def __init__(self, film: Radiograph) -> None:
        aspect = film.header.pixel_aspect or 1
        scale = LONGER_SIDE / max(film.width, film.height * aspect)
        self._scale_x, self._scale_y = scale, scale * aspect
        width, height = drawn_size(film.width, film.height, aspect)
        self.grey: Array = (resize(film.pixels, width, height) * 255).round().astype(np.uint8)

    def draw(self, overlay: Overlay) -> Array:
        grey = self._without_text if overlay.hide_text else self.grey
        picture: Array = cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR)
        layers = (
            (BLUE_BGR, overlay.reference_masks, overlay.reference_segments),
            (RED_BGR, overlay.masks, overlay.segments),
        )
        for colour, masks, _ in layers:
            _tint(picture, masks, colour)
        for colour, _, segments in layers:
            for start, end in segments:
                cv2.line(picture, self._at(start), self._at(end), colour, LINE_WIDTH, cv2.LINE_AA)
        if points := [self._at(point) for point in overlay.points]:
            labels = {(x, y): f"({x}, {y})" for x, y in points}
            write_labels(picture, labels, self._costs_of_covering(picture, overlay))
        write_captions(picture, overlay.captions)
        return picture

    def _costs_of_covering(self, picture: Array, overlay: Overlay) -> Array:
        is_tinted = picture[..., 0] != picture[..., 2]
        costs: Array = is_tinted.astype(np.uint8)
        for start, end in (*overlay.reference_segments, *overlay.segments):
            cv2.line(costs, self._at(start), self._at(end), (LINE_COST,), 2 * LINE_CLEARANCE)
        return costs

    @cached_property
    def _without_text(self) -> Array:
        return without_text(self.grey)

    def _at(self, point: Point) -> tuple[int, int]:
        return round(point[0] * self._scale_x), round(point[1] * self._scale_y)


def _tint(picture: Array, masks: tuple[Row, ...], colour: tuple[int, int, int]) -> None:
    if not masks:
        return
    height, width = picture.shape[:2]
    tinted = cv2.transform(
        picture, np.c_[np.eye(3) * (1 - FILL_OPACITY), np.multiply(colour, FILL_OPACITY)]
    )
    for row in masks:
        mask = (resize(decode_mask(row) * np.uint8(255), width, height) > 127).view(np.uint8)
        cv2.copyTo(tinted, mask, picture)
        outlines, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        cv2.drawContours(picture, outlines, -1, colour, 1, cv2.LINE_AA)


def as_jpeg(picture: Array, quality: int = JPEG_QUALITY) -> bytes:
    return cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()
