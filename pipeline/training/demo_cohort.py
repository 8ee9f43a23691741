"""Writes the demo cohort: simulated patients with repeat visits, in MIMIC-CXR-JPG's layout."""

from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from numpy.random import Generator

from pipeline.imaging.arrays import Array, Mask, bounding_box
from pipeline.training.simulation.anatomy import random_anatomy
from pipeline.training.simulation.ct import Body
from pipeline.training.simulation.phantom import frontal_phantom, lateral_film
from pipeline.training.simulation.projector import Pose, project

PATIENTS = 16
ENLARGEMENT = 1.6
# By visit number across the cohort: the edge that the collimator cuts into.
CROPS = {3: "top", 8: "bottom", 13: "right", 18: "left", 22: "bottom", 27: "top"}


def write_demo_cohort(body: Body, folder: Path) -> None:
    for stale in folder.glob("files/p19/*/*/*.jpg") if (folder / "SIMULATED.txt").exists() else ():
        stale.unlink()
    random = np.random.default_rng(2025)
    lateral = lateral_film(project(body, Pose(lateral=True)))
    rows, visits = [], 0
    for patient in range(PATIENTS):
        subject = 19_000_001 + patient
        usual, day = random_anatomy(random), date(2150 + patient, 1, 10)
        for _ in range(1 + patient % 3):
            view = "AP" if random.random() < 0.3 else "PA"
            anatomy = replace(
                usual,
                cardiothoracic_ratio=(0.41, 0.62)[patient % 2] + random.normal(0, 0.025),
                breath=random.uniform(-10, 15) if view == "AP" else random.uniform(10, 40),
                scapula_inside_wall=(45, 45) if view == "AP" else (4, 4),
            )
            pose = Pose(random.normal(0, 1.5), random.uniform(2, 8), from_front=view == "AP")
            phantom = frontal_phantom(project(body, pose), anatomy)
            lungs = phantom.masks["right_lung"] | phantom.masks["left_lung"]
            films = {view: _cropped(phantom.film(), lungs, CROPS.get(visits))}
            if view == "PA" and patient % 8 == 0:
                films["LATERAL"] = lateral
            day += timedelta(days=int(random.integers(1, 400)))
            # As in MIMIC, study ids say nothing about time, and times have lost leading zeros.
            study = {
                "subject_id": subject,
                "study_id": int(random.integers(59_000_000, 60_000_000)),
                "StudyDate": f"{day:%Y%m%d}",
                "StudyTime": 10_000 * random.integers(24) + 100 * random.integers(60) + 7.5,
            }
            rows += [_write_film(folder, study, *film, random) for film in films.items()]
            visits += 1
    metadata = pd.DataFrame(rows).sort_values(["subject_id", "study_id", "dicom_id"])
    metadata.to_csv(folder / "mimic-cxr-2.0.0-metadata.csv", index=False)


def _cropped(film: Array, lungs: Mask, edge: str | None) -> Array:
    box = bounding_box(lungs)
    crops: dict[str, tuple[slice, ...]] = {
        "top": np.s_[box.y_min + 32 :, :],
        "bottom": np.s_[: box.y_max - 42, :],
        "right": np.s_[:, box.x_min + 16 :],
        "left": np.s_[:, : box.x_max - 22],
    }
    return film[crops[edge]] if edge else film


def _write_film(
    folder: Path, study: dict[str, object], view: str, film: Array, random: Generator
) -> dict[str, object]:
    dicom_id = "-".join(random.bytes(4).hex() for _ in range(5))
    path = folder / f"files/p19/p{study['subject_id']}/s{study['study_id']}/{dicom_id}.jpg"
    path.parent.mkdir(parents=True, exist_ok=True)
    film = cv2.resize(film, None, fx=ENLARGEMENT, fy=ENLARGEMENT, interpolation=cv2.INTER_CUBIC)
    cv2.imwrite(str(path), film, [cv2.IMWRITE_JPEG_QUALITY, 85])
    height, width = film.shape
    return {"dicom_id": dicom_id, **study, "ViewPosition": view, "Rows": height, "Columns": width}
