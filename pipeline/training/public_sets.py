"""The films that the bundled networks learn from: public collections, with the kept marks."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from pipeline.common.resources import DEMO_COHORT, MARKS
from pipeline.imaging.arrays import Mask, large_components
from pipeline.imaging.runs import fork
from pipeline.segmentation.marks import CHEST, SIDES
from pipeline.segmentation.marks_file import read_marks_file
from pipeline.training.films import Film, load_film, read_grey
from pipeline.training.from_masks import add_masks
from pipeline.training.networks import Schedule
from pipeline.training.run import Course
from pipeline.training.splits import Split, image_ids, patients

# Of the samples. The demo's simulated films are among them, or the demo would measure nothing.
SHARES = {"nih": 0.7, "hannover": 0.09, "wingspan": 0.16, "airways": 0.02, "demo": 0.03}
STEPS = {"chest": 1800, "mediastinum": 2900}
LEARNING_RATE = 1.5e-3


def bundled_course(
    data: Path, names: Sequence[str], warm: bool, steps: int | None = None, effort: float = 1
) -> Course:
    """`warm` says that the networks start from layers that have met radiographs."""
    return Course(
        [(share, public_films(data, collection, "train")) for collection, share in SHARES.items()],
        [film for name in ("nih", "wingspan") for film in public_films(data, name, "tune")],
        {
            name: Schedule(steps or math.ceil(effort * STEPS[name]), LEARNING_RATE, warm)
            for name in names
        },
    )


def public_films(data: Path, collection: str, split: Split) -> list[Film]:
    """Where people outlined a structure, that wins over a model's marks."""
    if collection == "demo":
        paths = {path.stem: path for path in sorted(DEMO_COHORT.rglob("*.jpg"))}
        patient_of = dict.fromkeys(paths if split == "train" else (), "simulated")
    else:
        chosen = set(image_ids(data, collection, split))
        patient_of = {n: who for n, who in patients(data, collection).items() if n in chosen}
        paths = {path.stem: path for path in (data / collection / "images").iterdir()}
    files = (MARKS / f"{collection}{suffix}.jsonl" for suffix in ("", "_outlines"))
    readings = [marked for file in files if file.exists() for marked in read_marks_file(file)]
    marked_ids = {marked.image_id for marked in readings}
    films = {
        name: load_film(collection, name, patient, paths[name])
        for name, patient in patient_of.items()
        if name in marked_ids or collection == "wingspan"
    }
    for marked in readings:
        if marked.image_id in films:
            films[marked.image_id].add_reading(marked)
    for name, film in films.items():
        outlined = data / collection / "masks" / name
        if collection == "wingspan":
            add_masks(film, {part: read_grey(outlined / f"{part}.png") > 0 for part in CHEST.masks})
        elif collection == "airways":
            _move_to_the_outlined_carina(film, read_grey(outlined / "airways.png") > 0)
    return list(films.values())


def _move_to_the_outlined_carina(film: Film, airways: Mask) -> None:
    if notch := fork(large_components(airways)):
        film.marks["carina"] = np.array([notch]) / airways.shape[::-1]
        for side in SIDES:
            film.marks.pop(f"{side}_bronchus", None)
