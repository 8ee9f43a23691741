"""Writes the tables and figures that describe a release."""

from pathlib import Path

from pipeline.common.errors import CxrforgeError, UsageError
from pipeline.evaluation.groups import described_films
from pipeline.evaluation.protocol import BRANCHING_SUITE
from pipeline.paper.figures import case_figure, flow_figure, indices_figure, save_pdf
from pipeline.paper.release_tables import (
    case_table,
    cohort_table,
    flow_table,
    indices_table,
    items_table,
)
from pipeline.paper.table_pdf import write_table_pdf
from pipeline.paper.tables import write_table
from pipeline.release.rendering import shown_image
from pipeline.release.stored import StoredRelease
from pipeline.tables.schema import Row

PREFERRED_TASK = "cardiomegaly"
# flow.pdf and indices.pdf are the figures.
TABLE_PDFS = {"flow": "flow_table", "indices": "indices_table"}
NOT_ALWAYS_WRITTEN = ("flow.pdf", "indices.pdf", "case.pdf", "case.csv", "case.md", "case.tex")


def write_stats(
    folder: Path, out: Path, source: Path | None = None, case: str | None = None
) -> list[str]:
    """Returns notes on what it showed or had to leave out."""
    release = StoredRelease(folder, source)
    if out.resolve().is_relative_to(folder.resolve()):
        raise UsageError(f"{out} is inside the release, which must not change. Give another --out.")
    release.check("items.parquet")
    turns, profile, flow = _case(release, case), release.manifest["profile"], flow_table(release)
    tables = {
        "cohort": cohort_table(release),
        "items": items_table(release),
        "flow": flow,
        "indices": indices_table(release),
    }
    for name, table in tables.items():
        write_table(table, out, name)
        write_table_pdf(table, out / f"{TABLE_PDFS.get(name, name)}.pdf")
    # One left from another release would pass for this one's.
    for name in NOT_ALWAYS_WRITTEN:
        (out / name).unlink(missing_ok=True)
    notes = []
    if not any(film["sex"] or film["age"] for film in described_films(release).values()):
        notes.append(
            "The cohort has no sex or age: the source gives none, or this is an older release "
            "that has left the folder of its build."
        )
    if tables["indices"].rows:
        save_pdf(flow_figure(profile["images"], flow, release.manifest["rules"]), out / "flow.pdf")
        save_pdf(indices_figure(profile, release.manifest["rules"]), out / "indices.pdf")
    else:
        notes.append("There is no flow.pdf or indices.pdf: no film was measured and passed QC.")
    if not turns:
        return [*notes, f"There is no case.pdf: the release has no {BRANCHING_SUITE} case."]
    if release.manifest["restricted"] and case is None:
        return [
            *notes,
            "There is no case.pdf: the films are credentialed. If their terms allow printing one, "
            f"add --case {turns[0]['case_id']}.",
        ]
    try:
        pictures = _pictures(release, turns)
    except CxrforgeError as error:
        if case:
            raise
        return [*notes, f"There is no case.pdf: {error}"]
    path1 = [_with_named_options(release, turn) for turn in turns if turn["path"] == "path1"]
    write_table(case_table(path1), out, "case")
    save_pdf(case_figure(path1, pictures), out / "case.pdf")
    return [*notes, f"case.pdf shows {turns[0]['case_id']}, of the {turns[0]['split']} split."]


def _case(release: StoredRelease, case: str | None) -> list[Row]:
    items = [item for item in release.items if item["suite"] == BRANCHING_SUITE]
    if case is None and items:
        # To print a test case's key would give it away.
        case = min(
            items, key=lambda i: (i["split"] == "test", i["task"] != PREFERRED_TASK, i["case_id"])
        )["case_id"]
    turns = sorted((item for item in items if item["case_id"] == case), key=lambda i: i["turn"])
    if case and not turns:
        raise UsageError(
            f"{release.folder} has no {BRANCHING_SUITE} case '{case}'. Give --case a case_id from "
            "its items.parquet."
        )
    return turns


def _with_named_options(release: StoredRelease, turn: Row) -> Row:
    """The figure shows only the right markings, so "Third image" would mean nothing."""
    names = [release.pictures[p]["name"] for p in turn["images"] if turn["stage"] == "2"]
    options = [name.replace("_", " ").capitalize() for name in names]
    return turn | {"options": options + turn["options"][len(options) :]}


def _pictures(release: StoredRelease, turns: list[Row]) -> dict[str, bytes]:
    """The film, the markings that stage 2 wants, and the landmarks that Path 2 shows."""
    titled = {}
    for turn in turns:
        if (turn["path"], turn["stage"]) == ("path1", "init"):
            titled["film"] = turn["images"][0]
    for turn in turns:
        if (turn["path"], turn["stage"]) == ("path1", "2"):
            keyed = (p for at, p in enumerate(turn["images"]) if chr(65 + at) in turn["answer"])
            titled |= {release.pictures[path]["name"]: path for path in keyed}
    for turn in turns:
        if (turn["path"], turn["stage"]) == ("path2", "2") and turn["images"]:
            titled["landmarks"] = turn["images"][0]
    return {title: shown_image(release, path) for title, path in titled.items()}
