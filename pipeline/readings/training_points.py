"""Readers' corrections as the marks that `cxrforge train --points` takes."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable

from pipeline.readings.readers import Readers
from pipeline.tables.published import Tables
from pipeline.tables.schema import Row
from pipeline.tasks.landmark_marks import MARKS_OF_TASKS


def training_points(tables: Tables) -> tuple[str, Counter[str]]:
    """JSON Lines of the corrections that a build uses, and a count of the moves that are no mark.

    Some landmarks come from a mask or from other landmarks, so no network could learn them.
    """
    readers, left_out = Readers(tables.build_folder), Counter[str]()
    films: dict[str, dict[str, object]] = defaultdict(dict)
    images = tables.by_image("images", {each.image_id for each in readers.corrections})
    for image_id, (image,) in sorted(images.items()):
        for task, given in readers.corrected_points(image).items():
            marks = MARKS_OF_TASKS.get(task, {})
            films[image_id] |= dict(_marks(marks, given))
            taught = {name for names in marks.values() for name in names}
            left_out.update(f"{task}: {name}" for name in given["moved"] if name not in taught)
    lines = (
        json.dumps({"image_id": name} | marks) + "\n" for name, marks in films.items() if marks
    )
    return "".join(lines), left_out


def _marks(marks: dict[str, tuple[str, ...]], given: Row) -> Iterable[tuple[str, object]]:
    """A line is given whole if any of its points was moved."""
    for mark, names in marks.items():
        if not set(names).isdisjoint(given["moved"]):
            points = [given["points"][name][:2] for name in names if name not in given["unseen"]]
            if len(names) == 1:
                yield mark, points[0] if points else None
            else:
                yield mark, points if len(points) > 1 else None
