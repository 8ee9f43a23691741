"""Files of marks, as readers and users write them: JSON Lines, or a CSV of points."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.common.errors import CxrforgeError
from pipeline.common.text_files import read_text
from pipeline.common.toml_files import suggestion
from pipeline.imaging.arrays import Array
from pipeline.segmentation.marks import CHEST, MARK_NAMES, MEDIASTINUM
from pipeline.sources.csv_table import column_name, read_rows

# A polygon under a mask's name outlines that structure.
NAMES = (*MARK_NAMES, *CHEST.masks)
NOTES = ("reader", "cut_off", "impression")


@dataclass
class Marked:
    """One reading of one film. None is a mark that cannot be seen; an absent one was not tried."""

    file: Path
    image_id: str
    points: dict[str, Array | None] = field(default_factory=dict)
    reader: str = ""
    # The lung regions that run off the film, and the tasks that look abnormal at a glance.
    cut_off: tuple[str, ...] = ()
    impression: tuple[str, ...] = ()


def read_marks_file(path: Path) -> list[Marked]:
    readings = list(_json_lines(path) if read_text(path).lstrip()[:1] == "{" else _table(path))
    if not readings:
        raise CxrforgeError(f"{path} holds no marks. docs/training.md shows the format.")
    return readings


def _json_lines(path: Path) -> Iterator[Marked]:
    for number, line in enumerate(read_text(path).split("\n"), start=1):
        if not line.strip():
            continue
        place = f"{path}, line {number}"
        try:
            values = dict(json.loads(line))
            marked = Marked(path, str(values.pop("image_id")))
            reader, cut_off, impression = (values.pop(name, "") for name in NOTES)
            marked.reader = str(reader)
            marked.cut_off, marked.impression = tuple(cut_off), tuple(impression)
        except (ValueError, TypeError, KeyError):
            raise CxrforgeError(
                f"{place} is not a JSON object with an image_id. Write one film on each line."
            ) from None
        marked.points = {name: _points(name, value, place) for name, value in values.items()}
        yield marked


def _table(path: Path) -> Iterator[Marked]:
    """One row for each point. The rows of a line or an outline repeat its name."""
    films: dict[tuple[str, str], dict[str, list[Any]]] = defaultdict(lambda: defaultdict(list))
    for row in read_rows(path, "image_id", "name", "x", "y"):
        point = [row.number("x"), row.number("y")]
        if point.count(None) == 1:
            raise row.fault("x or y is missing. Give both, or neither if it cannot be seen.")
        points = films[row["image_id"], row["reader"]][_without_number(column_name(row["name"]))]
        points += [] if None in point else [point]
    for (image_id, reader), marks in films.items():
        place = f"{path}, image {image_id}"
        found = {name: _points(name, points or None, place) for name, points in marks.items()}
        yield Marked(path, image_id, found, reader)


def _without_number(name: str) -> str:
    """The `landmarks` table numbers a line's points."""
    line, _, number = name.rpartition("_")
    return line if line in MEDIASTINUM.lines and number.isdigit() else name


def _points(name: str, value: Any, place: str) -> Array | None:
    if name not in NAMES:
        raise CxrforgeError(f"{place}: '{name}' is no mark. {suggestion(name, NAMES)}")
    if value is None:
        return None
    fewest = 3 if name in CHEST.masks else 2 if name in MEDIASTINUM.lines else 1
    try:
        points = np.array(value, float, ndmin=2)
    except (ValueError, TypeError):
        points = np.empty((0, 0))
    if name in MEDIASTINUM.lines and points.shape[1:] == (2,):
        points = points[np.unique(points[:, 1], return_index=True)[1]]
    right_count = len(points) == 1 if fewest == 1 else len(points) >= fewest
    if not (points.shape[1:] == (2,) and right_count and np.isfinite(points).all()):
        wanted = "one [x, y]" if fewest == 1 else f"{fewest} or more [x, y] at different heights"
        raise CxrforgeError(f"{place}: {name} needs {wanted}, or null if it cannot be seen.")
    return points
