"""Masks drawn from marks, so that an overlay shows the very points that a key rests on.

Only what can be seen is drawn: a clavicle's end, a rib where it is counted, the aorta's outer
edge. A structure whose marks cannot be seen is empty. All places are grid cells.
"""

from collections.abc import Callable

import cv2
import numpy as np

from pipeline.imaging.arrays import Array, Box, Mask, bounding_box, large_components
from pipeline.segmentation.marks import RIB_NUMBERS, SCAPULA_CORNERS, SIDES, Mark
from pipeline.segmentation.protocol import Region
from pipeline.segmentation.structures import BIFURCATION_ABOVE_CARINA

# In chest widths.
BAND, CLAVICLE_END, RIB_LENGTH, GLENOID, BESIDE_THE_KNOB = 0.022, 0.028, 0.13, 0.1, 0.07
# In tracheal widths.
BRONCHUS = 0.7
WALLS = ("trachea_right_wall", "trachea_left_wall")
EDGES = ("mediastinum_right_edge", "mediastinum_left_edge")


def scapula_outline(corners: Array, chest: float) -> Array:
    """Down the medial border, then up to the glenoid, which is given its usual height."""
    half = np.array([0, GLENOID * chest / 2])
    return np.vstack([corners[:3], corners[3] + half, corners[3] - half])


def _band(line: Array, left: float, right: float) -> Array:
    return np.vstack([np.add(line, (left, 0)), np.add(line[::-1], (right, 0))])


def _disc(centre: Array, radius: float) -> Array:
    turns = np.linspace(0, 2 * np.pi, 24, endpoint=False)
    outline: Array = centre + radius * np.column_stack([np.cos(turns), np.sin(turns)])
    return outline


def _trachea(chest: float, right: Mark, left: Mark) -> Array:
    return np.vstack([right.points, left.points[::-1]])


def _bifurcation(chest: float, right: Mark, left: Mark, carina: Mark, *bronchi: Mark) -> Array:
    """Each bronchus lies on its lower wall, at the usual share of the trachea's width."""
    width = float(np.median(left.x_at(right.points[:, 1]) - right.points[:, 0]))
    notch, limbs = carina.points[0], []
    # Up to where the trachea's sketch ends, so that the airway is whole.
    top = min(notch[1] - BIFURCATION_ABOVE_CARINA * width, right.points[-1, 1], left.points[-1, 1])
    for wall, bronchus, outward in zip((right, left), bronchi, (-1, 1), strict=True):
        end = bronchus.points[0]
        along = (end - notch) / max(float(np.hypot(*(end - notch))), 1e-6)
        up = BRONCHUS * width * outward * np.array([along[1], -along[0]])
        limbs.append([np.array([wall.x_at(top), top]), notch + up, end + up, end])
    return np.array([*limbs[0], notch, *limbs[1][::-1]])


def _knob(chest: float, knob: Mark, wall: Mark) -> Array:
    x, y = knob.points[0]
    radius = max(1.0, float(x - wall.x_at(y)) / 2)
    return _disc(np.array([x - radius, y]), radius)


def _upper_mediastinum(chest: float, right: Mark, left: Mark) -> Array:
    level = (right.points[0, 1] + left.points[0, 1]) / 2
    rows = level + BESIDE_THE_KNOB * chest * np.array([-1.5, 1])
    return _band(np.column_stack([[0, 0], rows]), right.points[0, 0], left.points[0, 0])


def _rib(chest: float, edge: Mark) -> Array:
    down = edge.points + np.array([[0, 0], [0, BAND * chest]])
    return _band(down, -RIB_LENGTH * chest / 2, RIB_LENGTH * chest / 2)


def _clavicle_end(outward: int) -> Callable[[float, Mark], Array]:
    return lambda chest, end: _disc(
        np.add(end.points[0], (outward * CLAVICLE_END * chest, 0)), CLAVICLE_END * chest
    )


def _along(left: float, right: float) -> Callable[[float, Mark], Array]:
    return lambda chest, line: _band(line.points, left * BAND * chest, right * BAND * chest)


def _scapula(chest: float, *corners: Mark) -> Array:
    return scapula_outline(np.vstack([corner.points for corner in corners]), chest)


# Each structure's outline, and the marks that it is drawn from.
OUTLINES: dict[str, tuple[Callable[..., Array], tuple[str, ...]]] = {
    "trachea": (_trachea, WALLS),
    "tracheal_bifurcation": (_bifurcation, (*WALLS, "carina", "right_bronchus", "left_bronchus")),
    "spinal_midline": (_along(-0.4, 0.4), ("spinous_processes",)),
    "aortic_arch": (_knob, ("aortic_knob", "trachea_left_wall")),
    "ascending_aorta": (_along(0, 1.5), ("ascending_aorta_edge",)),
    "descending_aorta": (_along(-1.5, 0), ("descending_aorta_edge",)),
    "upper_mediastinum": (_upper_mediastinum, EDGES),
    "right_clavicle": (_clavicle_end(-1), ("right_clavicle_end",)),
    "left_clavicle": (_clavicle_end(1), ("left_clavicle_end",)),
    **{
        f"{side}_scapula": (_scapula, tuple(f"{side}_scapula_{c}" for c in SCAPULA_CORNERS))
        for side in SIDES
    },
    **{f"right_posterior_rib_{n}": (_rib, (f"right_rib_{n}",)) for n in RIB_NUMBERS},
}
SKETCHED = (*OUTLINES, "cardiomediastinum")


def sketch_structures(marks: dict[str, Mark], drawn: dict[str, Region]) -> dict[str, Region]:
    right_lung, left_lung = (drawn[f"{side}_lung"].mask for side in SIDES)
    chest, regions = bounding_box(right_lung | left_lung).width, {}
    for name, (outline, needs) in OUTLINES.items():
        regions[name] = Region(np.zeros(right_lung.shape, bool), within=Box(0, 0, 0, 0))
        if all(mark in marks and marks[mark].is_seen for mark in needs):
            corners = outline(chest, *(marks[mark] for mark in needs))
            regions[name] = _filled(regions[name].mask, corners)
    band = regions["upper_mediastinum"]
    upper = band.mask & ~right_lung & ~left_lung
    regions["upper_mediastinum"] = Region(large_components(upper), band.within)
    return regions | {"cardiomediastinum": Region(_with_the_heart(upper, drawn))}


def _filled(canvas: Mask, corners: Array) -> Region:
    sixteenths = (16 * corners).round().astype(np.int32)
    cv2.fillPoly(canvas.view(np.uint8), [sixteenths], (1,), shift=4)
    x, y, width, height = cv2.boundingRect(sixteenths // 16)
    around = Box(max(x - 1, 0), max(y - 1, 0), max(x + width + 2, 0), max(y + height + 2, 0))
    return Region(canvas, bounding_box(canvas, around))


def _with_the_heart(upper: Mask, drawn: dict[str, Region]) -> Mask:
    """The heart, and what lies between the lungs from there up to the top of the arch."""
    heart = drawn["heart"].mask
    if not (upper.any() and heart.any()):
        return heart
    box = bounding_box(heart)
    rows = slice(bounding_box(upper).y_min, box.y_min + box.height // 4)
    right, left = (drawn[f"{side}_lung"].mask[rows] for side in SIDES)
    past_right = np.logical_or.accumulate(right, axis=1) & ~right
    before_left = np.logical_or.accumulate(left[:, ::-1], axis=1)[:, ::-1] & ~left
    whole = heart.copy()
    whole[rows] |= past_right & before_left
    return large_components(whole)
