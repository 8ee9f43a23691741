"""One build of one output folder. Whoever runs it decides where the shards are run."""

import shutil
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack
from functools import cached_property, partial
from pathlib import Path
from typing import Self, TypeVar

import joblib

from pipeline.audit.built import Built, record_build
from pipeline.audit.report import write_report
from pipeline.common.errors import CxrforgeError, RefusedError
from pipeline.common.memory import keep_freed_memory
from pipeline.common.processes import allow_many_open_files
from pipeline.common.steps import RunStep, run_directly
from pipeline.engine.lock import output_lock
from pipeline.engine.mounts import require_every_part, require_source
from pipeline.engine.plan import Plan
from pipeline.engine.publish import error_rows, publish_tables
from pipeline.engine.releasing import Outcome
from pipeline.engine.shard import ShardReport, judge_shard, reuse_shard, run_shard
from pipeline.engine.stages import Items, Masks
from pipeline.engine.summary import Summary, summarise
from pipeline.release.writer import STAGING
from pipeline.settings import Settings
from pipeline.tables.files import PARTIAL
from pipeline.tables.published import Tables
from pipeline.tables.schema import Row
from pipeline.tables.shards import DamagedShardError

# For work on stored results. Part of it holds the interpreter, so more would only queue for that.
MAX_THREADS = 4
T = TypeVar("T")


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
        self._report_notes: list[str] = []
        self._stopped = threading.Event()

    def __enter__(self) -> Self:
        keep_freed_memory()
        allow_many_open_files()
        Tables(self.plan.out).refuse_newer_format()
        with ExitStack() as stack:
            stack.enter_context(output_lock(self.plan.out))
            self._clear_leftovers()
            require_every_part(self.plan)
            self._lock = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._lock.close()

    def stop(self) -> None:
        """Shards in progress give up after their present image."""
        self._stopped.set()

    @cached_property
    def pending(self) -> list[str]:
        """The shards with files to read, the largest first. The others are accepted here."""
        plan = self.plan
        reports = self._on_threads(lambda name: reuse_shard(plan, name, plan.shards[name]))
        for report in filter(None, reports):
            self.accept(report)
        left = [shard for shard in plan.shards if shard not in self._reports]
        return sorted(left, key=lambda shard: -len(plan.shards[shard]))

    @cached_property
    def shards_at_once(self) -> int:
        """One for each worker. With GPUs there are more, so that their batches fill."""
        plan, workers = self.plan, worker_count(self.plan.settings.workers)
        needs_networks = self.pending and Masks.name in plan.stages
        return plan.mask_stage.films_in_flight(workers) if needs_networks else workers

    def read_films(self, on_image: Callable[[], None] = lambda: None) -> None:
        """Runs and accepts the pending shards, on this machine."""
        pending = self.pending
        with ThreadPoolExecutor(self.shards_at_once) as pool:
            try:
                runs = [pool.submit(self.run_shard, shard, on_image) for shard in pending]
                for run in as_completed(runs):
                    self.accept(run.result())
            except BaseException:
                # No shard may be written once another build can take the lock.
                self.stop()
                pool.shutdown(cancel_futures=True)
                raise

    def run_shard(self, shard: str, on_image: Callable[[], None] = lambda: None) -> ShardReport:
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

    def finish(self, step: RunStep = run_directly) -> Summary:
        plan = self.plan
        notes = plan.listing.notes + self.publish(step)
        reports = list(self._reports.values())
        if not plan.findings:
            return summarise(plan, reports, Outcome(notes=notes))
        # If the release is refused, `explain` and `report` must still work on the new tables.
        record_build(plan.out, self._record(Outcome(notes=notes)))
        try:
            outcome = Items.run(plan, step) if Items.name in plan.stages else Outcome()
        except RefusedError as error:
            refusal = {"message": str(error), "gate": error.gate}
            record_build(plan.out, self._record(Outcome(notes=notes)) | {"refusal": refusal})
            page = step("report", self._write_report)
            raise RefusedError(f"{error}\nThe report is {page}.", error.gate) from None
        outcome.notes = notes + outcome.notes
        record_build(plan.out, self._record(outcome))
        page = step("report", self._write_report)
        outcome.notes += self._report_notes
        return summarise(plan, reports, outcome, page)

    def publish(self, step: RunStep = run_directly) -> list[str]:
        """QC, findings and the tables. Returns notes for the summary."""
        if self.plan.findings:
            step("qc-and-findings", partial(self._mending_shards, self._judge))
        return step("tables", partial(self._mending_shards, self._publish_tables))

    @property
    def has_work_left(self) -> bool:
        """Whether something failed that the next build will try again."""
        failed = any(each.to_retry or each.annotation_errors for each in self._reports.values())
        return failed or bool(self.plan.listing.broken or self._report_notes)

    def _mending_shards(self, work: Callable[[], T]) -> T:
        """Runs a shard again if `work` finds its stored results damaged, and then `work` too."""
        mended: set[Path] = set()
        while True:
            try:
                return work()
            except DamagedShardError as error:
                if error.path in mended:
                    raise
                mended.add(error.path)
                self.accept(self.run_shard(error.path.stem))

    def _judge(self) -> None:
        plan, findings = self.plan, self.plan.findings

        def judge(shard: str) -> None:
            report = self._reports[shard]
            if findings and findings.name not in report.fingerprints:
                report.fingerprints[findings.name] = judge_shard(plan, findings, report)

        self._on_threads(judge)

    def _publish_tables(self) -> list[str]:
        # Only a shard that has just been mended is still to be judged.
        self._judge()
        return publish_tables(self.plan, list(self._reports.values()))

    def _write_report(self) -> Path:
        page, self._report_notes = write_report(Built(self.plan.out))
        return page

    def _on_threads(self, work: Callable[[str], T]) -> list[T]:
        """For every shard."""
        threads = min(MAX_THREADS, worker_count(self.plan.settings.workers))
        with ThreadPoolExecutor(threads) as pool:
            return list(pool.map(work, self.plan.shards))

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
    """By default one for each core that this process may use, within a container's quota."""
    return requested or int(joblib.cpu_count())


def run_build(
    build: Build,
    step: RunStep = run_directly,
    read_films: Callable[[Build], None] = Build.read_films,
    when_done: Callable[[Build, Summary], None] = lambda build, summary: None,
) -> Summary:
    with build:
        step("stored-results", lambda: build.pending)
        read_films(build)
        summary = build.finish(step)
        when_done(build, summary)
        return summary
