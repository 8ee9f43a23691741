"""What the networks see. Training and inference share this one definition."""

import cv2
import numpy as np

from pipeline.imaging.arrays import Array, Box, resize
from pipeline.imaging.ranks import grey_ranks

CHANNELS = 2
SCREEN_SIZE = 128
IMAGENET = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)[..., None, None]


def network_input(field_pixels: Array, size: int) -> Array:
    """Two `size` x `size` channels: grey rank, and local contrast.

    Ranks hardly change under a window or a VOI table, so neither do the masks.
    """
    return input_from_ranks(grey_ranks(resize(field_pixels, size, size)))


def input_from_ranks(ranks: Array) -> Array:
    size = len(ranks)
    detail = ranks - cv2.GaussianBlur(ranks, (0, 0), size / 48)
    energy = np.sqrt(cv2.blur(detail * detail, (size // 8 + 1,) * 2).clip(0))
    return np.stack([(ranks - 0.5) * 3.5, (detail / (energy + 0.015)).clip(-3, 3)])


def imagenet_input(pixels: Array, channels: int = 3) -> Array:
    """Grey from 0 to 1, repeated and normalised as ImageNet encoders expect."""
    mean, deviation = IMAGENET if channels == 3 else IMAGENET.mean(axis=1, keepdims=True)
    normalised: Array = (np.stack([pixels] * channels) - mean) / deviation
    return normalised


def extent_of(lungs: Box, shape: tuple[int, ...], walls: list[float]) -> tuple[float, float, float]:
    """Each chest wall's x and the apices' y, as shares of the film's sides.

    Where a lung is opaque, the marks on the ribs, `walls`, still show how far the chest reaches.
    """
    rows, columns = shape
    edges = [lungs.x_min / columns, lungs.x_max / columns, *walls]
    return min(edges), max(edges), lungs.y_min / rows


def close_up_window(extent: tuple[float, float, float], pixels: Array) -> Array:
    """Left, top, width and height of the mediastinum's close-up, in these pixels.

    `extent` is each chest wall's x and the apices' y, as shares of the film's sides.
    """
    height, width = pixels.shape
    x_min, x_max, apex_y = extent[0] * width, extent[1] * width, extent[2] * height
    chest = x_max - x_min
    return np.array([(x_min + x_max) / 2 - 0.28 * chest, apex_y - 0.13 * chest, 0.6 * chest, chest])


def close_up_input(pixels: Array, window: Array, width: int, height: int) -> Array:
    """`window` is in whole pixels, and may run past the film's edge."""
    left, top, across, down = window.tolist()
    shift = np.array([[1, 0, -left], [0, 1, -top]], np.float32)
    crop = cv2.warpAffine(pixels, shift, (across, down), flags=cv2.INTER_NEAREST)
    return input_from_ranks(grey_ranks(resize(crop, width, height)))
