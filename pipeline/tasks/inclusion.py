"""Whether the film holds both apices, both sides and both costophrenic angles."""

import numpy as np

from pipeline.imaging.arrays import Mask, bounding_box
from pipeline.imaging.runs import column_extents
from pipeline.tasks.anatomy import Anatomy, extreme
from pipeline.tasks.criteria import Observation, Thresholds, Verdict, spans
from pipeline.tasks.lungs import LUNGS, SIDES, lung_symmetry, margin
from pipeline.tasks.task import Reading, Task

PARTS = {"apex": "apex", "side": "side", "bottom": "costophrenic angle"}
REGIONS = {
    f"{part}_{side}_lung": f"{side} {name}" for side in SIDES for part, name in PARTS.items()
}
TOUCHING_CELLS = 2


def measure(anatomy: Anatomy, reading: Reading) -> None:
    field, margins = anatomy.mask("exposed_field"), []
    for side in SIDES:
        lung, box = anatomy.mask(f"{side}_lung"), anatomy.box(f"{side}_lung")
        on_right = np.arange(anatomy.width) < (box.x_min + box.x_max) / 2
        outer_half = lung & (on_right if side == "right" else ~on_right)
        for part, mask, towards in (
            ("apex", lung, "top"),
            ("side", lung, side),
            ("bottom", outer_half, "bottom"),
        ):
            region = f"{part}_{side}_lung"
            point = reading.mark(region, *extreme(mask, towards))
            margins.append(reading.record(f"ratio_{region}", margin(anatomy, point, towards)))
            reading.record(
                f"contact_{region}", _contact(mask, field, towards) / anatomy.thorax.width
            )
    reading.record("smallest_margin", min(margins))
    if not any(reading.measurements[f"contact_{region}"].value for region in REGIONS):
        marks = reading.landmarks
        offsets = [abs(marks[f"bottom_{s}_lung"].x - marks[f"side_{s}_lung"].x) for s in SIDES]
        reading.record("angle_offset", max(offsets) / anatomy.thorax.width)
    reading.spread(max(map(anatomy.blur, LUNGS)) / anatomy.box("exposed_field").height)

    right, left = (anatomy.box(lung) for lung in LUNGS)
    reading.record("lung_symmetry", lung_symmetry(anatomy))
    reading.record("apex_step", abs(right.y_min - left.y_min) / anatomy.thorax.width)
    reading.record("base_step", abs(right.y_max - left.y_max) / anatomy.thorax.width)
    reading.record("lung_aspect", anatomy.thorax.height / anatomy.thorax.width)
    reading.record("dome_aspect", _height_above_dome(anatomy.mask(LUNGS[0])) / anatomy.thorax.width)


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
        cut_off, borderline = [], False
        for region, name in REGIONS.items():
            clearance, needed = (
                seen.measurements[f"ratio_{region}"],
                thresholds[region.split("_")[0]],
            )
            if clearance < needed:
                cut_off.append(name)
                borderline |= seen.measurements[f"contact_{region}"] < thresholds["clear_cut"]
            else:
                borderline |= spans(clearance, seen.uncertainty, needed)
        return Verdict(int(not cut_off), borderline, ", ".join(cut_off) or None)


INCLUSION = Task(
    name="inclusion",
    index="smallest_margin",
    structures=LUNGS,
    marked=LUNGS,
    checks=("lung_symmetry", "apex_step", "base_step", "lung_aspect", "angle_offset"),
    measure=measure,
    criterion=AllRegionsIncluded(),
)
