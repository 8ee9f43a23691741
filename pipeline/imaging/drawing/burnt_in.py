"""Takes burnt-in text off a film, and leaves no patch that would show where it was.

Every film goes through the same two steps, whatever is written on it. Marks that stand out are
painted over from their surroundings. Then the rim, where most text lies, loses its fine detail,
which removes faint text too and makes a painted spot look like any other.
"""

from functools import lru_cache

import cv2
import numpy as np

from pipeline.imaging.arrays import Array, Mask, resize

# Lengths are pixels of a picture 1,024 on its longer side, and levels are out of 255.
WIDEST_STROKE, WIDEST_MARKER = 17, 140
MIN_CONTRAST = 24
# A stroke's edge is at least this many times as steep as the film's own detail.
STEEPNESS = 5
# No bone's edge is this steep, even on a film that was sharpened.
ALWAYS_STEEP = 100
# Letters often have an outline or a shadow, which must go with them.
HALO = 9
RIM_STROKE, RIM_BLUR = 13, 2.5
# The rim begins, and reaches full strength, at these shares of the way from centre to edge.
RIM_FROM, RIM_TO = 0.78, 0.86


def without_text(grey: Array) -> Array:
    painted = _painted_over(grey, _find_marks(grey))
    rim = _rim(*grey.shape)
    return cv2.blendLinear(_without_detail(painted), painted, rim, 1 - rim)


def _find_marks(grey: Array) -> Mask:
    """Thin strokes with steep edges, light or dark: letters and arrows, and some wires too."""
    slope = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, _square(3))
    detail = np.percentile(slope[_rim(*grey.shape) < 1][::7], 75)
    steep = cv2.dilate(slope, _square(5)) >= np.clip(STEEPNESS * detail, MIN_CONTRAST, ALWAYS_STEEP)
    light, dark = (
        cv2.morphologyEx(grey, kind, _square(WIDEST_STROKE)) >= MIN_CONTRAST
        for kind in (cv2.MORPH_TOPHAT, cv2.MORPH_BLACKHAT)
    )
    strokes = (light | dark) & steep
    marks = (strokes | _markers(steep, strokes)).view(np.uint8)
    # Closing joins the letters of a word, so that nothing of their shapes is left between them.
    return cv2.dilate(cv2.morphologyEx(marks, cv2.MORPH_CLOSE, _square(HALO)), _square(HALO)) > 0


def _markers(steep: Mask, strokes: Mask) -> Mask:
    """The discs and plates that letters stand on. One left behind would name the machine."""
    found = np.zeros(steep.shape, np.uint8)
    outlines, _ = cv2.findContours(steep.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    for outline in outlines:
        x, y, width, height = cv2.boundingRect(outline)
        if max(width, height) <= WIDEST_MARKER and strokes[y : y + height, x : x + width].any():
            cv2.fillPoly(found, [outline], (1,))
    return found > 0


def _painted_over(grey: Array, marks: Mask) -> Array:
    """Filled in at a quarter of the size, which is quicker and leaves no streaks."""
    height, width = grey.shape
    small = max(2, width // 4), max(2, height // 4)
    gaps = resize(marks * np.uint8(255), *small)
    filled = cv2.inpaint(resize(grey, *small), gaps, 3, cv2.INPAINT_TELEA)
    return np.where(marks, cv2.resize(filled, (width, height)), grey)


def _without_detail(grey: Array) -> Array:
    """Opening and closing remove thin marks outright, and keep the outlines of bones and lungs."""
    smooth, disc = grey, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (RIM_STROKE, RIM_STROKE))
    for kind in (cv2.MORPH_OPEN, cv2.MORPH_CLOSE):
        smooth = cv2.morphologyEx(smooth, kind, disc)
    return cv2.GaussianBlur(smooth, (0, 0), RIM_BLUR)


@lru_cache(4)
def _rim(height: int, width: int) -> Array:
    """From 0 inside a square with rounded corners to 1 outside it."""
    down, across = (np.abs(np.arange(side) + 0.5 - side / 2) * 2 / side for side in (height, width))
    reach = np.add.outer(down**4, across**4) ** 0.25
    rim: Array = np.interp(reach, (RIM_FROM, RIM_TO), (0, 1)).astype(np.float32)
    return rim


def _square(side: int) -> Array:
    return np.ones((side, side), np.uint8)
