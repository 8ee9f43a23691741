"""Grey levels as ranks, which hardly change under a window or a VOI table."""

import numpy as np

from pipeline.imaging.arrays import Array, grey_range

HISTOGRAM_BINS = 1024


def grey_ranks(pixels: Array) -> Array:
    """Histogram equalisation to [0, 1], leaving out clipped black and white."""
    darkest, brightest = grey_range(pixels)
    scaled = ((pixels - darkest) / max(brightest - darkest, 1e-6)).clip(0, 1)
    bins = (scaled * (HISTOGRAM_BINS - 1)).round().astype(np.intp)
    counts = np.bincount(bins.ravel(), minlength=HISTOGRAM_BINS).astype(np.float64)
    counts[[0, -1]] = 0
    # A flat background would otherwise take a large part of the range for its noise.
    counts = np.minimum(counts, 8 * counts.mean()) + 0.1 * counts.mean() + 1e-9
    ranks: Array = (counts.cumsum() / counts.sum()).astype(np.float32).take(bins)
    return ranks
