"""CheXpert: the full and small releases, the test set, CheXlocalize's copy, and Plus."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from pipeline.common.errors import CxrforgeError
from pipeline.common.text_files import read_text
from pipeline.imaging.dicom_header import age_in_years
from pipeline.sources.chexpert_labels import chexpert_labels
from pipeline.sources.csv_table import CsvRow, column_name
from pipeline.sources.download import Download
from pipeline.sources.files import by_ending, ending, find_tables
from pipeline.sources.listing import Layout, Listing, Record
from pipeline.sources.views import standard_view

# Richer tables come first, and the first to list a film describes it.
PATH_COLUMNS = {
    "df_chexpert_plus*.csv": "path_to_image",
    "*train.csv": "path",
    "*valid.csv": "path",
    "test.csv": "path",
    "*_labels.csv": "path",
    "groundtruth.csv": "study",
}
STUDY = re.compile(r"(?:([^/]+)/)?(patient\d+)/study(\d+)")
READ_BY_PEOPLE = ("valid", "val", "test")
TERMS = "Stanford's CheXpert research use agreement, which forbids passing the images on."


def _tables(folders: list[Path]) -> list[tuple[Path, str]]:
    """Other datasets have a `train.csv` too, so the content decides."""
    return [
        (table, column)
        for pattern, column in PATH_COLUMNS.items()
        for folder in folders
        for table in find_tables(folder, pattern)
        if STUDY.search(read_text(table)[:50_000].replace("\\", "/"))
    ]


def _read(download: Download) -> Listing:
    listing = Listing("CheXpert", TERMS, restricted=True)
    present = by_ending(download.files, 3)
    plus_labels = _plus_labels(download)
    seen = set()
    for listed, row in _films(download, present):
        key, match = ending(listed, 3), STUDY.search(listed)
        if match is None:
            raise row.fault(f"'{listed}' has no patientN/studyN in it. Restore the original table.")
        if key in seen:
            continue
        seen.add(key)
        if key not in present:
            listing.absent.append(listed)
            continue
        split, patient, study = match.groups()
        listing.records.append(
            Record(
                f"{split}/{key}" if split else key,
                present[key],
                patient_id=patient,
                study_id=f"{patient}/study{study}",
                stated_view=_stated_view(key, row),
                age_years=age_in_years(row["age"]),
                sex=row["sex"] or None,
                visit_order=int(study),
                source_split=split,
                labels=plus_labels.get(key) or chexpert_labels(row),
                # Radiologists read the validation and test films; Plus mines its own labels.
                labelled_by="person"
                if split in READ_BY_PEOPLE and key not in plus_labels
                else "mined",
                report=row["report"] or None,
            )
        )
    return listing


def _films(download: Download, present: dict[str, str]) -> Iterator[tuple[str, CsvRow]]:
    views_of_study: dict[str, list[str]] = {}
    for key in present:
        study, _, view = key.rpartition("/")
        views_of_study.setdefault(study, []).append(view)
    for table, column in _tables(download.folders):
        for row in download.rows(table, column):
            listed = row[column].replace("\\", "/").rstrip("/")
            views = views_of_study.get(ending(listed, 2)) if column == "study" else None
            for path in [f"{listed}/{view}" for view in views] if views else [listed]:
                yield path, row


def _stated_view(key: str, row: CsvRow) -> str | None:
    if key.endswith("_lateral") or standard_view(row["frontal_lateral"]) == "LATERAL":
        return "LATERAL"
    return row["ap_pa"] or None


def _plus_labels(download: Download) -> dict[str, tuple[tuple[str, str], ...]]:
    """From the impression: an empty findings section, as most are, is labelled normal."""
    labels = {}
    for path in download.tables("impression_fixed.json")[:1]:
        for number, line in enumerate(read_text(download.use(path)).splitlines(), start=1):
            try:
                entry = json.loads(line) if line.strip() else None
                if entry:
                    cells = {column_name(name): str(value) for name, value in entry.items()}
                    labels[ending(cells["path_to_image"], 3)] = chexpert_labels(cells)
            except (ValueError, KeyError, AttributeError):
                raise CxrforgeError(
                    f"{path}, line {number}: expected one JSON object with path_to_image. "
                    "Download the file again."
                ) from None
    return labels


CHEXPERT = Layout(20, lambda root: bool(_tables([root])), _read, "chexpert")
