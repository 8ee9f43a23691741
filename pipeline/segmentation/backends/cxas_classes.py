"""CXAS's classes, mapped onto our structures. Its network and its PNG folders share this."""

import cv2
import numpy as np

from pipeline.imaging.arrays import Mask, bounding_box, large_components
from pipeline.imaging.runs import row_extents
from pipeline.segmentation.protocol import Region

VERTEBRAE = tuple(f"T{number}" for number in range(1, 8))
# Our name: CXAS's output channel, and its class name.
CLASSES = {
    "right_lung": (135, "right lung"),
    "left_lung": (136, "left lung"),
    "heart": (121, "heart"),
    "right_hemidiaphragm": (107, "right hemidiaphragm"),
    "left_hemidiaphragm": (106, "left hemidiaphragm"),
    "cardiomediastinum": (115, "cardiomediastinum"),
    "upper_mediastinum": (116, "upper mediastinum"),
    "trachea": (154, "trachea"),
    "tracheal_bifurcation": (155, "tracheal bifurcation"),
    "ascending_aorta": (128, "ascending aorta"),
    "descending_aorta": (129, "descending aorta"),
    "aortic_arch": (130, "aortic arch"),
    "right_clavicle": (32, "clavicle right"),
    "left_clavicle": (31, "clavicle left"),
    "right_scapula": (35, "scapula right"),
    "left_scapula": (34, "scapula left"),
    **{name: (11 + index, f"vertebrae {name}") for index, name in enumerate(VERTEBRAE)},
    **{
        f"right_posterior_rib_{number}": (83 - 4 * number, f"posterior {ordinal} rib right")
        for number, ordinal in enumerate(
            ["1st", "2nd", "3rd", *(f"{n}th" for n in range(4, 12))], 1
        )
    },
}
MIDLINE_THICKNESS = 9


def our_names(classes: tuple[str, ...]) -> tuple[str, ...]:
    midline = ("spinal_midline",) if set(classes) & set(VERTEBRAE) else ()
    return tuple(name for name in classes if name not in VERTEBRAE) + midline


def with_midline(regions: dict[str, Region]) -> dict[str, Region]:
    """Replaces the vertebrae by a band through their spinous processes."""
    vertebrae = [regions[name].mask for name in VERTEBRAE if name in regions]
    others = {name: region for name, region in regions.items() if name not in VERTEBRAE}
    if not vertebrae:
        return others
    points = [_spinous_process(large_components(mask)) for mask in vertebrae if mask.any()]
    band = np.zeros(vertebrae[0].shape, np.uint8)
    if len(points) >= 3:
        cv2.polylines(band, [np.array(points, np.int32)], False, (1,), MIDLINE_THICKNESS)
    return others | {"spinal_midline": Region(band > 0)}


def _spinous_process(vertebra: Mask) -> tuple[int, int]:
    """The bottom of the hollow in the upper outline; the middle, where that outline is flat."""
    box = bounding_box(vertebra)
    _, tops, _ = row_extents(vertebra[box.slices].T)
    rim = np.maximum(np.minimum.accumulate(tops), np.minimum.accumulate(tops[::-1])[::-1])
    # The dips beside the transverse processes are not the one that is meant.
    central = np.abs(np.linspace(-1, 1, len(tops))) <= 0.4
    depth = np.where(central, tops - rim, 0)
    at = round(np.flatnonzero(depth == depth.max()).mean()) if depth.max() > 1 else len(tops) // 2
    return box.x_min + at, box.y_min + int(tops[at])
