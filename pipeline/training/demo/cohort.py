"""Writes the cohort in the layouts of MIMIC-CXR-JPG, its reports and Chest ImaGenome."""

import json
import shutil
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from numpy.random import Generator

from pipeline.imaging.arrays import Array
from pipeline.tables.schema import Row
from pipeline.training.demo import records
from pipeline.training.demo.films import enlarged, frontal_film
from pipeline.training.demo.patients import PATIENTS, Visit
from pipeline.training.simulation.anatomy import Anatomy
from pipeline.training.simulation.ct import Body
from pipeline.training.simulation.phantom import lateral_film
from pipeline.training.simulation.projector import Pose, project

GRAPHS = "chest-imagenome/silver_dataset/scene_graph"


def write_demo_cohort(body: Body, folder: Path) -> None:
    for stale in ("files/p19", GRAPHS) if (folder / "SIMULATED.txt").exists() else ():
        shutil.rmtree(folder / stale, ignore_errors=True)
    random = np.random.default_rng(2025)
    films: list[Row] = []
    labels: list[Row] = []
    for number, visits in enumerate(PATIENTS):
        usual, day = _usual_anatomy(random), date(2150 + number, 1, 10)
        prior: tuple[str, Visit] | None = None
        for visit in visits:
            day += timedelta(days=int(random.integers(1, 400)))
            # As in MIMIC, study ids say nothing about time, and times have lost leading zeros.
            ids = {
                "subject_id": 19_000_001 + number,
                "study_id": int(random.integers(59_000_000, 60_000_000)),
            }
            time = 10_000 * random.integers(24) + 100 * random.integers(60) + 7.5
            study = ids | {"StudyDate": f"{day:%Y%m%d}", "StudyTime": time}
            pose = Pose(random.normal(0, 0.7), random.uniform(3, 6), from_front=visit.view == "AP")
            film = frontal_film(project(body, pose), usual, visit)
            films.append(row := _write_film(folder, study, visit.view, film.pixels, random))
            if visit.lateral:
                side = lateral_film(project(body, replace(pose, lateral=True)))
                films.append(_write_film(folder, study, "LATERAL", enlarged(side), random))
            labels.append(ids | records.labels(visit))
            report = records.report(visit, prior[1] if prior else None)
            _study_folder(folder, study).with_suffix(".txt").write_text(report)
            if visit.effusion_mm:
                (folder / GRAPHS).mkdir(parents=True, exist_ok=True)
                graph = json.dumps(records.scene_graph(row, film.boxes, visit, prior))
                (folder / GRAPHS / f"{row['dicom_id']}_SceneGraph.json").write_text(graph + "\n")
            prior = row["dicom_id"], visit
    for name, rows in (("metadata", films), ("chexpert", labels)):
        table = pd.DataFrame(rows).sort_values(["subject_id", "study_id"], kind="stable")
        table.to_csv(folder / f"mimic-cxr-2.0.0-{name}.csv", index=False)


def _usual_anatomy(random: Generator) -> Anatomy:
    """Each patient's own, and normal in all that the tasks measure."""
    return Anatomy(
        heart_share_on_right=random.uniform(0.29, 0.35),
        breath=random.uniform(25, 42),
        carina_below_apex=random.uniform(88, 98),
        carina_degrees=random.uniform(68, 86),
        trachea_width=random.uniform(18, 21),
        knob_reach=random.uniform(24, 30),
        ascending_right_of_midline=random.uniform(8, 16),
        descending_bow=random.uniform(-1, 3),
        clavicle_below_apex=random.uniform(34, 50),
        clavicle_degrees=random.uniform(8, 22),
        arm_spread=random.uniform(20, 80),
    )


def _study_folder(folder: Path, study: Row) -> Path:
    return folder / f"files/p19/p{study['subject_id']}/s{study['study_id']}"


def _write_film(folder: Path, study: Row, view: str, film: Array, random: Generator) -> Row:
    dicom_id = "-".join(random.bytes(4).hex() for _ in range(5))
    path = _study_folder(folder, study) / f"{dicom_id}.jpg"
    path.parent.mkdir(parents=True, exist_ok=True)
    cv2.imwrite(str(path), film, [cv2.IMWRITE_JPEG_QUALITY, 85])
    height, width = film.shape
    return {"dicom_id": dicom_id, **study, "ViewPosition": view, "Rows": height, "Columns": width}
