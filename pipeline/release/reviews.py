"""Reviewers' verdicts: the tables in a build's `reviews` folder.

Each row's token names a film and what was measured on it. A spreadsheet may mangle an id such as
00000013, but leaves a token alone.
"""

import re
import shutil
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from pipeline.common.fingerprint import digest, file_digest
from pipeline.sources.csv_table import SUFFIXES, CsvRow, read_rows
from pipeline.tables.files import replacing
from pipeline.tables.published import Tables
from pipeline.tables.schema import Row

FOLDER = "reviews"
TOKEN = re.compile(r"film([0-9a-f]{20})-(\w+)-state([0-9a-f]{10})")
VERDICTS = {
    "accept": ("accept", "accepted", "a", "yes", "y", "ok", "true"),
    "reject": ("reject", "rejected", "r", "no", "n", "false"),
}
STATED = ("labels", "boxes", "statements", "mentions", "attributes", "source_questions")


def tokens(tables: Tables, cases: Iterable[tuple[str, str]]) -> dict[tuple[str, str], str]:
    """For each task and image id."""
    cases = set(cases)
    ids = {image_id for _, image_id in cases}
    rows = {name: tables.by_image(name, ids) for name in ("images", "findings", *STATED)}
    found = {}
    for task, image_id in cases:
        findings = rows["findings"].get(image_id, [])
        # A task of another suite may rest on any of the film's values, labels or statements.
        under: list[object] = [
            (r["value"], r["label"], r["detail"]) for r in findings if r["task"] == task
        ] or [
            [row["value"] for row in findings],
            *(rows[name].get(image_id) for name in STATED),
        ]
        state = digest(rows["images"][image_id][0]["pixel_digest"], under)[:10]
        found[task, image_id] = f"film{digest(image_id)}-{task}-state{state}"
    return found


def keep(path: Path, out: Path) -> None:
    """Copies a file into the folder, so that later builds heed it too."""
    list(map(_parse, read_rows(path, "token", "verdict")))
    suffix = path.suffix.lower() if path.suffix.lower() in SUFFIXES else ".csv"
    kept = out / FOLDER / f"{file_digest(path)[:8]}-{path.stem}{suffix}"
    if path.resolve().parent != kept.parent.resolve():
        with replacing(kept) as partial:
            shutil.copyfile(path, partial)


def read_reviews(tables: Tables) -> list[Row]:
    """Rows of `reviews`. Where files disagree about a case, a rejection stands."""
    given: dict[str, Row] = {}
    files = sorted((tables.build_folder / FOLDER).glob("[!.~]*"))
    for path in (path for path in files if path.suffix.lower() in SUFFIXES):
        for row in filter(None, map(_parse, read_rows(path, "token", "verdict"))):
            if given.get(row["token"], {}).get("verdict") != "reject":
                given[row["token"]] = row | {"file": path.name}
    if not given:
        return []
    names = {
        digest(name): name for name in tables.read("images", ["image_id"])["image_id"].to_pylist()
    }
    for row in given.values():
        row["image_id"] = names.get(row.pop("film"))
    current = set(
        tokens(
            tables, ((r["task"], r["image_id"]) for r in given.values() if r["image_id"])
        ).values()
    )
    return [row | {"lapsed": token not in current} for token, row in sorted(given.items())]


def acceptance(reviews: list[Row]) -> dict[str, Row]:
    """By task, with Wilson's 95% interval."""
    verdicts = defaultdict(list)
    for row in reviews:
        if not row["lapsed"]:
            verdicts[row["task"]].append(row["verdict"] == "accept")
    rates = {}
    for task, accepted in sorted(verdicts.items()):
        # It takes a second to import, which a rebuild with no reviews need not pay.
        from scipy import stats

        low, high = stats.binomtest(sum(accepted), len(accepted)).proportion_ci(method="wilson")
        counts = {"reviewed": len(accepted), "accepted": sum(accepted)}
        rates[task] = counts | {"low": round(float(low), 4), "high": round(float(high), 4)}
    return rates


def _parse(row: CsvRow) -> Row | None:
    """None for a case that was left undecided."""
    if not row["verdict"]:
        return None
    verdict = next((v for v, words in VERDICTS.items() if row["verdict"].lower() in words), None)
    if verdict is None:
        raise row.fault(f"the verdict is '{row['verdict']}'. Write accept or reject, or nothing.")
    if not (token := TOKEN.fullmatch(row["token"].lower())):
        raise row.fault("the token has been changed. Restore it, or save the verdicts again.")
    return {
        "token": token[0],
        "film": token[1],
        "task": token[2],
        "verdict": verdict,
        "note": row["note"].removeprefix("'"),
    }
