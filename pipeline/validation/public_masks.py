"""Evidence from masks that people drew: Wingspan and the airways set."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from pipeline.imaging.arrays import Mask, bounding_box
from pipeline.sources.csv_table import read_rows
from pipeline.tasks.carina_angle import CARINA_ANGLE
from pipeline.tasks.lungs import LUNGS
from pipeline.tasks.stage import read_task
from pipeline.training.films import read_grey
from pipeline.validation.check import Check, dice, mean, median
from pipeline.validation.readers import Readers
from pipeline.validation.results import Results, anatomy_of


def wingspan_checks(folder: Path, results: Results) -> Iterator[Check]:
    task = "cardiomegaly"
    films = results.findings(task, passed_only=False)
    passed = films[films["qc_passed"]]
    for name, parts, target in (("lungs", LUNGS, 0.96), ("heart", ("heart",), 0.93)):
        scores = [
            dice(results.mask(film, *parts), _truth(folder, film, *parts)) for film in passed.index
        ]
        yield Check(task, f"Dice of the {name}, Wingspan", *mean(scores), at_least=target)
    ratios = _true_ratios(folder)
    error = (passed["value"] - passed.index.map(ratios).astype(float)).abs().dropna()
    yield Check(task, "CTR mean absolute error, Wingspan", *mean(error), at_most=0.012)
    covered = error <= passed["uncertainty"][error.index]
    yield Check(task, "True CTR within the uncertainty, Wingspan", *mean(covered), at_least=0.9)
    yield Check(task, "Mean uncertainty, Wingspan", *mean(passed["uncertainty"]), at_most=0.03)
    yield Check(task, "Share passing QC, Wingspan", *mean(films["qc_passed"]), at_least=0.75)
    failed = films[~films["qc_passed"]]
    failed_error = (failed["value"] - failed.index.map(ratios).astype(float)).abs().dropna()
    yield Check(
        task, "CTR mean absolute error of films that fail QC, Wingspan", *mean(failed_error)
    )


def wingspan_reader_checks(folder: Path, readers: Readers) -> Iterator[Check]:
    found = readers.findings("cardiomegaly")["value"]
    error = (found - found.index.map(_true_ratios(folder)).astype(float)).abs().dropna()
    yield Check("cardiomegaly", "Readers' CTR mean absolute error, Wingspan", *mean(error))


def carina_checks(folder: Path, results: Results, readers: Readers) -> Iterator[Check]:
    """Ours on films that pass QC, and the readers' wherever they saw the carina."""
    task, truths = "carina_angle", {}
    for film in results.mask_rows:
        # The lungs give only a scale, and not every film has public ones.
        masks = {name: results.mask(film, name) for name in LUNGS}
        anatomy = anatomy_of(masks | {"airways": _truth(folder, film, "airways")})
        reading, obstacle = read_task(CARINA_ANGLE, anatomy)
        if obstacle is None:
            angle = reading.measurements["angle"].value
            truths[film] = reading["point_2"][:2], angle, anatomy.thorax.width
    ours = {
        film: (results.landmarks(film, task)["point_2"], angle)
        for film, angle in results.findings(task)["value"].items()
    }
    angles = readers.findings(task)["value"].dropna()
    theirs = {
        marked.image_id: (carina[0], angles[marked.image_id])
        for marked in readers.readings
        if marked.image_id in angles and (carina := marked.points["carina"]) is not None
    }
    for who, found, limits in (
        ("Carina", ours, (0.015, 12)),
        ("Readers' carina", theirs, (None,) * 2),
    ):
        pairs = [(found[film], truths[film]) for film in found.keys() & truths.keys()]
        offsets = [math.dist(own[0], truth[0]) / truth[2] for own, truth in pairs]
        turns = [own[1] - truth[1] for own, truth in pairs]
        name = f"{who} against radiologists, median"
        yield Check(task, f"{name} distance in chest widths", *median(offsets), at_most=limits[0])
        yield Check(task, f"{name} error in degrees", *median(np.abs(turns)), at_most=limits[1])
        yield Check(task, f"{name} excess in degrees", *median(turns))


def trachea_checks(folder: Path, results: Results) -> Iterator[Check]:
    task, errors = "trachea_deviation", []
    for film, finding in results.findings(task).iterrows():
        row = int(results.landmarks(film, task)["trachea_xmin"][1])
        if true_width := bounding_box(_truth(folder, film, "airways")[row : row + 1]).width:
            errors.append(finding["trachea_width"] / true_width - 1)
    name = "Tracheal width against radiologists, median"
    yield Check(task, f"{name} error", *median(np.abs(errors)))
    yield Check(task, f"{name} excess", *median(errors))


def mediastinum_checks(folder: Path, results: Results) -> Iterator[Check]:
    """Wingspan's lungs end at the mediastinum, so the gap between them is its width."""
    task, errors = "mediastinal_widening", []
    for film, finding in results.findings(task).iterrows():
        row = int(results.landmarks(film, task)["mediastinum_xmin"][1])
        right, left = (bounding_box(_truth(folder, film, lung)[row : row + 1]) for lung in LUNGS)
        if right.width and left.width:
            errors.append(finding["mediastinum_width"] / (left.x_min - right.x_max) - 1)
    name = "Width against the gap between Wingspan's lungs, median"
    yield Check(task, f"{name} error", *median(np.abs(errors)), at_most=0.08)
    yield Check(task, f"{name} excess", *median(errors))


def arch_checks(folder: Path, results: Results) -> Iterator[Check]:
    """The radiologists' outline turns over the aortic arch, inside the superior vena cava.

    So its left edge is the mediastinum's, but its width is not.
    """
    task, errors, gaps = "mediastinal_widening", [], []
    for film, finding in results.findings(task).iterrows():
        x, y = results.landmarks(film, task)["mediastinum_xmax"]
        outline = bounding_box(_truth(folder, film, "cardiomediastinum")[int(y) : int(y) + 1])
        errors.append(abs(finding["mediastinum_width"] / max(1, outline.width) - 1))
        gaps.append(abs(x - outline.x_max) / finding["mediastinum_width"])
    yield Check(task, "Width against radiologists' heart and arch, median error", *median(errors))
    yield Check(task, "Left edge against theirs, median error over the width", *median(gaps))


def _true_ratios(folder: Path) -> dict[str, float | None]:
    return {row["image_id"]: row.number("ctr") for row in read_rows(folder / "ctr.csv", "ctr")}


def _truth(folder: Path, image_id: str, *names: str) -> Mask:
    masks = [read_grey(folder / "masks" / image_id / f"{name}.png") > 0 for name in names]
    union: Mask = np.logical_or.reduce(masks)
    return union
