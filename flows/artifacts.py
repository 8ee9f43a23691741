"""What a build's run shows in Prefect, beside its tasks."""

import logging
import textwrap
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import httpx
from prefect import get_run_logger
from prefect.artifacts import (
    create_markdown_artifact,
    create_progress_artifact,
    create_table_artifact,
    update_progress_artifact,
)

from flows.terminal.progress import summary_text
from pipeline.common.errors import CxrforgeError
from pipeline.engine import Summary
from pipeline.release.diff import diff
from pipeline.release.gate.verdicts import verdict_of
from pipeline.release.stored import StoredRelease
from pipeline.tables.schema import Row

GATE_COLUMNS = ("suite", "task", "path", "stage", "guesser", "questions", "accuracy", "chance")
CHANGE_COLUMNS = ("change", "suite", "task", "cause")


@contextmanager
def _optional() -> Iterator[None]:
    """A busy server may cost a run an artifact, but never its build."""
    try:
        yield
    except httpx.HTTPError as error:
        get_run_logger().warning("An artifact could not be saved: %s", error)


class ProgressArtifact:
    def __init__(self, images: int) -> None:
        self._total, self._done = images, 0
        self._id: Any = None
        with _optional():
            self._id = create_progress_artifact(0, "cxrforge-progress", "Images read")

    def advance(self, images: int) -> None:
        before = self._percent()
        self._done += images
        if self._id and self._percent() > before:
            text = f"Images read: {self._done:,} of {self._total:,}"
            with _optional():
                update_progress_artifact(self._id, self._percent(), text)

    def _percent(self) -> int:
        return 100 * self._done // self._total


def publish_summary(summary: Summary) -> None:
    text = summary_text(summary)
    get_run_logger().log(logging.WARNING if summary.drift else logging.INFO, "%s", text)
    # Indented, it is a block of code that no file name can break out of.
    markdown = ("# Drift\n\n" if summary.drift else "") + textwrap.indent(text, "    ")
    with _optional():
        create_markdown_artifact(markdown, "cxrforge-summary", "The build's summary")
    if summary.tasks:
        _publish_table("qc-funnel", "Films left after each check", _qc_funnel(summary))
    if summary.release:
        release = StoredRelease(summary.release.path)
        publish_gate(release.manifest["gate"])
        changes = _changes(release) if summary.release.is_new else [_no_items("none")]
        _publish_table("changes", f"Release {release.version}, against the last one", changes)


def publish_gate(gate: Row) -> None:
    """For each task, the guesser that came nearest to a leak."""
    nearest: dict[tuple[str, str], Row] = {}
    for trial in sorted(gate["results"], key=lambda t: (t["p_value"], t["chance"] - t["accuracy"])):
        nearest.setdefault((trial["suite"], trial["task"]), trial)
    rows = [
        {column: trial[column] for column in GATE_COLUMNS} | {"verdict": verdict_of(trial, gate)}
        for _, trial in sorted(nearest.items())
    ]
    _publish_table("gate", "For each task, the best guessing without the image", rows)


def _publish_table(name: str, description: str, rows: list[Row]) -> None:
    with _optional():
        create_table_artifact(rows, f"cxrforge-{name}", description)


def _qc_funnel(summary: Summary) -> list[Row]:
    suites = summary.release.counts["suites"] if summary.release else {}
    released = suites.get("cxreasonbench", {})
    return [
        {
            "task": name,
            "films": summary.judged,
            "pass image QC": summary.judged - summary.rejected,
            "pass task QC": task.passed,
            "not borderline": task.normal + task.abnormal,
            "cases": released.get(name, {}).get("cases", 0),
        }
        for name, task in summary.tasks.items()
    ]


def _changes(release: StoredRelease) -> list[Row]:
    if not (previous := release.manifest["previous"]):
        return [_no_items("first release")]
    try:
        difference = diff(StoredRelease(release.folder.with_name(previous)), release)
    except CxrforgeError as error:
        return [_no_items("unknown") | {"cause": str(error)}]
    groups = Counter(tuple(row[column] for column in CHANGE_COLUMNS) for row in difference.items)
    return [
        dict(zip(CHANGE_COLUMNS, group, strict=True)) | {"items": count}
        for group, count in sorted(groups.items())
    ] or [_no_items("none")]


def _no_items(change: str) -> Row:
    return dict.fromkeys(CHANGE_COLUMNS, "") | {"change": change, "items": 0}
