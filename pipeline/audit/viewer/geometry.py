"""What the viewer draws over a film, as JSON. Every coordinate is in the file's pixels."""

import re
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatch

import cv2
import numpy as np

from pipeline.imaging.rle import decode_columns
from pipeline.questions.cxreasonbench.wording import task_wordings
from pipeline.tables.schema import Row
from pipeline.tasks import all_tasks
from pipeline.tasks.landmark_marks import MARKS_OF_TASKS

OUTLINE_TOLERANCE_CELLS = 0.9
# Smaller x is the patient's right.
EDGE_WORDS = {"_xmin": ", right edge", "_xmax": ", left edge"}


def film_geometry(
    image: Row,
    masks: Iterable[Row] = (),
    landmarks: Iterable[Row] = (),
    tasks: Sequence[str] = (),
    boxes: Iterable[Sequence[float]] = (),
) -> Row:
    """The outlines, landmarks and measuring lines of `tasks`, from one film's table rows."""
    structures = {name for task in tasks for name in all_tasks()[task].marked}
    points = {
        f"{row['task']}.{row['name']}": _point(row) for row in landmarks if row["task"] in tasks
    }
    lines = [line for task in tasks for line in _lines(task, points)]
    measured = {name for line in lines if line["kind"] != "trace" for name in line["through"]}
    patterns = [pattern for task in tasks for pattern in task_wordings()[task].guide.points]
    for name, point in points.items():
        if name not in measured and not any(fnmatch(name, pattern) for pattern in patterns):
            point["minor"] = True
    return {
        "size": [image["width"], image["height"]],
        "aspect": image.get("pixel_aspect") or 1,
        "millimetres": image.get("spacing_x_mm"),
        "outlines": {
            row["structure"]: outline(row, image) for row in masks if row["structure"] in structures
        },
        "points": points,
        "lines": lines,
        "boxes": [list(box) for box in boxes],
    }


def outline(mask: Row, image: Row) -> str:
    """A row of `masks` as an SVG path."""
    # Masks are stored by column, and turning the outline is quicker than turning the mask.
    columns = decode_columns(mask).view(np.uint8)
    contours, _ = cv2.findContours(columns, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    scale = np.array([image["width"] / mask["width"], image["height"] / mask["height"]])
    shapes = (
        ((cv2.approxPolyDP(contour, OUTLINE_TOLERANCE_CELLS, True)[..., ::-1] + 0.5) * scale)
        .round()
        .astype(int)
        for contour in contours
    )
    return "".join(f"M{' '.join(map(str, shape.ravel()))}Z" for shape in shapes if len(shape) > 2)


def landmark_label(name: str, task: str = "") -> str:
    """`heart_xmin` reads as "Heart, right edge". With its task, `point_2` reads as "Carina"."""
    for mark, names in MARKS_OF_TASKS.get(task, {}).items():
        if name in names and name.startswith("point_"):
            name = mark if len(names) == 1 else name.replace("point", mark)
    for suffix, words in EDGE_WORDS.items():
        name = name.replace(suffix, words)
    return name.replace("_", " ").capitalize()


def _point(row: Row) -> Row:
    return {"label": landmark_label(row["name"], row["task"]), "x": row["x"], "y": row["y"]}


def _lines(task: str, points: Mapping[str, Row]) -> list[Row]:
    """Those of the task's guide image, and a trace through each run of numbered landmarks."""
    guide = task_wordings()[task].guide
    lines: list[Row] = [
        {"kind": kind, "through": list(ends), "reference": shapes is guide.blue}
        for shapes in (guide.blue, guide.red)
        for kind, pairs in (("line", shapes.lines), ("width", shapes.widths))
        for ends in pairs
        if all(end in points for end in ends)
    ]
    for name in points:
        if first := re.fullmatch(rf"{task}\.(.+)_1", name):
            run = [name]
            while (following := f"{task}.{first[1]}_{len(run) + 1}") in points:
                run.append(following)
            is_outline = any(each.endswith(first[1]) for each in all_tasks()[task].structures)
            lines.append({"kind": "trace", "through": [*run, name] if is_outline else run})
    return lines
