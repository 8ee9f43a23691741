"""Geometry of the lungs that several tasks share."""

import numpy as np

from pipeline.imaging.arrays import Mask
from pipeline.segmentation.marks import SIDES
from pipeline.tasks.anatomy import Anatomy, Point, Unmeasurable, extreme
from pipeline.tasks.task import Landmark, Reading

LUNGS = ("right_lung", "left_lung")
THORAX_CHECKS = ("side_margin", "lung_symmetry")


def field_ends(anatomy: Anatomy, point: Point, towards: str) -> tuple[Point, Point]:
    """The exposed field's edge from a point in that direction, and its edge in the other."""
    field = anatomy.mask("exposed_field")
    vertical = towards in ("top", "bottom")
    line: Mask = field[:, int(point.x)] if vertical else field[int(point.y)]
    exposed = np.flatnonzero(line)
    if not exposed.size:
        raise Unmeasurable("a structure lies outside the exposed field")
    first, last = exposed[0] - 0.5, exposed[-1] + 0.5
    ends = (first, last) if towards in ("top", "right") else (last, first)
    near, far = (Point(point.x, end) if vertical else Point(end, point.y) for end in ends)
    return near, far


def cell_edge(point: Point, towards: str) -> Point:
    """From a cell's centre to its edge in that direction."""
    across, down = {"right": (-1, 0), "left": (1, 0), "top": (0, -1), "bottom": (0, 1)}[towards]
    return Point(point.x + across / 2, point.y + down / 2)


def margin_between(point: Point | Landmark, near: Point | Landmark, far: Point | Landmark) -> float:
    """How far a point lies from one edge of the field, as a share of the way to the other."""
    across, down = far.x - near.x, far.y - near.y
    along = (point.x - near.x) * across + (point.y - near.y) * down
    return max(0, along / (across**2 + down**2))


def margin(anatomy: Anatomy, point: Point, towards: str) -> float:
    return margin_between(cell_edge(point, towards), *field_ends(anatomy, point, towards))


def lung_symmetry(anatomy: Anatomy) -> float:
    narrower, wider = sorted(anatomy.box(lung).width for lung in LUNGS)
    return narrower / wider


def check_thorax(anatomy: Anatomy, reading: Reading) -> None:
    """A width across the chest needs both chest walls, and two lungs that reach them."""
    margins = [margin(anatomy, extreme(anatomy.mask(f"{side}_lung"), side), side) for side in SIDES]
    reading.record("side_margin", min(margins))
    reading.record("lung_symmetry", lung_symmetry(anatomy))


def place_chest_walls(anatomy: Anatomy, reading: Reading) -> None:
    """The outer edges of the two lungs, for an index that takes the chest's width as its unit."""
    for name, side in (("lung_xmin", "right"), ("lung_xmax", "left")):
        reading.mark(name, *cell_edge(extreme(anatomy.mask(f"{side}_lung"), side), side))


def chest_width(reading: Reading) -> float:
    return reading.width("thoracic_width", reading["lung_xmin"], reading["lung_xmax"])
