"""One build of one output folder. Whoever runs it decides where the shards are run."""

import os
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Self

import filelock

from pipeline.audit.built import Built, record_build
from pipeline.audit.report import write_report
from pipeline.build.plan import Plan
from pipeline.build.publish import publish_errors, publish_tables
from pipeline.build.releasing import Outcome, release_stage
from pipeline.build.shard import ShardReport, ShardRun
from pipeline.build.summary import Summary, summarise
from pipeline.errors import CxrforgeError
from pipeline.settings import Settings
from pipeline.tables.published import Tables
from pipeline.tables.schema import Row


class Build:
    """Enter it, pass each shard's `run_shard` result to `accept`, then `finish`."""

    def __init__(
        self,
        source: Path,
        out: Path,
        settings: Settings,
        *,
        config: Path | None = None,
        until: str | None = None,
        suites: Sequence[str] = (),
    ) -> None:
        self.plan = Plan(source, out, settings, config, until, suites)
        self.image_count = len(self.plan.listing.records)
        self._reports: list[ShardReport] = []
        self._stopped = threading.Event()
        self._lock = filelock.FileLock(self.plan.work / "lock", thread_local=False)

    def __enter__(self) -> Self:
        Tables(self.plan.out).refuse_newer_format()
        self.plan.work.mkdir(parents=True, exist_ok=True)
        try:
            self._lock.acquire(timeout=0)
        except filelock.Timeout:
            raise CxrforgeError(
                f"Another build is writing to {self.plan.out}. Wait for it, or use another --out."
            ) from None
        return self

    def __exit__(self, *_: object) -> None:
        self._stopped.set()
        self._lock.release()

    def run_shard(self, shard: str, on_image: Callable[[], None] = lambda: None) -> ShardReport:
        def after_each_image() -> None:
            if self._stopped.is_set():
                raise CxrforgeError("The build was stopped.")
            on_image()

        return ShardRun(self.plan, shard).run(after_each_image)

    def accept(self, report: ShardReport) -> None:
        self._reports.append(report)
        errors = [row for report in self._reports for row in report.errors]
        allowed = self.plan.settings.errors.allowed(self.image_count)
        if len(errors) > allowed:
            publish_errors(self.plan, self._reports)
            causes = Counter(row["code"] for row in errors).most_common()
            raise CxrforgeError(
                f"Stopped: {len(errors)} of {self.image_count:,} images have failed "
                f"({', '.join(f'{count} {code}' for code, count in causes)}), and the error budget "
                f"is {allowed}. The first is {errors[0]['message']}\nAll are listed in "
                f"{self.plan.out / 'tables' / 'errors'}. Mend them, or raise errors.max_files or "
                "errors.max_share in the settings. Finished work is kept."
            )

    def finish(self) -> Summary:
        plan = self.plan
        notes = plan.listing.notes + publish_tables(plan, self._reports)
        if "findings" not in plan.stages:
            return summarise(plan, self._reports, Outcome(notes=notes))
        # If the release is refused, `explain` and `report` must still work on the new tables.
        record_build(plan.out, self._record(Outcome(notes=notes)))
        outcome = release_stage(plan) if "items" in plan.stages else Outcome()
        outcome.notes = notes + outcome.notes
        record_build(plan.out, self._record(outcome))
        page, report_notes = write_report(Built(plan.out))
        outcome.notes += report_notes
        return summarise(plan, self._reports, outcome, page)

    def _record(self, outcome: Outcome) -> Row:
        plan, listing = self.plan, self.plan.listing
        source = {"name": listing.name, "path": str(plan.source), "images": self.image_count}
        return {
            "source": source | {"absent": len(listing.absent)},
            "restricted": listing.restricted or plan.settings.release.restricted,
            "max_pixels": plan.settings.images.max_pixels,
            "left_out": dict.fromkeys(plan.settings.images.exclude, "images.exclude names it"),
            "experimental_tasks": plan.settings.release.experimental_tasks,
            "rules": plan.rules.model_dump(mode="json"),
            "fingerprints": plan.fingerprints | {"weights": plan.mask_stage.segmenter.fingerprint},
            "release": outcome.release and outcome.release.path.name,
            "notes": outcome.notes,
            "drift": outcome.drift,
            "withheld": outcome.withheld,
        }


def worker_count(requested: int | None) -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return requested or min(cores or 1, 16)


def run_build(build: Build) -> Summary:
    """Without Prefect, on threads."""
    with ThreadPoolExecutor(worker_count(build.plan.settings.workers)) as pool, build:
        for report in pool.map(build.run_shard, build.plan.shards):
            build.accept(report)
        return build.finish()
