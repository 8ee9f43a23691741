"""The `landmarks` and `measurements` stage: geometry, with no limit or threshold."""

import contextlib
import math
import traceback
from collections.abc import Callable, Iterable, Mapping

import numpy as np
import pyarrow as pa

from pipeline.common.errors import TASK_FAILED
from pipeline.common.fingerprint import code_digest, digest
from pipeline.imaging.arrays import Mask
from pipeline.segmentation.marks import Mark, marks_from_rows
from pipeline.segmentation.structures import available_structures
from pipeline.tables.schema import IMAGE_ID, TASK, TEXT, Row
from pipeline.tasks import all_tasks
from pipeline.tasks.anatomy import Anatomy, Unmeasurable
from pipeline.tasks.own import own_tasks_digest
from pipeline.tasks.task import Landmark, Reading, Task
from pipeline.tasks.whole_image import measure_whole_image

NO_WIDTH = "a structure has no width"
# The obstacle of a task that raised an exception. That is an error, and no QC rejection.
FAILED = "its code failed"
# The measurement that counts the landmarks which a reader moved.
CORRECTED = "corrected_landmarks"
# Why a task could not be measured on a film.
OBSTACLES = pa.schema([IMAGE_ID, TASK, ("reason", TEXT)])


def geometry_fingerprint() -> str:
    shared = ("segmentation/marks.py", "segmentation/sketches.py")
    return digest(code_digest("tasks/*.py", "imaging/*.py", *shared), own_tasks_digest("*.py"))


def unavailable_tasks(drawn: Iterable[str], kind: str) -> dict[str, str]:
    """The tasks that a segmenter which draws these structures cannot serve, each with why."""
    available = available_structures(drawn)
    return {
        name: f"the {kind} segmenter has no {_listed(missing)}"
        for name, task in all_tasks().items()
        if (missing := [needed for needed in task.structures if needed not in available])
    }


