"""Geometry of the lungs that several tasks share."""

import numpy as np

from pipeline.imaging.arrays import Mask
from pipeline.tasks.anatomy import Anatomy, Point, extreme
from pipeline.tasks.task import Reading

SIDES = ("right", "left")
LUNGS = ("right_lung", "left_lung")
THORAX_CHECKS = ("side_margin", "lung_symmetry")


def margin(anatomy: Anatomy, point: Point, towards: str) -> float:
    """From a point to the edge of the exposed field, as a share of the field along that line."""
    field = anatomy.mask("exposed_field")
    vertical = towards in ("top", "bottom")
    line: Mask = field[:, int(point.x)] if vertical else field[int(point.y)]
    exposed, at = np.flatnonzero(line), point.y if vertical else point.x
    if not exposed.size:
        return 0.0
    distance = at - exposed[0] if towards in ("top", "right") else exposed[-1] - at
    return float(max(0, distance) / exposed.size)


def lung_symmetry(anatomy: Anatomy) -> float:
    narrower, wider = sorted(anatomy.box(lung).width for lung in LUNGS)
    return narrower / wider


def check_thorax(anatomy: Anatomy, reading: Reading) -> None:
    """A width across the chest needs both chest walls, and two lungs that reach them."""
    margins = [margin(anatomy, extreme(anatomy.mask(f"{side}_lung"), side), side) for side in SIDES]
    reading.record("side_margin", min(margins))
    reading.record("lung_symmetry", lung_symmetry(anatomy))
