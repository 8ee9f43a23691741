"""How much of each scapula lies over the lung. For a PA film they are rolled out of the way."""

import numpy as np

from pipeline.segmentation.marks import SCAPULA_CORNERS, SIDES
from pipeline.segmentation.sketches import scapula_outline
from pipeline.tasks.anatomy import Anatomy, extreme
from pipeline.tasks.criteria import Observation, Thresholds, Verdict, rounded, spans
from pipeline.tasks.lungs import LUNGS, chest_width, lung_symmetry, place_chest_walls
from pipeline.tasks.outlines import extents, mask_outline, outline_of, place_outline, slices
from pipeline.tasks.task import Reading, Task

OUTLINE_LEVELS = 12


def place_on_masks(anatomy: Anatomy, reading: Reading) -> None:
    for side, inward in zip(SIDES, reversed(SIDES), strict=True):
        scapula, blur = anatomy.mask(f"{side}_scapula"), anatomy.blur(f"{side}_scapula")
        reading.mark(f"medial_border_{side}", *extreme(scapula, inward), blur)
        place_outline(reading, f"{side}_scapula", mask_outline(scapula, OUTLINE_LEVELS), blur)
    _place_the_lungs(anatomy, reading)


def place_on_marks(anatomy: Anatomy, reading: Reading) -> None:
    for side in SIDES:
        corners = np.array([anatomy.point(f"{side}_scapula_{name}") for name in SCAPULA_CORNERS])
        reading.mark(f"medial_border_{side}", *anatomy.point(f"{side}_scapula_medial_border"))
        outline = scapula_outline(corners[:, :2], anatomy.thorax.width)
        place_outline(reading, f"{side}_scapula", outline, corners[:3, 2].mean())
    _place_the_lungs(anatomy, reading)


def _place_the_lungs(anatomy: Anatomy, reading: Reading) -> None:
    for lung in LUNGS:
        place_outline(reading, lung, mask_outline(anatomy.mask(lung), OUTLINE_LEVELS), 0)
    reading.share(anatomy, place_chest_walls)
    reading.record("lung_symmetry", lung_symmetry(anatomy))


def compute(reading: Reading) -> None:
    chest, ratios, spreads, sizes = chest_width(reading), [], [], []
    for side in SIDES:
        scapula, lung = (outline_of(reading, f"{side}_{part}") for part in ("scapula", "lung"))
        rows, height = slices(scapula)
        (right, left), (lung_right, lung_left) = extents(scapula, rows), extents(lung, rows)
        shared = (np.minimum(left, lung_left) - np.maximum(right, lung_right)).clip(0)
        area = reading.record(f"scapula_area_{side}", (left - right).sum() * height / chest**2)
        overlap = reading.record(f"overlap_area_{side}", shared.sum() * height / chest**2)
        ratios.append(reading.record(f"ratio_{side}", overlap / area))
        sizes.append(np.ptp(scapula, axis=0) / chest)
        spreads.append(reading[f"medial_border_{side}"].uncertainty / chest * sizes[-1][1] / area)
    reading.record("mean_overlap", np.mean(ratios))
    reading.spread(float(np.mean(spreads)))
    reading.record("scapula_width", min(width for width, _ in sizes))
    reading.record("scapula_height", min(height for _, height in sizes) * reading.stretch)


class BothScapulaeOverLung:
    keys = ("ap_from",)
    abnormal_label = 1
    decimals = 2

    def cuts(self, thresholds: Thresholds, view: str | None) -> list[float]:
        return [thresholds["ap_from"]]

    def decide(self, seen: Observation, thresholds: Thresholds) -> Verdict:
        ratios, limit = (
            [seen.measurements[f"ratio_{side}"] for side in SIDES],
            thresholds["ap_from"],
        )
        over_lung = {rounded(ratio, self.decimals) >= limit for ratio in ratios}
        if len(over_lung) > 1:
            return Verdict(None, True, "the two sides disagree")
        label = int(over_lung.pop())
        # One side near the threshold is enough to leave the film without a label.
        borderline = any(spans(ratio, seen.uncertainty, limit) for ratio in ratios)
        return Verdict(label, borderline, "AP" if label else "PA")


PROJECTION = Task(
    name="projection",
    index="mean_overlap",
    structures=("right_scapula", "left_scapula", *LUNGS),
    marked=("right_scapula", "left_scapula", *LUNGS),
    checks=("scapula_width", "scapula_height", "lung_symmetry"),
    place_on_masks=place_on_masks,
    place_on_marks=place_on_marks,
    compute=compute,
    criterion=BothScapulaeOverLung(),
)
