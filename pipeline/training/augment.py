"""Random changes of framing, body shape and exposure that leave the labels true."""

import cv2
import numpy as np
from numpy.random import Generator

from pipeline.imaging.arrays import Array, resize


def smooth_noise(random: Generator, size: int, cells: int) -> Array:
    coarse = random.standard_normal((cells, cells), dtype=np.float32)
    return cv2.resize(coarse, (size, size), interpolation=cv2.INTER_CUBIC)


def reframe(
    random: Generator, layers: list[Array], size: int, label_size: int = 0, shrug: float = 0
) -> list[Array]:
    """One random crop, tilt and bend for an image and its labels. `shrug` also tips the ribs.

    Some crops cut deep into a side, so that a cropped lung is drawn right up to the edge.
    """
    insets = random.uniform(-0.05, 0.09, 4)
    if random.random() < 0.3:
        insets[random.integers(4)] = random.uniform(0.08, 0.24)
    if random.random() < 0.15:
        insets[3] = random.uniform(0.15, 0.42)
    if random.random() < 0.1:
        insets -= random.uniform(0, 0.2)
    left, top, right, bottom = insets
    x, y = np.meshgrid(
        np.linspace(left - 0.5, 0.5 - right, size), np.linspace(top - 0.5, 0.5 - bottom, size)
    )
    tilt = np.radians(random.normal(0, 4.5))
    x, y = x * np.cos(tilt) - y * np.sin(tilt), x * np.sin(tilt) + y * np.cos(tilt)
    bend = random.uniform(0, 0.018)
    if shrug:
        y = y + shrug * (np.sqrt(x**2 + 0.002).clip(max=0.33) - 0.15)
        y += 0.007 * smooth_noise(random, size, 9)[:, :1]
    points = np.dstack([axis + 0.5 + bend * smooth_noise(random, size, 5) for axis in (x, y)])
    points = points.astype(np.float32)
    label_points = resize(points, label_size, label_size) if label_size else points
    return [
        _sampled(layer, label_points if index else points) for index, layer in enumerate(layers)
    ]


def _sampled(layer: Array, points: Array) -> Array:
    where = points * len(layer) - 0.5
    sampled = cv2.remap(layer, where[..., 0], where[..., 1], cv2.INTER_LINEAR)
    return sampled.astype(np.float32) / 255


def regrade(random: Generator, pixels: Array) -> Array:
    """Another detector, exposure and post-processing, and the clutter of a bedside film."""
    size = pixels.shape[0]
    darkest, brightest = np.percentile(pixels, [3, 99])
    pixels = ((pixels - darkest) / max(brightest - darkest, 1e-3)).clip(0, 1).astype(np.float32)
    pixels = pixels ** random.uniform(0.6, 1.6)
    if random.random() < 0.35:
        haze = (smooth_noise(random, size, int(random.integers(4, 14))) * 0.3).clip(0, 0.6)
        pixels += haze * random.uniform(0.3, 1) * (0.9 - pixels).clip(0) * (pixels > 0.02)
    pixels *= 1 + random.uniform(0, 0.12) * smooth_noise(random, size, 3)
    blurred = cv2.GaussianBlur(pixels, (0, 0), random.uniform(0.6, 5))
    pixels += random.uniform(-0.5, 1.2) * (pixels - blurred)
    if random.random() < 0.35:
        pixels += _wires_and_devices(random, size)
    pixels += random.uniform(0, 0.02) * random.standard_normal(pixels.shape, dtype=np.float32)
    if random.random() < 0.2:
        pixels = pixels.clip(
            *np.percentile(pixels, [random.uniform(0, 12), random.uniform(80, 100)])
        )
    return np.asarray(pixels.clip(0), np.float32)


def _wires_and_devices(random: Generator, size: int) -> Array:
    canvas = np.zeros((size, size), np.uint8)
    along = np.linspace(0, 1, 24)[:, None]
    for _ in range(random.integers(1, 5)):
        start, pull, end = random.uniform(-0.1, 1.1, (3, 2)) * size
        curve = (1 - along) ** 2 * start + 2 * along * (1 - along) * pull + along**2 * end
        brightness = (int(random.integers(30, 130)),)
        cv2.polylines(canvas, [curve.astype(np.int32)], False, brightness, 1, cv2.LINE_AA)
    if random.random() < 0.4:
        centre = (random.uniform(0.1, 0.9, 2) * size).astype(int).tolist()
        axes = (random.uniform(0.02, 0.08, 2) * size).astype(int).tolist()
        cv2.ellipse(canvas, centre, axes, 0, 0, 360, (int(random.integers(60, 200)),), -1)
    return canvas.astype(np.float32) / 255
