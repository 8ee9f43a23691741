"""The exposed field: the part of an image that is neither padding nor collimator shadow."""

import cv2
import numpy as np

from pipeline.imaging.arrays import Array, Box, Mask, bounding_box, grey_range, large_components

# Grey levels this close to the darkest or brightest, as a share of the range, count as blank.
BLANK_TOLERANCE = 0.015
# Marks thinner than this share of the image are lettering or noise, not anatomy.
LETTERING_SIZE = 0.012
# A border can hide the film's own blank surround, so the search is repeated inside it.
NESTED_BORDERS = 3


def exposed_field(pixels: Array) -> Mask:
    """The convex outline of everything that was exposed. Never empty."""
    field = np.ones(pixels.shape, bool)
    box = Box(0, 0, pixels.shape[1], pixels.shape[0])
    for _ in range(NESTED_BORDERS):
        inner = _exposed_within(pixels[box.slices])
        if not inner.any():
            break
        field = np.zeros(pixels.shape, bool)
        field[box.slices] = inner
        previous, box = box, bounding_box(field)
        if box == previous:
            break
    return field


def _exposed_within(pixels: Array) -> Mask:
    darkest, brightest = grey_range(pixels[::2, ::2])
    tolerance = BLANK_TOLERANCE * (brightest - darkest)
    lit = np.zeros(pixels.shape, np.uint8)
    frame = _inside_white_frame(pixels >= brightest - tolerance)
    lit[frame.slices] = pixels[frame.slices] > darkest + tolerance
    if lit.all():
        return lit.view(bool)
    # An odd kernel keeps edges where they are.
    size = 2 * round(LETTERING_SIZE * max(pixels.shape) / 2) + 1
    opened = cv2.morphologyEx(lit, cv2.MORPH_OPEN, np.ones((size, size), np.uint8))
    body = large_components(opened.view(bool), share_of_largest=0.1).view(np.uint8)
    outlines, _ = cv2.findContours(body, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if outlines:
        cv2.fillConvexPoly(body, cv2.convexHull(np.concatenate(outlines)), (1,))
    return body.view(bool)


def _inside_white_frame(white: Mask) -> Box:
    height, width = white.shape
    columns, rows = (
        np.flatnonzero(
            cv2.reduce(white.view(np.uint8), axis, cv2.REDUCE_SUM, dtype=cv2.CV_32S) < 0.98 * length
        )
        for axis, length in enumerate(white.shape)
    )
    if not (rows.size and columns.size):
        return Box(0, 0, width, height)
    box = Box(int(columns[0]), int(rows[0]), int(columns[-1]) + 1, int(rows[-1]) + 1)
    # White along the bottom alone is an underexposed abdomen, not a frame.
    framed = box.y_min > 0 or box.width < width
    return box if framed else box._replace(y_max=height)
