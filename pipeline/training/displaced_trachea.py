"""Moves the tracheal air column on a real film, and leaves the spine where it is.

The two nearly always coincide, so a network would otherwise draw the midline down the trachea
and never see a deviation.
"""

from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from pipeline.imaging.arrays import Array, resize
from pipeline.imaging.runs import between_rows, fork, row_extents
from pipeline.training.films import Film

# Cells beyond the wall at which the tissue around the trachea is sampled.
FLANK = 2
SHIFT_IN_WIDTHS = 0.55


def with_displaced_trachea(film: Film, channel: int, random: Generator) -> Film:
    """`channel` holds the airways. The carina stays, and the shift grows towards the neck."""
    size = len(film.pixels)
    airways = resize(np.ascontiguousarray(film.labels[..., channel]), size, size)
    carina = fork(airways > 127)
    if carina is None:
        return film
    rows, first, last = row_extents(between_rows(airways > 127, stop=carina[1]))
    if len(rows) < size / 10:
        return film
    height = ((carina[1] - np.arange(size)) / len(rows) - 0.12).clip(0)
    shift = random.normal(0, SHIFT_IN_WIDTHS) * np.median(last - first)
    shifts = shift * np.sin(np.pi / 2 * (height / random.uniform(0.3, 0.7)).clip(0, 1)) ** 2

    # The mediastinum is brightest at its middle, which hides some of the column's depth.
    least_depth = random.uniform(0.1, 0.25) * film.pixels.std()
    air = np.maximum(
        _air_column(film.pixels, rows, first, last),
        least_depth * cv2.GaussianBlur(airways.astype(np.float32) / 255, (0, 0), 1),
    )
    pixels = film.pixels + air - _moved(air, shifts)
    labels = film.labels.copy()
    labels[..., channel] = resize(_moved(airways, shifts), len(labels), len(labels))
    return replace(film, pixels=pixels.clip(0, 255).round().astype(np.uint8), labels=labels)


def _air_column(pixels: Array, rows: Array, first: Array, last: Array) -> Array:
    """How much darker each cell is than a straight line between the two flanks."""
    smooth = cv2.GaussianBlur(pixels.astype(np.float32), (0, 0), 0.7, sigmaY=4)
    air = np.zeros_like(smooth)
    starts, stops = (first - FLANK).clip(0), (last + FLANK).clip(max=len(pixels) - 1) + 1
    for row, start, stop in zip(rows, starts, stops, strict=True):
        across = smooth[row, start:stop]
        air[row, start:stop] = np.linspace(across[0], across[-1], len(across)) - across
    return cv2.GaussianBlur(air.clip(0), (0, 0), 0.8, sigmaY=4)


def _moved(layer: Array, shifts: Array) -> Array:
    rows, columns = np.mgrid[: len(layer), : len(layer)].astype(np.float32)
    across = (columns - shifts[:, None]).astype(np.float32)
    return np.asarray(cv2.remap(layer, across, rows, cv2.INTER_LINEAR))
