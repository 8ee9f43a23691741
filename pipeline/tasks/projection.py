"""How much of each scapula lies over the lung. For a PA film they are rolled out of the way."""

import numpy as np

from pipeline.tasks.anatomy import Anatomy, extreme
from pipeline.tasks.criteria import Observation, Thresholds, Verdict, rounded, spans
from pipeline.tasks.lungs import LUNGS, SIDES, lung_symmetry
from pipeline.tasks.task import Reading, Task


def measure(anatomy: Anatomy, reading: Reading) -> None:
    thorax = reading.width("thoracic_width", anatomy.thorax.width)
    cell_area = 1 / thorax**2
    ratios, spreads, boxes = [], [], []
    for side, inward in zip(SIDES, reversed(SIDES), strict=True):
        scapula, box = anatomy.mask(f"{side}_scapula"), anatomy.box(f"{side}_scapula")
        reading.mark(f"medial_border_{side}", *extreme(scapula, inward))
        area = reading.record(f"scapula_area_{side}", np.count_nonzero(scapula) * cell_area)
        overlap = np.count_nonzero(scapula & anatomy.mask(f"{side}_lung")) * cell_area
        ratios.append(
            reading.record(f"ratio_{side}", reading.record(f"overlap_area_{side}", overlap) / area)
        )
        spreads.append(anatomy.blur(f"{side}_scapula") * box.height * cell_area / area)
        boxes.append(box)
    reading.record("mean_overlap", np.mean(ratios))
    reading.spread(float(np.mean(spreads)))

    reading.record("scapula_width", min(box.width for box in boxes) / thorax)
    reading.record("scapula_height", min(box.height for box in boxes) / thorax)
    reading.record("lung_symmetry", lung_symmetry(anatomy))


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
        return Verdict(label, spans(seen.value, seen.uncertainty, limit), "AP" if label else "PA")


PROJECTION = Task(
    name="projection",
    index="mean_overlap",
    structures=("right_scapula", "left_scapula", *LUNGS),
    marked=("right_scapula", "left_scapula", *LUNGS),
    checks=("scapula_width", "scapula_height", "lung_symmetry"),
    measure=measure,
    criterion=BothScapulaeOverLung(),
)
