"""Random changes of framing, body shape and exposure that leave the labels true."""

import cv2
import numpy as np
from numpy.random import Generator

from pipeline.imaging.arrays import Array, resize

WAVES = 3


def smooth_noise(random: Generator, shape: tuple[int, ...], cells: int) -> Array:
    coarse = random.standard_normal((cells, cells), dtype=np.float32)
    return cv2.resize(coarse, shape[::-1], interpolation=cv2.INTER_CUBIC)


class View:
    """A window on a film, tilted, sheared and gently bent. All places are shares of a side."""

    def __init__(self, random: Generator, window: Array, mirrored: bool = False) -> None:
        """`window` is left, top, width and height."""
        tilt, shear = np.radians(random.normal(0, 4)), random.normal(0, 0.03)
        turn = np.array([[np.cos(tilt), shear - np.sin(tilt)], [np.sin(tilt), np.cos(tilt)]])
        self._matrix = (turn * window[2:] * (-1 if mirrored else 1, 1)).astype(np.float32)
        self._centre = (window[:2] + window[2:] / 2).astype(np.float32)
        self._frequencies = random.normal(0, 7, (2, WAVES)).astype(np.float32)
        self._phases = random.uniform(0, 2 * np.pi, WAVES).astype(np.float32)
        self._amplitudes = random.normal(0, random.uniform(0, 0.008), (WAVES, 2)).astype(np.float32)

    def _bend(self, places: Array) -> Array:
        bend: Array = np.sin(places @ self._frequencies + self._phases) @ self._amplitudes
        return bend

    def show(self, layer: Array, width: int, height: int) -> Array:
        """An 8-bit layer as the view sees it, from 0 to 1."""
        across, down = ((np.arange(n, dtype=np.float32) + 0.5) / n - 0.5 for n in (width, height))
        places = np.dstack(np.meshgrid(across, down)).reshape(-1, 2) @ self._matrix.T + self._centre
        where = (places + self._bend(places)) * np.array(layer.shape[1::-1], np.float32) - 0.5
        # Sampled twice as finely and then averaged, as a film is shrunk when it is measured.
        fine = resize(where.reshape(height, width, 2), 2 * width, 2 * height)
        sampled = cv2.remap(layer, fine[..., 0], fine[..., 1], cv2.INTER_LINEAR)
        return resize(sampled.astype(np.float32) / 255, width, height)

    def place(self, points: Array) -> Array:
        """Where points of the film come to lie in the view."""
        unbent = points
        for _ in range(8):
            unbent = points - self._bend(unbent)
        placed: Array = (unbent - self._centre) @ np.linalg.inv(self._matrix).T + 0.5
        return placed


def random_framing(random: Generator, exposed: Array) -> Array:
    """A window near the exposed field. Some cut deep, so that a lung is drawn right to the edge."""
    insets = random.uniform(-0.03, 0.06, 4)
    if random.random() < 0.2:
        insets[random.choice([0, 1, 2])] = random.uniform(0.08, 0.28)
    if random.random() < 0.12:
        insets[3] = random.uniform(0.12, 0.38)
    if random.random() < 0.1:
        insets -= random.uniform(0, 0.15)
    size = exposed[2:] - exposed[:2]
    return np.concatenate([exposed[:2] + insets[:2] * size, size * (1 - insets[:2] - insets[2:])])


def regrade(random: Generator, pixels: Array) -> Array:
    """Another detector, exposure and post-processing, and the clutter of a bedside film."""
    shape = pixels.shape
    darkest, brightest = np.percentile(pixels[::4, ::4], [0.5, 99.8])
    pixels = ((pixels - darkest) / max(brightest - darkest, 1e-3)).clip(0, 1).astype(np.float32)
    pixels = pixels ** random.uniform(0.6, 1.6)
    pixels *= 1 + random.uniform(0, 0.12) * smooth_noise(random, shape, 3)
    blurred = cv2.GaussianBlur(pixels, (0, 0), random.uniform(0.6, 5))
    pixels += random.uniform(-0.5, 1.2) * (pixels - blurred)
    if random.random() < 0.15:
        pixels += _wires_and_devices(random, shape)
    pixels += random.uniform(0, 0.06) ** 2 * random.standard_normal(pixels.shape, dtype=np.float32)
    return np.asarray(pixels.clip(0), np.float32)


def _wires_and_devices(random: Generator, shape: tuple[int, ...]) -> Array:
    canvas, size = np.zeros(shape, np.uint8), np.array(shape[::-1])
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
