"""MIMIC-CXR-JPG and MIMIC-CXR (DICOM)."""

import re
from collections.abc import Iterator
from pathlib import Path

from pipeline.common.errors import CxrforgeError
from pipeline.common.text_files import read_text
from pipeline.imaging.dicom_header import day_number, seconds_from_midnight
from pipeline.sources.chexpert_labels import chexpert_labels
from pipeline.sources.csv_table import CsvRow
from pipeline.sources.download import Download
from pipeline.sources.files import by_ending, find_tables
from pipeline.sources.listing import Layout, Listing, Record

METADATA, RECORD_LIST = "mimic-cxr-*-metadata.csv", "cxr-record-list.csv"
FILM = re.compile(r"(?:^|/)p(\d+)/s(\d+)/[^/]+$")
TERMS = (
    "PhysioNet Credentialed Health Data License. Overlays show the films, so share this release "
    "only as that agreement allows."
)


def _recognises(root: Path) -> bool:
    studies = root.glob("files/p[0-9][0-9]/p[0-9]*/s[0-9]*")
    return bool(find_tables(root, METADATA, RECORD_LIST)) or any(studies)


def _read(download: Download) -> Listing:
    present = by_ending(download.files, 1)
    is_dicom = any(".dcm" in path.lower() for path in present.values())
    listing = Listing("MIMIC-CXR" if is_dicom else "MIMIC-CXR-JPG", TERMS, restricted=True)
    if (simulated := download.home / "SIMULATED.txt").exists() and _is_alone(download, present):
        listing.restricted = False
        listing.name = "simulated cohort in MIMIC-CXR-JPG's layout"
        listing.terms = " ".join(read_text(simulated).split())
    splits = {
        row["dicom_id"]: row["split"]
        for row in _rows(download, "mimic-cxr-*-split.csv", "dicom_id")
    }
    labels = {
        row["study_id"]: chexpert_labels(row)
        for row in _rows(download, "mimic-cxr-*-chexpert.csv", "study_id")
    }
    for row in _films(download, present, is_dicom, listing):
        image_id = row["dicom_id"]
        listing.add(
            Record(
                image_id,
                present.get(image_id, ""),
                patient_id=row["subject_id"],
                study_id=row["study_id"],
                stated_view=row["view_position"] or None,
                day=day_number(row["study_date"]),
                seconds=_study_seconds(row),
                source_split=splits.get(image_id),
                original_width=int(row.number("columns") or 0) or None,
                original_height=int(row.number("rows") or 0) or None,
                labels=labels.get(row["study_id"], ()),
            ),
            image_id,
        )
    return listing


def _is_alone(download: Download, present: dict[str, str]) -> bool:
    """A simulated cohort must not vouch for real films that lie beside it."""
    return not any(
        FILM.search(path) and not (download.root / path).is_relative_to(download.home)
        for path in present.values()
    )


def _films(
    download: Download, present: dict[str, str], is_dicom: bool, listing: Listing
) -> Iterator[CsvRow]:
    if tables := download.tables(METADATA, RECORD_LIST if is_dicom or not present else METADATA):
        return download.rows(tables[0], "dicom_id", "subject_id", "study_id")
    if not any(map(FILM.search, present.values())):
        return iter(())
    if not is_dicom:
        raise CxrforgeError(
            f"{download.home} lacks mimic-cxr-2.0.0-metadata.csv.gz, which gives views and "
            "dates. Download it from the PhysioNet project MIMIC-CXR-JPG (mimic-cxr-jpg) into that "
            "folder."
        )
    listing.notes.append(
        "cxr-record-list.csv.gz is missing, so absent files cannot be counted. The PhysioNet "
        "project MIMIC-CXR (mimic-cxr) holds it; MIMIC-CXR-JPG does not."
    )
    return (
        CsvRow(dicom_id=image_id, subject_id=match[1], study_id=match[2])
        for image_id, path in present.items()
        if (match := FILM.search(path))
    )


def _rows(download: Download, pattern: str, key: str) -> Iterator[CsvRow]:
    for table in download.tables(pattern)[:1]:
        yield from download.rows(table, key)


def _study_seconds(row: CsvRow) -> float | None:
    """The time was stored as a number, so 00:00:42.5 reads `42.5`."""
    time = row.number("study_time")
    return None if time is None else seconds_from_midnight(f"{time:010.3f}")


MIMIC = Layout(10, _recognises, _read, "mimic")
