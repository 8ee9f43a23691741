"""What the networks see. Training and inference share this one definition."""

import cv2
import numpy as np

from pipeline.imaging.arrays import Array, resize

CHANNELS = 2
HISTOGRAM_BINS = 1024
IMAGENET = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)[..., None, None]


def network_input(field_pixels: Array, size: int) -> Array:
    """Two `size` x `size` channels: grey rank, and local contrast.

    Ranks hardly change under a window or a VOI table, so neither do the masks.
    """
    ranks = grey_ranks(resize(field_pixels, size, size))
    detail = ranks - cv2.GaussianBlur(ranks, (0, 0), size / 48)
    energy = np.sqrt(cv2.blur(detail * detail, (size // 8 + 1,) * 2).clip(0))
    return np.stack([(ranks - 0.5) * 3.5, (detail / (energy + 0.015)).clip(-3, 3)])


def imagenet_input(pixels: Array, channels: int = 3) -> Array:
    """Grey from 0 to 1, repeated and normalised as ImageNet encoders expect."""
    mean, deviation = IMAGENET if channels == 3 else IMAGENET.mean(axis=1, keepdims=True)
    normalised: Array = (np.stack([pixels] * channels) - mean) / deviation
    return normalised


def grey_ranks(pixels: Array) -> Array:
    """Histogram equalisation to [0, 1], leaving out clipped black and white."""
    darkest, brightest = np.percentile(pixels, [0.2, 99.8])
    scaled = ((pixels - darkest) / max(brightest - darkest, 1e-6)).clip(0, 1)
    bins = (scaled * (HISTOGRAM_BINS - 1)).round().astype(np.intp)
    counts = np.bincount(bins.ravel(), minlength=HISTOGRAM_BINS).astype(np.float64)
    counts[[0, -1]] = 0
    # A flat background would otherwise take a large part of the range for its noise.
    counts = np.minimum(counts, 8 * counts.mean()) + 0.1 * counts.mean() + 1e-9
    ranks: Array = (counts.cumsum() / counts.sum()).astype(np.float32)[bins]
    return ranks
