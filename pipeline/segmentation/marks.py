"""Marks: the points and lines that a reader or a landmark network puts on a film.

Tasks pick their landmarks from marks, or from masks. docs/training.md defines each mark.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from pipeline.imaging.arrays import Array
from pipeline.tables.schema import Row

SIDES = ("right", "left")
RIB_NUMBERS = range(4, 12)
SCAPULA_CORNERS = ("superior_angle", "medial_border", "inferior_angle", "glenoid")
# A network's mark counts as seen from this probability up.
SEEN_FROM = 0.5
# The direction in which a point's place matters. A border's outermost point slides up and down.
Axis = Literal["x", "y", "xy"]


@dataclass(frozen=True)
class Layout:
    """What one network draws. A line runs down the film, with one x on each row."""

    masks: tuple[str, ...]
    points: Mapping[str, Axis]
    lines: tuple[str, ...]
    input_width: int
    input_height: int

    @property
    def marks(self) -> tuple[str, ...]:
        return (*self.points, *self.lines)

    @property
    def channels(self) -> int:
        """One for each mask, then one for each mark's place, then one for whether it is seen."""
        return len(self.masks) + 2 * len(self.marks)


CHEST = Layout(
    masks=("right_lung", "left_lung", "heart"),
    points={
        **{f"{side}_{part}": "x" for part in ("heart_border", "chest_wall") for side in SIDES},
        **{f"{side}_costophrenic_angle": "xy" for side in SIDES},
        "right_dome": "y",
        **{f"right_rib_{number}": "y" for number in RIB_NUMBERS},
        **{
            f"{side}_scapula_{corner}": "x" if corner == "medial_border" else "xy"
            for side in SIDES
            for corner in SCAPULA_CORNERS
        },
    },
    lines=(),
    input_width=320,
    input_height=320,
)
MEDIASTINUM = Layout(
    masks=(),
    points={
        **{f"{side}_clavicle_end": "x" for side in SIDES},
        "carina": "xy",
        **{f"{side}_bronchus": "xy" for side in SIDES},
        "aortic_knob": "x",
        **{f"mediastinum_{side}_edge": "x" for side in SIDES},
    },
    lines=(
        "spinous_processes",
        "trachea_right_wall",
        "trachea_left_wall",
        "vertebral_bodies",
        "descending_aorta_edge",
        "ascending_aorta_edge",
    ),
    input_width=224,
    input_height=320,
)
LAYOUTS = {"chest": CHEST, "mediastinum": MEDIASTINUM}
MARK_NAMES = (*CHEST.marks, *MEDIASTINUM.marks)


@dataclass(frozen=True)
class Mark:
    """One (x, y) for a point; several, from the top down, for a line."""

    points: Array
    # The standard deviation of each point's place, in the same unit. A reader gives none.
    uncertainty: Array
    # The probability that a reader can see it.
    visibility: float = 1

    @classmethod
    def exact(cls, points: Array) -> "Mark":
        return cls(points, np.zeros(len(points)))

    @property
    def is_seen(self) -> bool:
        return self.visibility >= SEEN_FROM

    def x_at(self, y: float | Array) -> Array:
        """Along a line. Beyond an end, that end's x."""
        return np.asarray(np.interp(y, self.points[:, 1], self.points[:, 0]))

    def moved(self, scale: tuple[float, float], shift: tuple[float, float] = (0, 0)) -> "Mark":
        """In another frame: scaled first, then shifted."""
        return Mark(self.points * scale + shift, self.uncertainty * scale[0], self.visibility)


def mark_rows(image_id: str, marks: Mapping[str, Mark]) -> list[Row]:
    """Rows of `landmarks` with no task. A line's points are numbered from 1."""
    return [
        {
            "image_id": image_id,
            "task": None,
            "name": f"{name}_{number}" if name in MEDIASTINUM.lines else name,
            "x": round(x, 2),
            "y": round(y, 2),
            "uncertainty": round(uncertainty, 2),
            "visibility": round(mark.visibility, 3),
        }
        for name, mark in marks.items()
        for number, ((x, y), uncertainty) in enumerate(
            zip(mark.points.tolist(), mark.uncertainty.tolist(), strict=True), start=1
        )
    ]


def marks_from_rows(rows: Iterable[Row]) -> dict[str, Mark]:
    """The inverse of `mark_rows`. Tasks' own landmarks are passed over."""
    by_name = defaultdict(list)
    for row in rows:
        if row["task"] is None:
            name = row["name"]
            by_name[name if name in MARK_NAMES else name.rpartition("_")[0]].append(row)
    marks = {}
    for name, own in by_name.items():
        own.sort(key=lambda row: row["y"])
        values = np.array([[row["x"], row["y"], row["uncertainty"]] for row in own])
        marks[name] = Mark(values[:, :2], values[:, 2], own[0]["visibility"])
    return marks
