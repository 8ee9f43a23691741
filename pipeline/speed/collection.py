"""Collections in MIMIC-CXR-JPG's layout, made from a user's films at MIMIC's size."""

import csv
import itertools
import shutil
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import date, timedelta
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from pipeline.common.errors import CxrforgeError, ImageError
from pipeline.common.resources import DEMO_COHORT
from pipeline.engine.job import worker_count
from pipeline.imaging.radiograph import read_radiograph
from pipeline.settings import ImageSettings
from pipeline.sources.chexpert_labels import FINDINGS, STATUSES
from pipeline.sources.listing import Record
from pipeline.sources.recognise import list_source
from pipeline.sources.views import may_be_frontal

WIDTH, HEIGHT, QUALITY = 2544, 3056, 95
# Enlarged alone, a film would be smooth and quick to decode. This gives MIMIC's 1.4 MB or so.
GRAIN = 1.5
QUANTISATION_TABLE = b"\xff\xdb\x00\x43\x00"
SPELLINGS = {"Effusion": "Pleural Effusion", "Infiltration": "Lung Opacity", "Mass": "Lung Lesion"}
CODES = {status: code for code, status in STATUSES.items()}


def enlarge(source: Path, folder: Path, most: int) -> list[Record]:
    """The frontal films that decode. Each record's path is that of its enlarged file."""
    listed = list_source(source, ImageSettings()).records
    frontal = [r for r in listed if may_be_frontal(r.stated_view) and not r.modality][:most]
    folder.mkdir(parents=True, exist_ok=True)

    def write(number: int, record: Record) -> Record | None:
        try:
            film = read_radiograph(source / record.path, ImageSettings().max_pixels)
        except ImageError:
            return None
        large = cv2.resize(film.pixels * 255, (WIDTH, HEIGHT), interpolation=cv2.INTER_CUBIC)
        large = large + np.roll(grain, number)
        path = folder / f"{number}.jpg"
        options = [cv2.IMWRITE_JPEG_QUALITY, QUALITY]
        path.write_bytes(cv2.imencode(".jpg", cv2.convertScaleAbs(large), options)[1].tobytes())
        return replace(record, path=str(path), patient_id=record.patient_id or record.image_id)

    grain = np.random.default_rng(0).normal(0, GRAIN, (HEIGHT, WIDTH)).astype(np.float32)
    with ThreadPoolExecutor(worker_count(None)) as pool:
        films = list(filter(None, pool.map(write, itertools.count(), frontal)))
    if not films:
        raise CxrforgeError(f"{source} holds no frontal film that decodes. Name another folder.")
    return films


def repeated(films: list[Record], count: int) -> Iterator[tuple[int, int, Record]]:
    """The copy's number, a patient number and the film, over and over."""
    patients: dict[tuple[int, str | None], int] = {}
    for at in range(count):
        copy, film = at // len(films), films[at % len(films)]
        yield copy, patients.setdefault((copy, film.patient_id), len(patients)), film


def write_collection(root: Path, films: list[Record], count: int) -> Path:
    """Every file differs, so that none is left out of the release as a duplicate."""
    studies = []
    for number, (copy, patient, film) in enumerate(repeated(films, count)):
        content = bytearray(Path(film.path).read_bytes())
        if copy:
            content[content.index(QUANTISATION_TABLE) + 6 + copy % 9] += 1 + copy // 9 % 200
        studies.append(study := Study(root, number, patient, film))
        study.add(film.stated_view).write_bytes(content)
    write_tables(root, studies)
    return root


class Study:
    """With one of the demo's simulated reports."""

    def __init__(self, root: Path, number: int, patient: int, film: Record) -> None:
        self.subject_id, self.study_id = str(10_000_000 + patient), str(50_000_000 + number)
        self.labels, self.views = film.labels, dict[str, str | None]()
        self.date = date(2150, 1, 1) + timedelta(film.visit_order or number % 3650)
        self._folder = root / "files" / f"p10/p{self.subject_id}/s{self.study_id}"
        self._folder.mkdir(parents=True)
        reports = _demo_reports()
        shutil.copyfile(reports[number % len(reports)], self._folder.with_suffix(".txt"))

    def add(self, view: str | None) -> Path:
        name = "-".join([self.study_id] * 4 + [f"{len(self.views):08}"])
        self.views[name] = view
        return self._folder / f"{name}.jpg"


def write_tables(root: Path, studies: list[Study]) -> None:
    _write_csv(
        root / "mimic-cxr-2.0.0-metadata.csv",
        ["dicom_id", "subject_id", "study_id", "ViewPosition", "StudyDate", "StudyTime"],
        (
            [name, study.subject_id, study.study_id, view, f"{study.date:%Y%m%d}", 120000]
            for study in studies
            for name, view in study.views.items()
        ),
    )
    _write_csv(
        root / "mimic-cxr-2.0.0-chexpert.csv",
        ["subject_id", "study_id", *FINDINGS],
        ([study.subject_id, study.study_id, *_codes(study)] for study in studies),
    )


def _codes(study: Study) -> list[str]:
    codes = {SPELLINGS.get(finding, finding): CODES[status] for finding, status in study.labels}
    return [codes.get(finding, "") for finding in FINDINGS]


@cache
def _demo_reports() -> list[Path]:
    return sorted(DEMO_COHORT.glob("files/*/*/s*.txt"))


def _write_csv(path: Path, header: list[str], rows: Iterable[Iterable[object]]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(itertools.chain([header], rows))
