"""What the networks see. Training and inference share this one definition."""

import cv2
import numpy as np

from pipeline.imaging.arrays import Array, resize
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
