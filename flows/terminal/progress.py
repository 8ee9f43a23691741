"""Progress and the closing summary. Users' file names are printed as text, never as markup."""

import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from flows.terminal.tables import table_text
from pipeline.engine import Build, Summary


class ImageProgress:
    """A bar on a terminal; in a log, a line for every tenth of the images."""

    def __init__(self, bar: Progress, total: int) -> None:
        self._bar, self.total, self._done = bar, max(1, total), 0
        self._lock = threading.Lock()
        self._task = bar.add_task("Images", total=total)

    def advance(self, count: int = 1) -> None:
        with self._lock:
            before, self._done = self._done, min(self.total, self._done + count)
            self._bar.update(self._task, completed=self._done)
            new_tenth = 10 * self._done // self.total > 10 * before // self.total
            if new_tenth and self._bar.disable:
                self.announce(f"Images: {self._done:,} of {self.total:,}")

    def announce(self, text: str) -> None:
        self._bar.console.print(text, markup=False, highlight=False)


@contextmanager
def image_progress(build: Build) -> Iterator[ImageProgress]:
    """Of the shards that have files to read."""
    total = sum(len(build.plan.shards[shard]) for shard in build.pending)
    console = Console(stderr=True)
    console.print(f"Found {build.image_count:,} images.", highlight=False)
    is_shown = console.is_terminal and total > 0
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=console, disable=not is_shown) as bar:
        yield ImageProgress(bar, total)
    console.print("Writing the tables and the release", highlight=False)


def summary_text(summary: Summary) -> str:
    lines = [
        f"Source: {summary.source_name}",
        f"Images read: {summary.read:,} ({summary.segmented:,} segmented in this run)",
    ]
    by_source = summary.release.counts.get("items_by_source", {}) if summary.release else {}
    lines[1:1] = [
        f"  {own['source']}: {own['images']:,} images"
        + (f", {by_source.get(own['source'], 0):,} items" if summary.release else "")
        + (" (restricted)" if own["restricted"] else "")
        for own in summary.collections
    ]
    if summary.segmented_on:
        lines.append(f"Segmented on: {'; '.join(summary.segmented_on)}")
    if others := summary.other_objects:
        lines.append(f"DICOM objects that are not films: {others.total():,} ({_counts(others)})")
    if summary.absent:
        lines.append(f"Listed but absent: {len(summary.absent):,}, such as {summary.absent[0]}")
    if summary.errors:
        lines.append(
            f"Errors: {summary.errors.total():,} ({_counts(summary.errors)}); see the errors table"
        )
    # A collection with no chest films would give a table of zeros.
    if summary.rejected or any(task.passed or task.rejections for task in summary.tasks.values()):
        reasons = f" (rules failed: {_counts(summary.rejections)})" if summary.rejections else ""
        lines += [f"Rejected by image QC: {summary.rejected:,}{reasons}", _task_table(summary)]
    lines += [f"Note: {note}" for note in summary.device_notes + summary.notes]
    lines.append(f"Tables: {summary.out / 'tables'}")
    if release := summary.release:
        by_suite = ", ".join(
            f"{suite} {sum(task['items'] for task in tasks.values()):,}"
            for suite, tasks in release.counts["suites"].items()
        )
        counts = release.counts
        lines.append(f"Items: {counts['items']:,} in {counts['cases']:,} cases ({by_suite})")
        lines.append(f"Release: {release.path}{'' if release.is_new else ' (unchanged)'}")
    elif summary.last_stage == "items" and not summary.withheld:
        lines.append("Items: 0. No release was written, because no task had enough cases.")
    if summary.report:
        lines.append(f"Report: {summary.report}")
    lines += [f"WARNING, DRIFT: {line}." for line in summary.drift]
    return "\n".join(lines)


def _task_table(summary: Summary) -> str:
    suites = summary.release.counts["suites"] if summary.release else {}
    cases = {name: count["cases"] for name, count in suites.get("cxreasonbench", {}).items()}
    rows = []
    for name, task in summary.tasks.items():
        figures = (task.passed, task.normal, task.abnormal, task.borderline)
        released = "withheld" if summary.withheld else f"{cases.get(name, 0):,}"
        mark = "*" if task.status == "experimental" else ""
        rows.append(
            [
                name + mark,
                *(f"{figure:,}" for figure in figures),
                released,
                _counts(task.rejections, 1),
            ]
        )
    headings = ("Task", "Pass QC", "Normal", "Abnormal", "Borderline", "Cases", "Rule failed most")
    lines = table_text(headings, rows, left=(0, len(headings) - 1)).splitlines()
    if any(task.status == "experimental" for task in summary.tasks.values()):
        lines.append(
            " * Experimental: measured, but released only if release.experimental_tasks names it."
        )
    return "\n".join([*lines, ""])


def _counts(counts: Counter[str], most: int | None = None) -> str:
    return ", ".join(f"{name} {count:,}" for name, count in counts.most_common(most))
