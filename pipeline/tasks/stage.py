"""The `landmarks` and `measurements` stage: geometry on the masks, with no limit or threshold."""

import contextlib
import math
from collections.abc import Callable, Iterable

import numpy as np

from pipeline.fingerprint import code_digest
from pipeline.imaging.arrays import Mask
from pipeline.tables.schema import Row
from pipeline.tasks.anatomy import Anatomy, Unmeasurable
from pipeline.tasks.task import Reading, Task
from pipeline.tasks.whole_image import measure_whole_image


def geometry_fingerprint() -> str:
    return code_digest("tasks/*.py", "imaging/*.py")


def read_task(task: Task, anatomy: Anatomy) -> tuple[Reading, str | None]:
    """The reading, and why it is incomplete if it is."""
    reading, obstacle = _attempt(task.measure, anatomy)
    if (confidence := anatomy.confidence(*task.judged_on or task.structures)) is not None:
        reading.record("confidence", confidence)
    return reading, obstacle


def measure_image(
    file: Row, masks: list[Row], tasks: Iterable[Task], decoded: dict[str, Mask] | None = None
) -> dict[str, list[Row]]:
    """`file` is the image's row, which gives its size and spacing."""
    rows: dict[str, list[Row]] = {"landmarks": [], "measurements": [], "obstacles": []}
    if not masks:
        return rows
    anatomy = Anatomy(masks, decoded)
    scale_x, scale_y = file["width"] / anatomy.width, file["height"] / anatomy.height
    readings: dict[str | None, tuple[Reading, str | None]] = {
        None: _attempt(measure_whole_image, anatomy)
    }
    readings |= {task.name: read_task(task, anatomy) for task in tasks}
    for task_name, (reading, obstacle) in readings.items():
        owner = {"image_id": file["image_id"], "task": task_name}
        if obstacle:
            rows["obstacles"].append(owner | {"reason": obstacle})
        for name, point in reading.landmarks.items():
            # A cell's centre lies half a cell from its corner.
            x = min(max(point.x + 0.5, 0.5), anatomy.width - 0.5) * scale_x
            y = min(max(point.y + 0.5, 0.5), anatomy.height - 0.5) * scale_y
            rows["landmarks"].append(owner | {"name": name, "x": round(x, 2), "y": round(y, 2)})
        for name, (value, unit) in reading.measurements.items():
            row: Row = owner | {"name": name, "value": round(value, 5), "unit": unit}
            if unit == "px":
                row["value"] = round(value * scale_x, 2)
                if file.get("spacing_x_mm"):
                    row["millimetres"] = round(row["value"] * file["spacing_x_mm"], 2)
            rows["measurements"].append(row)
    return rows


def _attempt(
    measure: Callable[[Anatomy, Reading], None], anatomy: Anatomy
) -> tuple[Reading, str | None]:
    reading = Reading()
    try:
        with contextlib.suppress(ZeroDivisionError), np.errstate(divide="ignore", invalid="ignore"):
            measure(anatomy, reading)
            if all(math.isfinite(value) for value, _ in reading.measurements.values()):
                return reading, None
    except Unmeasurable as obstacle:
        return reading, str(obstacle)
    return Reading(reading.landmarks), "a structure has no width"
