"""A folder whose manifest lists its films."""

import difflib
import math
import os
import posixpath
import re
import unicodedata
from collections import defaultdict
from pathlib import Path

from pipeline.imaging.dicom_header import age_in_years
from pipeline.sources.csv_table import SUFFIXES, UNCLOSED, CsvRow, NoHeaderError, read_rows
from pipeline.sources.dates import read_dates
from pipeline.sources.download import Download
from pipeline.sources.files import find_tables, ids_from_paths
from pipeline.sources.folder import OWN_TERMS
from pipeline.sources.listing import Layout, Listing, Record
from pipeline.sources.views import may_be_frontal, other_modality, standard_view
from pipeline.tables.schema import EDGES

TABLES = [f"manifest{suffix}" for suffix in SUFFIXES]
BOX_TABLES = [f"boxes{suffix}" for suffix in SUFFIXES]
BOX_COLUMNS = ("finding", *EDGES)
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
# Two stray quotation marks make one cell of the rows between them.
SWALLOWED_ROW = re.compile(r"\n[^\n]*\.(png|jpe?g|dcm)[,;\t|]", re.IGNORECASE)
NO_VIEW = ("", "unknown", "frontal")


def _read(download: Download) -> Listing:
    table = find_tables(download.home, *TABLES)[0]
    rows = [_with_blanks_emptied(row) for row in download.rows(table, "path")]
    for row in rows:
        if any(map(SWALLOWED_ROW.search, row.values())):
            raise row.fault(UNCLOSED)
    has_boxes = bool(rows) and rows[0].headings.keys() >= set(BOX_COLUMNS)
    known = (*COLUMNS, *(BOX_COLUMNS if has_boxes else ()))
    listing = Listing("manifest", OWN_TERMS, notes=_doubts(table, rows, known))
    places = _Places(download, rows)
    paths = [places.locate(row) for row in rows]
    ids = {
        path: name.removeprefix(places.prefix)
        for path, name in ids_from_paths(filter(None, paths)).items()
    }
    box_rows = [*rows] if has_boxes else []
    for boxes in find_tables(download.home, *BOX_TABLES)[:1]:
        if _has_boxes(boxes):
            box_rows += map(_with_blanks_emptied, download.rows(boxes, "path", *BOX_COLUMNS))
    boxed = _add_boxes(listing, [(ids.get(places.locate(row) or ""), row) for row in box_rows])
    for row, path, (day, seconds) in zip(rows, paths, _times(rows), strict=True):
        image_id = ids[path] if path else row["path"]
        findings = [name.strip() for name in row["labels"].split("|") if name.strip()]
        findings += sorted(boxed[image_id].difference(findings))
        text = row["report"] or row["prompt"]
        names_a_file = REPORT_FILE.fullmatch(text)
        record = Record(
            image_id,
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
            labels=tuple((name, "present") for name in findings),
            report=None if names_a_file else text or None,
            report_file=places.from_root(text) if names_a_file else None,
            attributes=tuple(pair for pair in row.items() if all(pair) and pair[0] not in known),
        )
        listing.add(record, row["path"])
    return listing


class _Places:
    """Paths are relative to the manifest. If no file is found so, then to a folder above it."""

    def __init__(self, download: Download, rows: list[CsvRow]) -> None:
        self._root, self._real_root = download.root, download.root.resolve()
        self._by_loose_name = {_loose(path): path for path in download.files}
        home = download.home.relative_to(download.root)
        prefixes = [f"{folder.as_posix()}/".removeprefix("./") for folder in (home, *home.parents)]
        for self.prefix in [*prefixes, prefixes[0]]:
            if any(map(self.locate, rows)):
                break

    def from_root(self, typed: str) -> str:
        path = posixpath.normpath(posixpath.join(self.prefix, typed.replace("\\", "/")))
        if not posixpath.isabs(path):
            return path
        # The way to the source may be spelt with links, while links inside it must stay.
        for folder in reversed(Path(path).parents):
            if (real := Path(os.path.realpath(folder))).is_relative_to(self._real_root):
                inner = real.relative_to(self._real_root) / Path(path).relative_to(folder)
                return inner.as_posix()
        return path

    def locate(self, row: CsvRow) -> str | None:
        if not row["path"]:
            raise row.fault("the path is empty. Fill it in, or remove the row.")
        path = self.from_root(row["path"])
        return path if os.path.isfile(self._root / path) else self._by_loose_name.get(_loose(path))


