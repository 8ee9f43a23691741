"""Whether the spinal midline runs inside the trachea, judged on nine rows."""

from collections import Counter

import numpy as np

from pipeline.tasks.anatomy import Anatomy
from pipeline.tasks.criteria import Observation, Thresholds, Verdict
from pipeline.tasks.lungs import LUNGS
from pipeline.tasks.task import Reading, Task
from pipeline.tasks.trachea import (
    AIRWAY,
    MIDLINE_CHECKS,
    TRACHEA_CHECKS,
    midline_x,
    place_midline,
    place_trachea,
    trachea_width,
)

LEVELS = range(1, 10)


def place(anatomy: Anatomy, reading: Reading) -> None:
    trachea = reading.share(anatomy, place_trachea)
    place_midline(anatomy, reading, trachea.rows[0], trachea.rows[-1])
    places = np.linspace(0, len(trachea.rows) - 1, len(LEVELS)).round().astype(int)
    for level, at in zip(LEVELS, places, strict=True):
        for side, wall in (("right", trachea.right_wall), ("left", trachea.left_wall)):
            name, y = f"{side}_wall_{level}", trachea.rows[at]
            reading.mark(name, wall[at], y, trachea.uncertainty, trachea.visibility)


def compute(reading: Reading) -> None:
    """Offsets are in tracheal widths, positive to the patient's left; 0.5 is a wall's edge."""
    offsets = []
    for level in LEVELS:
        right, left = reading[f"right_wall_{level}"], reading[f"left_wall_{level}"]
        centre = reading.mark(f"point_{level}", (right.x + left.x) / 2, (right.y + left.y) / 2)
        offset = (centre.x - midline_x(reading, centre.y)) / (left.x - right.x)
        offsets.append(reading.record(f"offset_{level}", offset))
    reading.record("offset", float(np.median(offsets)))
    doubt = np.hypot(reading["trachea_xmin"].uncertainty, reading["midline_top"].uncertainty)
    reading.spread(doubt / trachea_width(reading))


def directions(offsets: list[float], limit: float) -> list[str]:
    return [
        "left" if offset > limit else "right" if offset < -limit else "flat" for offset in offsets
    ]


def overall_direction(votes: list[str]) -> str:
    """The commonest. In a tie, flat drops out, and the tied sides are joined from the top down."""
    counts = Counter(votes)
    leaders = [vote for vote, count in counts.items() if count == max(counts.values())]
    return "&".join(leaders if leaders == ["flat"] else [v for v in leaders if v != "flat"])


class MidlineInsideTrachea:
    keys = ("deviated_beyond",)
    abnormal_label = 1

    def decide(self, seen: Observation, thresholds: Thresholds) -> Verdict:
        offsets = [seen.measurements[f"offset_{level}"] for level in LEVELS]
        shifted = [
            overall_direction(
                directions([o + shift for o in offsets], thresholds["deviated_beyond"])
            )
            for shift in (0, -seen.uncertainty, seen.uncertainty)
        ]
        return Verdict(int(shifted[0] != "flat"), len(set(shifted)) > 1, shifted[0])


TRACHEA_DEVIATION = Task(
    name="trachea_deviation",
    index="offset",
    structures=(*AIRWAY, "spinal_midline", *LUNGS),
    marked=("trachea", "spinal_midline"),
    checks=(*TRACHEA_CHECKS, *MIDLINE_CHECKS),
    place_on_masks=place,
    compute=compute,
    highest_threshold=5,
    criterion=MidlineInsideTrachea(),
)
