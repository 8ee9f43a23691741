"""Whether the film holds both apices, both sides and both costophrenic angles."""

import math

import numpy as np

from pipeline.imaging.arrays import Mask, bounding_box
from pipeline.imaging.runs import between_rows, column_extents
from pipeline.segmentation.marks import SIDES
from pipeline.tasks.anatomy import Anatomy, extreme
from pipeline.tasks.criteria import Observation, Thresholds, Verdict, spans
from pipeline.tasks.lungs import (
    LUNGS,
    cell_edge,
    field_ends,
    lung_symmetry,
    margin,
    margin_between,
)
from pipeline.tasks.task import Reading, Task

PARTS = {"apex": "apex", "side": "side", "bottom": "costophrenic angle"}
REGIONS = {
    f"{part}_{side}_lung": f"{side} {name}" for side in SIDES for part, name in PARTS.items()
}
TOUCHING_CELLS = 2
# The lowest share of a lung's height. An edge that cuts only there cuts the angle, not the side.
ANGLE_HEIGHT = 0.15


def place(anatomy: Anatomy, reading: Reading) -> None:
    """Each region's outermost point, and the field's two edges in line with it."""
    field, thorax, touching = anatomy.mask("exposed_field"), anatomy.thorax.width, set()
    for side in SIDES:
        for part, (mask, towards) in _regions(anatomy, side).items():
            region, point = f"{part}_{side}_lung", extreme(mask, towards)
            reading.mark(region, *cell_edge(point, towards), anatomy.blur(f"{side}_lung"))
            near, far = field_ends(anatomy, point, towards)
            reading.mark(f"edge_{part}_{side}", *near)
            reading.mark(f"far_edge_{part}_{side}", *far)
            if reading.record(f"contact_{region}", _contact(mask, field, towards) / thorax):
                touching.add((part, side))
    if not touching:
        offsets = [abs(reading[f"bottom_{s}_lung"].x - reading[f"side_{s}_lung"].x) for s in SIDES]
        reading.record("angle_offset", max(offsets) / thorax)
    if anatomy.marks:
        _check_the_angles(anatomy, reading, [s for s in SIDES if ("bottom", s) not in touching])

    right, left = (anatomy.box(lung) for lung in LUNGS)
    # A lung that runs off the film has an odd shape for that very reason.
    if not touching:
        reading.record("lung_aspect", anatomy.thorax.height / thorax)
    if not any(part == "side" for part, _ in touching):
        reading.record("lung_symmetry", lung_symmetry(anatomy))
        reading.record("base_step", abs(right.y_max - left.y_max) / thorax)
    reading.record("apex_step", abs(right.y_min - left.y_min) / thorax)
    reading.record("dome_aspect", _height_above_dome(anatomy.mask(LUNGS[0])) / thorax)


def _regions(anatomy: Anatomy, side: str) -> dict[str, tuple[Mask, str]]:
    """Each part of one lung, with the direction in which it is nearest to being cut off."""
    lung, box = anatomy.mask(f"{side}_lung"), anatomy.box(f"{side}_lung")
    on_right = np.arange(anatomy.width) < (box.x_min + box.x_max) / 2
    outer_half = lung & (on_right if side == "right" else ~on_right)
    angle_top = bounding_box(outer_half).y_max - ANGLE_HEIGHT * box.height
    angle = min(
        ((outer_half, "bottom"), (between_rows(outer_half, angle_top), side)),
        key=lambda way: margin(anatomy, extreme(*way), way[1]),
    )
    wall = between_rows(lung, stop=angle_top)
    return {"apex": (lung, "top"), "side": (wall, side), "bottom": angle}


def _check_the_angles(anatomy: Anatomy, reading: Reading, sides: list[str]) -> None:
    """An angle inside the field counts as included only if it can be seen there."""
    marks = [anatomy.marks.get(f"{side}_costophrenic_angle") for side in sides]
    seen = min((mark.visibility if mark else 0 for mark in marks), default=1)
    reading.record("angle_visibility", seen, "probability")


def compute(reading: Reading) -> None:
    margins, spreads = [], []
    for region in REGIONS:
        name = region.removesuffix("_lung")
        point, near, far = reading[region], reading[f"edge_{name}"], reading[f"far_edge_{name}"]
        margins.append(reading.record(f"ratio_{region}", margin_between(point, near, far)))
        spreads.append(point.uncertainty / math.dist(near[:2], far[:2]))
    reading.record("smallest_margin", min(margins))
    reading.spread(spreads[margins.index(min(margins))])


def _height_above_dome(lung: Mask) -> float:
    """Midway across the lung. The dome moves with the breath more than the angles do."""
    _, tops, bottoms = column_extents(lung)
    third = len(bottoms) // 3
    return float(bottoms[third : len(bottoms) - third].mean() - tops.min() + 1)


def _contact(lung: Mask, field: Mask, towards: str) -> int:
    """The number of rows or columns on which the lung reaches the field's edge."""
    box, reach = bounding_box(lung), TOUCHING_CELLS
    if towards in ("top", "bottom"):
        lung, field = (mask[:, box.x_min : box.x_max] for mask in (lung, field))
    else:
        lung, field = (mask[box.y_min : box.y_max].T for mask in (lung, field))
    start = box.y_min if towards == "top" else box.x_min
    if towards in ("bottom", "left"):
        start = len(lung) - (box.y_max if towards == "bottom" else box.x_max)
        lung, field = lung[::-1], field[::-1]
    # Usually the field runs on past the lung everywhere, which one line of it shows.
    if start > reach and field[start - reach - 1].all():
        return 0
    gaps = lung.argmax(axis=0) - (field | lung).argmax(axis=0)
    return int(((gaps <= reach) & lung.any(axis=0)).sum())


class AllRegionsIncluded:
    keys = (*PARTS, "clear_cut")
    abnormal_label = 0

    def decide(self, seen: Observation, thresholds: Thresholds) -> Verdict:
        cut_off, clearly_cut, near_the_edge = [], False, False
        for region, name in REGIONS.items():
            clearance, needed = (
                seen.measurements[f"ratio_{region}"],
                thresholds[region.split("_")[0]],
            )
            if clearance < needed:
                cut_off.append(name)
                clearly_cut |= seen.measurements[f"contact_{region}"] >= thresholds["clear_cut"]
            else:
                near_the_edge |= spans(clearance, seen.uncertainty, needed)
        borderline = near_the_edge or (bool(cut_off) and not clearly_cut)
        return Verdict(int(not cut_off), borderline, ", ".join(cut_off) or None)


INCLUSION = Task(
    name="inclusion",
    index="smallest_margin",
    structures=LUNGS,
    marked=LUNGS,
    checks=(
        "lung_symmetry",
        "apex_step",
        "base_step",
        "lung_aspect",
        "angle_offset",
        "angle_visibility",
    ),
    place_on_masks=place,
    compute=compute,
    criterion=AllRegionsIncluded(),
)