def _has_boxes(table: Path) -> bool:
    """A table of that name with other columns is named as passed over."""
    try:
        next(read_rows(table, "path", *BOX_COLUMNS), None)
    except NoHeaderError:
        return False
    return True


def _add_boxes(listing: Listing, rows: list[tuple[str | None, CsvRow]]) -> dict[str, set[str]]:
    """Each row comes with its film's id. Returns the findings that each film has boxes of."""
    boxes, strays = set(), []
    for image_id, row in rows:
        edges = [edge for edge in map(row.number, EDGES) if edge is not None]
        if not edges:
            continue
        if len(edges) < 4 or not row["finding"] or edges[0] >= edges[2] or edges[1] >= edges[3]:
            raise row.fault(
                "the box is incomplete. Give a finding, with x_min below x_max and y_min below "
                "y_max."
            )
        if max(edges) <= 1:
            raise row.fault("the box is given in shares of the image. Give it in pixels.")
        if image_id is None:
            strays.append(row["path"])
        else:
            boxes.add((image_id, row["finding"], tuple(edges)))
    if strays:
        listing.notes.append(
            f"Boxes on films that are absent or unlisted: {len(strays):,}, such as {strays[0]}."
        )
    findings = defaultdict(set)
    for image_id, finding, box in sorted(boxes):
        listing.add_box(image_id, finding, list(box), None, None)
        findings[image_id].add(finding)
    return findings


def _with_blanks_emptied(row: CsvRow) -> CsvRow:
    """In a chain's columns, "none" is a value: no lesion, or no disease to grade."""
    for column, cell in row.items():
        if cell.lower() in BLANKS and not (cell.lower() == "none" and column in CHAIN_COLUMNS):
            row[column] = ""
    return row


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


def _doubts(table: Path, rows: list[CsvRow], known: tuple[str, ...]) -> list[str]:
    """Notes on what is passed over, and on what looks like a slip but may be meant."""
    if not rows:
        return []
    headings, notes = rows[0].headings, []
    for column in sorted(headings.keys() - {*known, *CHAIN_COLUMNS}):
        if column:
            close = difflib.get_close_matches(column, set(COLUMNS) - set(headings), 1, cutoff=0.45)
            notes.append(
                f"{table.name}: the column '{headings[column]}' is only copied to the attributes "
                "table." + (f" Did you mean '{close[0]}'?" if close else "")
            )
        elif any(row[column] for row in rows):
            notes.append(f"{table.name}: a column with no heading is ignored.")
    if lacking := sum(not (row["patient_id"] or row["case_id"]) for row in rows):
        notes.append(
            f"{table.name}: no patient_id was found in {lacking:,} of {len(rows):,} rows. Unless "
            "its DICOM header has one, each such film counts as a patient, so splits may leak."
        )
    if any(row["date"] for row in rows) and any(row["day"] for row in rows):
        notes.append(f"{table.name}: of the columns date and day, only the fuller is used.")
    notes += [f"{table.name}: the sheet '{name}' was not read." for name in rows[0].other_sheets]
    notes += [
        f"{table.name}: the view '{view}' is taken as unknown. Use PA, AP or LATERAL."
        for view in sorted({row["view"] for row in rows})
        if view.lower() not in NO_VIEW and standard_view(view) is None and may_be_frontal(view)
    ]
    return notes


MANIFEST = Layout(0, lambda root: bool(find_tables(root, *TABLES)), _read)
