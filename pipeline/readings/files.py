"""Verdicts in tables: the files of a build's `reviews` folder."""

import shutil
from collections.abc import Collection
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import pyarrow.compute as pc
import pyarrow.parquet as pq

from pipeline.common.errors import CxrforgeError
from pipeline.common.fingerprint import digest, file_digest
from pipeline.qc.tokens import TOKEN, tokens
from pipeline.readings.store import Store
from pipeline.readings.verdict import MODEL_PREFIX, UNNAMED, Decision, Verdict, is_person
from pipeline.sources.csv_table import SUFFIXES, CsvRow, read_rows
from pipeline.tables.files import replacing
from pipeline.tables.published import Tables
from pipeline.tables.schema import Row

FOLDER = "reviews"
WORDS: dict[Decision, tuple[str, ...]] = {
    "accept": ("accept", "accepted", "a", "yes", "y", "ok", "true"),
    "reject": ("reject", "rejected", "r", "no", "n", "false"),
    "withdrawn": ("withdrawn", "withdraw"),
}
PERSON_WORDS = ("", "person", "human")


def keep(path: Path, out: Path) -> None:
    """Copies a file into the folder, so that later builds heed it too."""
    _read([path], out)
    suffix = path.suffix.lower() if path.suffix.lower() in SUFFIXES else ".csv"
    kept = out / FOLDER / f"{file_digest(path)[:8]}-{path.stem}{suffix}"
    if path.resolve().parent != kept.parent.resolve():
        with replacing(kept) as partial:
            shutil.copyfile(path, partial)


def read_review_files(build_folder: Path) -> list[Verdict]:
    paths = sorted((build_folder / FOLDER).glob("[!.~]*"))
    return _read([path for path in paths if path.suffix.lower() in SUFFIXES], build_folder)


def released_cases(build_folder: Path, column: str, values: Collection[str]) -> list[Row]:
    """The case id, task and image id of every released case that has one of these values."""
    wanted, columns = pc.field(column).isin(list(values)), ["case_id", "task", "image_id"]
    return [
        row
        for path in sorted(build_folder.glob("releases/[!.]*/items.parquet") if values else ())
        for row in pq.read_table(path, columns=columns, filters=wanted).to_pylist()
    ]


def _read(paths: list[Path], build_folder: Path) -> list[Verdict]:
    rows = [row for path in paths for row in read_rows(path, "verdict") if row["verdict"]]
    verdicts = list(map(_parse, rows))
    names = [
        digest(row["case_id"].lower(), verdict.reader, verdict.verdict, verdict.time)
        for row, verdict in zip(rows, verdicts, strict=True)
    ]
    lacking = {name: row for name, row in zip(names, rows, strict=True) if not row["token"]}
    pinned = _pinned_tokens(lacking, build_folder)
    return [
        replace(verdict, token=verdict.token or pinned[name])
        for name, verdict in zip(names, verdicts, strict=True)
    ]


def _pinned_tokens(rows: dict[str, CsvRow], build_folder: Path) -> dict[str, str]:
    """A row that names only its case is taken to judge the case as it is when first read."""
    store = Store(build_folder)
    pinned = store.pinned_tokens() if rows else {}
    new = {name: row for name, row in rows.items() if name not in pinned}
    if not new:
        return pinned
    found = released_cases(build_folder, "case_id", {r["case_id"].lower() for r in new.values()})
    cases = {case["case_id"]: (case["task"], case["image_id"]) for case in found}
    current = tokens(Tables(build_folder), cases.values()) if cases else {}
    for name, row in new.items():
        if (case := cases.get(row["case_id"].lower())) not in current:
            raise row.fault(
                f"'{row['case_id']}' is no case of a release in {build_folder}, or its film has "
                "left the source. Copy the case_id from items.parquet, or remove the row."
            )
        pinned[name] = current[case]
    store.pin_tokens(pinned)
    return pinned


def _parse(row: CsvRow) -> Verdict:
    if not row.headings.keys() & {"token", "case_id"}:
        raise CxrforgeError(f"{row.path} has no column named 'case_id' or 'token'. Add one.")
    decision = next((v for v, words in WORDS.items() if row["verdict"].lower() in words), None)
    if decision is None:
        raise row.fault(
            f"the verdict is '{row['verdict']}'. Write accept, reject or withdrawn, or nothing."
        )
    if row["token"] and not TOKEN.fullmatch(row["token"].lower()):
        raise row.fault("the token has been changed. Restore it, or save the verdicts again.")
    if not (row["token"] or row["case_id"]):
        raise row.fault("the verdict names no case. Give its case_id or its token.")
    note = row["note"].removeprefix("'")
    return Verdict(
        row["token"].lower(), _reader(row), decision, _time(row), note, file=row.path.name
    )


def _reader(row: CsvRow) -> str:
    name = " ".join(row["reader"].removeprefix("'").split()) or UNNAMED
    kind = row["kind"].lower()
    if kind not in (*PERSON_WORDS, "model"):
        raise row.fault(f"the kind of reader is '{row['kind']}'. Write person or model.")
    return MODEL_PREFIX + name if kind == "model" and is_person(name) else name


def _time(row: CsvRow) -> str:
    if not row["time"]:
        return ""
    try:
        time = datetime.fromisoformat(row["time"])
    except ValueError:
        raise row.fault(
            f"the time is '{row['time']}'. Write it as 2026-03-25 14:30, or leave the cell empty."
        ) from None
    in_utc = time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
    return in_utc.isoformat(timespec="microseconds")
