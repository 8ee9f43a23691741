"""One build of one output folder. Whoever runs it decides where the shards are run."""

import os
import shutil
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property, partial
from pathlib import Path
from typing import Self

import filelock

from pipeline.audit.built import Built, record_build
from pipeline.audit.report import write_report
from pipeline.common.errors import CxrforgeError, RefusedError
from pipeline.common.memory import keep_freed_memory
from pipeline.engine.mounts import require_every_part, require_source
from pipeline.engine.plan import Plan
from pipeline.engine.publish import error_rows, publish_tables
from pipeline.engine.releasing import Outcome, release_stage
from pipeline.engine.shard import ShardReport, judge_shard, reuse_shard, run_shard
from pipeline.engine.summary import Summary, summarise
from pipeline.release.writer import STAGING
from pipeline.settings import Settings
from pipeline.tables.files import PARTIAL
from pipeline.tables.published import Tables
from pipeline.tables.schema import Row
from pipeline.tables.shards import DamagedShardError

# Part of the work holds the interpreter, so more threads would only queue for it.
REFRESH_THREADS = 4


class Build:
    """Enter it, pass the result of each of the `pending` shards to `accept`, then `finish`."""

    def __init__(
        self,
        source: Path | Sequence[Path],
        out: Path,
        settings: Settings,
        *,
        config: Path | None = None,
        until: str | None = None,
        suites: Sequence[str] = (),
    ) -> None:
        self.plan = Plan(source, out, settings, config, until, suites)
        self.image_count = len(self.plan.listing.records)
        self._reports: dict[str, ShardReport] = {}
        self._stopped = threading.Event()
        self._pool = ThreadPoolExecutor(worker_count(settings.workers))
        self._started: dict[str, Future[ShardReport]] = {}
        self._lock = filelock.FileLock(self.plan.work / "lock", thread_local=False)

    def __enter__(self) -> Self:
        keep_freed_memory()
        Tables(self.plan.out).refuse_newer_format()
        self.plan.work.mkdir(parents=True, exist_ok=True)
        try:
            self._lock.acquire(timeout=0)
        except filelock.Timeout:
            raise CxrforgeError(
                f"Another build is writing to {self.plan.out}. Wait for it, or use another --out."
            ) from None
        try:
            self._clear_leftovers()
            require_every_part(self.plan)
        except BaseException:
            self._lock.release()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        # No shard may be written once another build can take the lock.
        self._pool.shutdown(cancel_futures=True)
        self._lock.release()

    def stop(self) -> None:
        """Shards in progress give up after their present image."""
        self._stopped.set()

    @cached_property
    def pending(self) -> list[str]:
        """The shards with files to read, the largest first. The others are finished here."""
        plan = self.plan
        with ThreadPoolExecutor(min(REFRESH_THREADS, worker_count(plan.settings.workers))) as pool:
            reports = pool.map(partial(reuse_shard, plan), plan.shards, plan.shards.values())
            try:
                for report in filter(None, reports):
                    self.accept(report)
            finally:
                pool.shutdown(cancel_futures=True)
        left = [shard for shard in plan.shards if shard not in self._reports]
        return sorted(left, key=lambda shard: -len(plan.shards[shard]))

    def get_ahead(self, on_image: Callable[[], None] = lambda: None) -> None:
        """Starts on the pending shards at once. `run_shard` then waits for what was started."""
        self._started = {s: self._pool.submit(self._run_shard, s, on_image) for s in self.pending}

    def run_shard(self, shard: str, on_image: Callable[[], None] = lambda: None) -> ShardReport:
        started = self._started.pop(shard, None)
        return started.result() if started else self._run_shard(shard, on_image)

    def _run_shard(self, shard: str, on_image: Callable[[], None]) -> ShardReport:
        def after_each_image() -> None:
            if self._stopped.is_set():
                raise CxrforgeError("The build was stopped.")
            on_image()

        return run_shard(self.plan, shard, self.plan.shards[shard], after_each_image)

    def accept(self, report: ShardReport) -> None:
        if any(row["code"] == "unreadable" for row in report.errors):
            require_source(self.plan)
        self._reports[report.shard] = report
        reports = list(self._reports.values())
        errors = [row for report in reports for row in report.errors]
        films = self.image_count - sum(len(report.other_objects) for report in reports)
        allowed = self.plan.settings.errors.allowed(films)
        if len(errors) > allowed:
            Tables(self.plan.out).publish_rows("errors", error_rows(self.plan, reports))
            causes = Counter(row["code"] for row in errors).most_common()
            raise CxrforgeError(
                f"Stopped: {len(errors)} of {films:,} images have failed "
                f"({', '.join(f'{count} {code}' for code, count in causes)}), and the error budget "
                f"is {allowed}. The first is {errors[0]['message']}\nAll are listed in "
                f"{self.plan.out / 'tables' / 'errors'}. Mend them, or raise errors.max_files or "
                "errors.max_share in the settings. Finished work is kept."
            )

    def finish(self) -> Summary:
        plan = self.plan
        notes = plan.listing.notes + self.publish()
        reports = list(self._reports.values())
        if "findings" not in plan.stages:
            return summarise(plan, reports, Outcome(notes=notes))
        # If the release is refused, `explain` and `report` must still work on the new tables.
        record_build(plan.out, self._record(Outcome(notes=notes)))
        try:
            outcome = release_stage(plan) if "items" in plan.stages else Outcome()
        except RefusedError as error:
            refusal = {"message": str(error), "gate": error.gate}
            record_build(plan.out, self._record(Outcome(notes=notes)) | {"refusal": refusal})
            page, _ = write_report(Built(plan.out))
            raise RefusedError(f"{error}\nThe report is {page}.", error.gate) from None
        outcome.notes = notes + outcome.notes
        record_build(plan.out, self._record(outcome))
        page, report_notes = write_report(Built(plan.out))
        outcome.notes += report_notes
        return summarise(plan, reports, outcome, page)

    def publish(self) -> list[str]:
        """The tables. Returns notes for the summary."""
        mended: set[Path] = set()
        while True:
            try:
                self._judge()
                return publish_tables(self.plan, list(self._reports.values()))
            except DamagedShardError as error:
                if error.path in mended:
                    raise
                mended.add(error.path)
                self.accept(self.run_shard(error.path.stem))

    def _judge(self) -> None:
        if (findings := self.plan.findings) is None:
            return
        reports = list(self._reports.values())
        with ThreadPoolExecutor(REFRESH_THREADS) as pool:
            judged = pool.map(partial(judge_shard, self.plan, findings), reports)
            for report, fingerprint in zip(reports, judged, strict=True):
                report.fingerprints[findings.name] = fingerprint

    def _clear_leftovers(self) -> None:
        """Of a build that was killed. Nothing else writes here while the lock is held."""
        for folder in (self.plan.out / STAGING, *self.plan.out.glob(f"releases/.*{PARTIAL}")):
            shutil.rmtree(folder, ignore_errors=True)
        for folder in (self.plan.work, self.plan.out / "tables"):
            for path in folder.rglob(f".*{PARTIAL}"):
                path.unlink(missing_ok=True)

    def _record(self, outcome: Outcome) -> Row:
        plan, listing = self.plan, self.plan.listing
        source = {"name": listing.name, "path": str(plan.source), "images": self.image_count}
        return {
            "source": source
            | {"absent": len(listing.absent), "collections": listing.collections()},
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
    """Without Prefect."""
    with build:
        build.get_ahead()
        for shard in build.pending:
            build.accept(build.run_shard(shard))
        return build.finish()
