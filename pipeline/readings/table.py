"""The `reviews` table: each reader's standing verdict on each case."""

from pipeline.common.fingerprint import digest
from pipeline.qc.tokens import tokens
from pipeline.readings.files import released_cases
from pipeline.readings.readers import Readers
from pipeline.readings.verdict import Verdict, is_person, outcome
from pipeline.tables.published import Tables
from pipeline.tables.schema import Row

MEASURED_SUITE = "cxreasonbench"


def read_reviews(tables: Tables, readers: Readers | None = None) -> list[Row]:
    by_case = (readers or Readers(tables.build_folder)).verdicts
    if not by_case:
        return []
    ids = tables.read("images", ["image_id"])["image_id"].to_pylist()
    names = {digest(name): name for name in ids}
    cases = {(task, names[film]) for task, film in by_case if film in names}
    current, films = tokens(tables, cases), {image_id for _, image_id in cases}
    keys = {
        (row["task"], row["image_id"]): row["abnormal"]
        for rows in tables.by_image("findings", films).values()
        for row in rows
    }
    case_ids = {
        (row["task"], row["image_id"]): row["case_id"]
        for row in released_cases(tables.build_folder, "image_id", films)
    } | {case: digest(MEASURED_SUITE, *case) for case in keys}
    rows = []
    for (task, film), verdicts in sorted(by_case.items()):
        case = task, names.get(film, "")
        token = current.get(case, "")
        shared = {"case_id": case_ids.get(case), "task": task, "image_id": names.get(film)}
        shared["outcome"] = outcome(verdicts, token)
        rows += [shared | _row(verdict, token, keys.get(case)) for verdict in verdicts]
    return rows


def left_out_cases(reviews: list[Row]) -> set[tuple[str, str]]:
    """The task and image id of each case that people rejected, or have yet to agree on."""
    return {(r["task"], r["image_id"]) for r in reviews if r["outcome"] in ("rejected", "disputed")}


def verified_cases(reviews: list[Row]) -> set[tuple[str, str]]:
    return {(r["task"], r["image_id"]) for r in reviews if r["outcome"] == "verified"}


def _row(verdict: Verdict, token: str, key: bool | None) -> Row:
    row = {name: value for name, value in vars(verdict).items() if name != "token"}
    row |= {
        "kind": "person" if is_person(verdict.reader) else "model",
        "time": verdict.time or None,
    }
    if verdict.file and verdict.token == token:
        # A file does not say what the key was, but its token shows that it was today's.
        row |= {"key": key, "pipeline_key": key}
    return row | {"lapsed": verdict.token != token}
