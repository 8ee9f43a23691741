"""A folder whose `manifest.csv` lists its films."""

import difflib
import math
import posixpath
import re
import unicodedata
from pathlib import Path

from pipeline.imaging.dicom_header import age_in_years
from pipeline.sources.csv_table import CsvRow, read_rows
from pipeline.sources.dates import read_dates
from pipeline.sources.files import find_tables, ids_from_paths
from pipeline.sources.folder import OWN_TERMS
from pipeline.sources.listing import Layout, Listing, Record
from pipeline.sources.views import may_be_frontal, other_modality, standard_view

COLUMNS = (
    "path",
    "patient_id",
    "study_id",
    "view",
    "date",
    "day",
    "age",
    "sex",
    "split",
    "report",
    "prompt",
    "modality",
    "labels",
)
REPORT_FILE = re.compile(r"[^\n]{1,250}\.txt", re.IGNORECASE)
CHAIN_COLUMNS = ("quality", "region", "lesion", "diagnosis", "grade", "decision", "case_id")
BLANKS = ("na", "n/a", "nan", "null", "none", "-", "#n/a")
NO_VIEW = ("", "unknown", "frontal")


def _read(root: Path, files: list[str]) -> Listing:
    table = find_tables(root, "manifest.csv")[0]
    rows = [_with_blanks_emptied(row) for row in read_rows(table, "path")]
    listing = Listing("manifest", OWN_TERMS, notes=_doubts(table, rows))
    by_loose_name = {_loose(path): path for path in files}
    paths = [_locate(row, root, by_loose_name) for row in rows]
    ids = ids_from_paths(path for path in paths if path)
    for row, path, (day, seconds) in zip(rows, paths, _times(rows), strict=True):
        text = row["report"] or row["prompt"]
        names_a_file = REPORT_FILE.fullmatch(text)
        record = Record(
            ids[path] if path else row["path"],
            path or "",
            patient_id=row["patient_id"] or row["case_id"] or None,
            study_id=row["study_id"] or row["case_id"] or None,
            stated_view=standard_view(row["view"]) or row["view"].upper() or None,
            age_years=_age(row),
            sex=row["sex"] or None,
            day=day,
            seconds=seconds,
            source_split=row["split"] or None,
            modality=other_modality(row["modality"]),
            labels=tuple(
                (name.strip(), "present") for name in row["labels"].split("|") if name.strip()
            ),
            report=None if names_a_file else text or None,
            report_file=text.replace("\\", "/") if names_a_file else None,
            attributes=tuple(pair for pair in row.items() if all(pair) and pair[0] not in COLUMNS),
        )
        listing.add(record, row["path"])
    if unlisted := sorted(set(files) - set(ids)):
        listing.notes.append(
            f"Images left out because they are not in {table.name}: {len(unlisted):,}, "
            f"such as {unlisted[0]}."
        )
    return listing


def _with_blanks_emptied(row: CsvRow) -> CsvRow:
    """In a chain's columns, "none" is a value: no lesion, or no disease to grade."""
    for column, cell in row.items():
        if cell.lower() in BLANKS and not (cell.lower() == "none" and column in CHAIN_COLUMNS):
            row[column] = ""
    return row


def _locate(row: CsvRow, root: Path, by_loose_name: dict[str, str]) -> str | None:
    if not row["path"]:
        raise row.fault("the path is empty. Fill it in, or remove the row.")
    path = posixpath.normpath(row["path"].replace("\\", "/"))
    for spelling in (root, root.resolve()):
        path = path.removeprefix(f"{spelling.as_posix()}/")
    return path if (root / path).is_file() else by_loose_name.get(_loose(path))


def _age(row: CsvRow) -> float | None:
    """As DICOM writes it (`058Y`), or as a number."""
    age = age_in_years(row["age"])
    return age_in_years(str(row.number("age"))) if age is None else age


def _loose(path: str) -> str:
    """As Windows and macOS compare names."""
    return unicodedata.normalize("NFC", path).casefold()


def _times(rows: list[CsvRow]) -> list[tuple[int | None, float | None]]:
    """Dates and day numbers cannot be compared, so the fuller column is used alone."""
    if sum(bool(row["date"]) for row in rows) >= sum(bool(row["day"]) for row in rows):
        return read_dates(rows, "date")
    days = [row.number("day") for row in rows]
    return [(None, None) if day is None else (math.floor(day), day % 1 * 86400) for day in days]


def _doubts(table: Path, rows: list[CsvRow]) -> list[str]:
    """Notes on what looks like a slip, but may be meant."""
    columns = {column for row in rows for column in row}
    notes = [
        f"{table.name}: the column '{column}' is ignored. Did you mean '{close[0]}'?"
        for column in sorted(columns - set(COLUMNS) - set(CHAIN_COLUMNS))
        if (close := difflib.get_close_matches(column, set(COLUMNS) - columns, 1, cutoff=0.45))
    ]
    notes += [
        f"{table.name}: the view '{view}' is taken as unknown. Use PA, AP or LATERAL."
        for view in sorted({row["view"] for row in rows})
        if view.lower() not in NO_VIEW and standard_view(view) is None and may_be_frontal(view)
    ]
    return notes


MANIFEST = Layout(0, lambda root: bool(find_tables(root, "manifest.csv")), _read)
