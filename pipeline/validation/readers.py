"""What blind readers found: their marks, put through each task's own code."""

from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path

import pandas as pd

from pipeline.qc.rules import RuleBook
from pipeline.segmentation.marks import SIDES, Mark
from pipeline.segmentation.marks_file import Marked, read_marks_file
from pipeline.tables.schema import Row
from pipeline.tasks import built_in_tasks
from pipeline.tasks.criteria import Observation
from pipeline.tasks.stage import film_anatomy, read_task
from pipeline.validation.results import Results

COLUMNS = ["image_id", "reader", "task", "value", "label", "detail"]


class Readers:
    """Readers do not outline lungs. Where an index needs them, they are the segmenter's."""

    def __init__(self, marks: Path, results: Results, rules: RuleBook) -> None:
        self._results, self._rules = results, rules
        self.readings = [m for m in read_marks_file(marks) if m.image_id in results.mask_rows]

    def findings(self, task: str) -> pd.DataFrame:
        """One row for each film and reader, indexed by film. No label: it could not be told."""
        return self._findings[self._findings["task"] == task].set_index("image_id")

    def all_say(self, is_so: Callable[[Marked], bool]) -> set[str]:
        """The films of which every reader says it."""
        films = {marked.image_id for marked in self.readings}
        return films - {marked.image_id for marked in self.readings if not is_so(marked)}

    @cached_property
    def _findings(self) -> pd.DataFrame:
        rows = [row for marked in self.readings for row in self._read(marked)]
        table = pd.DataFrame(rows)
        return table.reindex(columns=list(dict.fromkeys([*COLUMNS, *table.columns])))

    def _read(self, marked: Marked) -> Iterator[Row]:
        image = self._results.image_rows[marked.image_id]
        marks = {name: Mark.exact(at) for name, at in marked.points.items() if at is not None}
        anatomy = film_anatomy(image, self._results.mask_rows[marked.image_id], marks)
        for name, task in built_in_tasks().items():
            row: Row = {"image_id": marked.image_id, "reader": marked.reader, "task": name}
            if name == "inclusion":
                yield row | _coverage(marked)
                continue
            reading, obstacle = read_task(task, anatomy)
            if marks and obstacle is None:
                values = {key: value for key, (value, _) in reading.measurements.items()}
                seen = Observation(values[task.index], 0, image["view"], values)
                verdict = task.criterion.decide(seen, self._rules.tasks[name].threshold.values)
                row |= values | {"value": seen.value, "label": verdict.label}
                row["detail"] = verdict.detail
            yield row


def _coverage(marked: Marked) -> Row:
    """A reader names what is cut off. With a base hidden, the film cannot be called complete."""
    if marked.cut_off:
        return {"label": 0, "detail": ", ".join(marked.cut_off)}
    angles = (marked.points.get(f"{side}_costophrenic_angle") for side in SIDES)
    return {} if any(angle is None for angle in angles) else {"label": 1}
