"""The `build-cxreasonbench` flow. Each step of a build is a task, and so is each shard."""

from collections import deque
from collections.abc import Generator
from contextlib import closing
from functools import partial

from prefect import flow
from prefect.futures import PrefectFuture, as_completed, wait
from prefect.runtime import flow_run
from prefect.settings import get_current_settings
from prefect.task_runners import ThreadPoolTaskRunner

from flows.artifacts import ProgressArtifact, publish_gate, publish_summary
from flows.request import build_request
from flows.server.interrupted import mark_abandoned_run_crashed, stop_with_serve
from flows.tasks import ShardWork, process_shard, run_as_task
from flows.terminal.failures import log_without_tracebacks
from flows.terminal.progress import ImageProgress, image_progress
from pipeline.common.errors import RefusedError
from pipeline.engine import Build, Summary
from pipeline.engine.shard import ShardReport
from pipeline.engine.workers.pool import stop_idle_workers

# Threads start only as they are needed. The build itself says how many shards run at once.
MAX_THREADS = 4096


@flow(
    name="build-cxreasonbench",
    task_runner=ThreadPoolTaskRunner(max_workers=MAX_THREADS),
    persist_result=False,
)
def build_cxreasonbench(
    source: str | list[str] | None = None,
    out: str | None = None,
    config: str | None = None,
    until: str | None = None,
    suites: str | None = None,
    workers: int | None = None,
    version: str | None = None,
    cases: int | str | None = None,
    review: str | None = None,
    accept_drift: bool = False,
    fresh: bool = False,
) -> Summary:
    """Build the tables and a release.

    Args:
        source: The collection's folder, or a list of several. Default: the settings' source, or
            else the demo cohort.
        out: The output folder. Default: the settings' out.
        config: A TOML settings file.
        until: Stop after this table.
        suites: Suite names, separated by commas. Default: all.
        workers: Shards to run at once. Default: one per core.
        version: The release's name. Default: a semantic version, from what changed.
        cases: Cases per task, or "all". Default: 100.
        review: A table of verdicts, saved from the report. It is kept for later builds.
        accept_drift: Write the release even if the settings would withhold it for drift.
        fresh: Sample anew, keeping no case or split of earlier releases.
    """
    log_without_tracebacks()
    request = build_request(
        source, out, config, until, suites, workers, version, cases, review, accept_drift, fresh
    )
    try:
        with stop_with_serve():
            summary = request.run(run_as_task, _read_films)
    except RefusedError as error:
        if error.gate:
            publish_gate(error.gate)
        raise
    publish_summary(summary)
    return summary.unless_withheld()


def _read_films(build: Build) -> None:
    mark_abandoned_run_crashed(build.plan.work, str(flow_run.id))
    run_shards = _shards_on_dask if build.plan.settings.dask.scheduler else _shards_here
    with image_progress(build) as progress:
        if build.pending:
            artifact = ProgressArtifact(progress.total)
            with closing(run_shards(build, progress)) as reports:
                for report in reports:
                    build.accept(report)
                    artifact.advance(len(build.plan.shards[report.shard]))
    stop_idle_workers()


def _shards_here(build: Build, progress: ImageProgress) -> Generator[ShardReport, None, None]:
    """A shard is submitted when there is room for it, so that its task's time is its own."""
    waiting = deque(build.pending)
    running: list[PrefectFuture[ShardReport]] = []
    try:
        while waiting or running:
            while waiting and len(running) < build.shards_at_once:
                shard = waiting.popleft()
                work = ShardWork(partial(build.run_shard, shard, progress.advance))
                running.append(process_shard.submit(work, shard))
            finished = next(as_completed(running))
            running.remove(finished)
            yield finished.result()
    finally:
        # No shard may be written once another build can take the lock.
        if running:
            build.stop()
            wait(running)


def _shards_on_dask(build: Build, progress: ImageProgress) -> Generator[ShardReport, None, None]:
    from flows.cluster import shards_on_dask

    yield from shards_on_dask(build, progress, get_current_settings().api.url)