def _listed(names: list[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")


def pixel_stretch(file: Row) -> float:
    """A pixel's height over its width in the patient, as far as the file or its source says."""
    return float(file.get("pixel_aspect") or squash(file))


def squash(file: Row) -> float:
    """That ratio in a copy that the source resized. Unlike oblong pixels, it is not undone."""
    if not (file.get("original_width") and file.get("original_height")):
        return 1
    return float(file["original_height"] / file["height"] * file["width"] / file["original_width"])


def film_anatomy(
    file: Row, masks: list[Row], marks: Mapping[str, Mark], decoded: dict[str, Mask] | None = None
) -> Anatomy:
    """`file` is the image's row. `marks` are in its pixels, whoever placed them."""
    cell = file["width"] / masks[0]["width"], file["height"] / masks[0]["height"]
    to_cells = 1 / cell[0], 1 / cell[1]
    in_cells = {name: mark.moved(to_cells, (-0.5, -0.5)) for name, mark in marks.items()}
    return Anatomy(masks, decoded, in_cells, cell, pixel_stretch(file))


def place_task(task: Task, anatomy: Anatomy) -> tuple[Reading, str | None]:
    """Its landmarks in the file's pixels, and why they are incomplete if they are."""
    reading = Reading(stretch=anatomy.stretch)
    place = task.place_on_marks if anatomy.marks and task.place_on_marks else task.place_on_masks
    obstacle = _attempt(reading, lambda: place(anatomy, reading))
    reading.landmarks = {
        name: _in_the_file(landmark, anatomy)
        for name, landmark in reading.landmarks.items()
        if math.isfinite(sum(landmark[:3]))
    }
    return reading, obstacle


def read_task(
    task: Task, anatomy: Anatomy, correction: Row | None = None
) -> tuple[Reading, str | None]:
    """The reading, and why it is incomplete if it is. A reader's `correction` wins."""
    reading, obstacle = place_task(task, anatomy)
    if correction:
        reading.placed = reading.landmarks
        reading.landmarks = {name: Landmark(*point) for name, point in correction["points"].items()}
        reading.record(CORRECTED, len(correction["moved"]), "count")
        if unseen := ", ".join(correction["unseen"]):
            obstacle = f"a reader cannot see {unseen.replace('_', ' ')}"
    obstacle = obstacle or compute_task(task, reading)
    if (confidence := anatomy.confidence(*task.judged_on or task.structures)) is not None:
        reading.record("confidence", confidence)
    return reading, obstacle


def compute_task(task: Task, reading: Reading) -> str | None:
    """Adds the index to a reading that has its landmarks. Returns what stood in the way."""
    seen = [each.visibility for each in reading.landmarks.values() if each.visibility is not None]
    if seen:
        reading.record("visibility", min(seen), "probability")
    obstacle = _attempt(reading, lambda: task.compute(reading))
    if not obstacle and task.index not in reading.measurements:
        raise ValueError(f"compute did not record the task's index, '{task.index}'")
    return obstacle


def measure_image(
    file: Row,
    masks: list[Row],
    tasks: Iterable[Task],
    decoded: dict[str, Mask] | None = None,
    marks: Iterable[Row] = (),
    corrections: Mapping[str, Row] | None = None,
) -> dict[str, list[Row]]:
    """`file` is the image's row, which gives its size and spacing. `corrections` are by task."""
    corrections = corrections or {}
    rows: dict[str, list[Row]] = {
        "landmarks": [],
        "measurements": [],
        "obstacles": [],
        "errors": [],
    }
    if not masks:
        return rows
    anatomy, whole = film_anatomy(file, masks, marks_from_rows(marks), decoded), Reading()
    readings: dict[str | None, tuple[Reading, str | None]] = {
        None: (whole, _attempt(whole, lambda: measure_whole_image(anatomy, whole)))
    }
    for task in tasks:
        try:
            readings[task.name] = read_task(task, anatomy, corrections.get(task.name))
        # A fault in one task's code must not cost the film its other findings.
        except Exception:
            readings[task.name] = Reading(), FAILED
            message = f"{task.name} failed, which is a bug in its code:\n{traceback.format_exc()}"
            row: Row = {"image_id": file["image_id"], "code": TASK_FAILED, "message": message}
            rows["errors"].append(row)
    for task_name, (reading, obstacle) in readings.items():
        owner = {"image_id": file["image_id"], "task": task_name}
        if obstacle:
            rows["obstacles"].append(owner | {"reason": obstacle})
        moved = corrections.get(task_name or "", {}).get("moved", ())
        for name, landmark in reading.landmarks.items():
            row = owner | {"name": name} | _rounded(landmark)._asdict()
            if name in moved:
                row["basis"] = "reader"
            if placed := reading.placed.get(name):
                row |= {"segmenter_x": placed.x, "segmenter_y": placed.y}
            rows["landmarks"].append(row)
        for name, (value, unit) in reading.measurements.items():
            row = owner | {"name": name, "value": round(value, 5), "unit": unit}
            if unit == "px":
                row["value"] = round(value, 2)
                if file.get("spacing_x_mm"):
                    row["millimetres"] = round(row["value"] * file["spacing_x_mm"], 2)
            rows["measurements"].append(row)
    return rows


def _in_the_file(landmark: Landmark, anatomy: Anatomy) -> Landmark:
    """Rounded as it is stored, so that the table's landmarks give the table's index."""
    # A cell's centre lies half a cell from its corner.
    x = min(max(landmark.x + 0.5, 0), anatomy.width) * anatomy.cell[0]
    y = min(max(landmark.y + 0.5, 0), anatomy.height) * anatomy.cell[1]
    return _rounded(Landmark(x, y, landmark.uncertainty * anatomy.cell[0], landmark.visibility))


def _rounded(landmark: Landmark) -> Landmark:
    x, y, uncertainty = (round(value, 2) for value in landmark[:3])
    return Landmark(x, y, uncertainty, landmark.visibility)


def _attempt(reading: Reading, step: Callable[[], None]) -> str | None:
    try:
        with contextlib.suppress(ZeroDivisionError), np.errstate(divide="ignore", invalid="ignore"):
            step()
            numbers = [value for value, _ in reading.measurements.values()]
            numbers += [sum(landmark[:3]) for landmark in reading.landmarks.values()]
            if all(map(math.isfinite, numbers)):
                return None
    except Unmeasurable as obstacle:
        return str(obstacle)
    reading.measurements.clear()
    return NO_WIDTH
