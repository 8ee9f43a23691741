"""Evidence from masks and boxes that people drew: Wingspan, the airways set, and NIH's boxes."""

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
from pipeline.validation.results import Results, anatomy_of

AIRWAY = ("trachea", "tracheal_bifurcation")


def wingspan_checks(folder: Path, results: Results) -> Iterator[Check]:
    task = "cardiomegaly"
    films = results.findings(task, passed_only=False)
    passed = films[films["qc_passed"]]
    for name, parts, target in (("lungs", LUNGS, 0.96), ("heart", ("heart",), 0.93)):
        scores = [
            dice(results.mask(film, *parts), _truth(folder, film, *parts)) for film in passed.index
        ]
        yield Check(task, f"Dice of the {name}, Wingspan", *mean(scores), at_least=target)
    ratios = {row["image_id"]: row.number("ctr") for row in read_rows(folder / "ctr.csv", "ctr")}
    error = (passed["value"] - passed.index.map(ratios).astype(float)).abs().dropna()
    yield Check(task, "CTR mean absolute error, Wingspan", *mean(error), at_most=0.02)
    covered = error <= passed["uncertainty"][error.index]
    yield Check(task, "True CTR within the uncertainty, Wingspan", *mean(covered), at_least=0.9)
    yield Check(task, "Mean uncertainty, Wingspan", *mean(passed["uncertainty"]))
    yield Check(task, "Share passing QC, Wingspan", *mean(films["qc_passed"]), at_least=0.75)
    failed = films[~films["qc_passed"]]
    failed_error = (failed["value"] - failed.index.map(ratios).astype(float)).abs().dropna()
    yield Check(
        task, "CTR mean absolute error of films that fail QC, Wingspan", *mean(failed_error)
    )


def box_checks(nih: Results) -> Iterator[Check]:
    task = "cardiomegaly"
    boxes = nih.table("boxes").set_index("image_id")
    boxes = boxes[boxes["finding"] == "Cardiomegaly"]
    films = nih.findings(task, passed_only=False)
    error = (films["heart_width"] / (boxes["x_max"] - boxes["x_min"]) - 1).abs().dropna()
    passed = films["qc_passed"][error.index]
    name = "Heart width against NIH's boxes"
    yield Check(task, f"{name}, median error", *median(error[passed]), at_most=0.05)
    yield Check(task, f"{name}, mean error of films that pass QC", *mean(error[passed]))
    yield Check(task, f"{name}, mean error of films that fail QC", *mean(error[~passed]))


def carina_checks(folder: Path, results: Results) -> Iterator[Check]:
    scores, offsets, angles = [], [], []
    for film, finding in results.findings("carina_angle").iterrows():
        # The lungs give only a scale, and not every film has public ones.
        truth = {name: results.mask(film, name) for name in LUNGS}
        truth["airways"] = _truth(folder, film, "airways")
        scores.append(dice(results.mask(film, *AIRWAY), truth["airways"]))
        reading, obstacle = read_task(CARINA_ANGLE, anatomy_of(truth))
        if obstacle is None:
            found = results.landmarks(film, "carina_angle")["point_2"]
            offsets.append(math.dist(found, reading.landmarks["point_2"]) / finding["height"])
            angles.append(abs(finding["value"] - reading.measurements["angle"].value))
    task = "carina_angle"
    yield Check(task, "Airway Dice, median", *median(scores), at_least=0.8)
    yield Check(
        task, "Carina position error in image heights, median", *median(offsets), at_most=0.02
    )
    yield Check(task, "Angle error in degrees, median", *median(angles), at_most=12)


def trachea_checks(folder: Path, results: Results) -> Iterator[Check]:
    films = results.findings("trachea_deviation", passed_only=False)
    scores = np.array(
        [dice(results.mask(film, *AIRWAY), _truth(folder, film, "airways")) for film in films.index]
    )
    passed = films["qc_passed"].to_numpy()
    yield Check("trachea_deviation", "Airway Dice, median", *median(scores[passed]), at_least=0.8)
    yield Check(
        "trachea_deviation", "Airway Dice of films that fail QC, median", *median(scores[~passed])
    )


def mediastinum_checks(folder: Path, results: Results) -> Iterator[Check]:
    task, errors = "mediastinal_widening", []
    for film, finding in results.findings(task).iterrows():
        row = int(results.landmarks(film, task)["mediastinum_xmin"][1])
        true_width = bounding_box(_truth(folder, film, "cardiomediastinum")[row : row + 1]).width
        errors.append(abs(finding["mediastinum_width"] / max(1, true_width) - 1))
    yield Check(task, "Width error at the measured row, median", *median(errors), at_most=0.08)


def _truth(folder: Path, image_id: str, *names: str) -> Mask:
    masks = [read_grey(folder / "masks" / image_id / f"{name}.png") > 0 for name in names]
    union: Mask = np.logical_or.reduce(masks)
    return union
