"""The `build-cxreasonbench` flow: one Prefect task per shard, and one to publish."""

import logging
import textwrap
from collections import deque
from collections.abc import Callable, Generator
from contextlib import closing

from prefect import flow, get_run_logger, task
from prefect.artifacts import create_markdown_artifact
from prefect.cache_policies import NO_CACHE
from prefect.futures import PrefectFuture, as_completed
from prefect.runtime import flow_run
from prefect.task_runners import ThreadPoolTaskRunner

from flows.request import prepare_build, prepared_build
from flows.server.interrupted import stop_with_serve, succeed_last_run
from flows.terminal.failures import log_without_tracebacks
from flows.terminal.progress import ImageProgress, image_progress, summary_text
from pipeline.engine import Build, Summary
from pipeline.engine.job import worker_count
from pipeline.engine.shard import ShardReport
from pipeline.engine.workers.pool import stop_idle_workers

MAX_WORKERS = 256


# The stages keep their own fingerprints, which see more than Prefect's cache keys would.
@task(task_run_name="shard-{shard}", cache_policy=NO_CACHE, persist_result=False)
def process_shard(build: Build, shard: str, on_image: Callable[[], None]) -> ShardReport:
    return build.run_shard(shard, on_image)


@task(cache_policy=NO_CACHE, persist_result=False)
def publish(build: Build) -> Summary:
    return build.finish()


@flow(
    name="build-cxreasonbench",
    task_runner=ThreadPoolTaskRunner(max_workers=MAX_WORKERS),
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
    if prepared := prepared_build():
        return _run(*prepared)
    stop_with_serve()
    log_without_tracebacks()
    build = prepare_build(
        source, out, config, until, suites, workers, version, cases, review, accept_drift, fresh
    )
    with build, image_progress(build) as progress:
        return _run(build, progress)


def _run(build: Build, progress: ImageProgress) -> Summary:
    succeed_last_run(build.plan.work, str(flow_run.id))
    on_cluster = build.plan.settings.dask.scheduler and build.pending
    with closing((_shards_on_dask if on_cluster else _shards_here)(build, progress)) as reports:
        for report in reports:
            build.accept(report)
    stop_idle_workers()
    progress.announce("Writing the tables and the release")
    summary = publish(build)
    _tell_prefect(summary)
    return summary.unless_withheld()


def _shards_here(build: Build, progress: ImageProgress) -> Generator[ShardReport, None, None]:
    at_once, waiting = worker_count(build.plan.settings.workers), deque(build.pending)
    running: list[PrefectFuture[ShardReport]] = []
    try:
        while waiting or running:
            while waiting and len(running) < at_once:
                running.append(process_shard.submit(build, waiting.popleft(), progress.advance))
            finished = next(as_completed(running))
            running.remove(finished)
            yield finished.result()
    finally:
        # Prefect waits for the tasks that are running before it lets a flow fail.
        if running:
            build.stop()


def _shards_on_dask(build: Build, progress: ImageProgress) -> Generator[ShardReport, None, None]:
    from flows.cluster import shards_on_dask

    for report in shards_on_dask(build, progress.announce):
        progress.advance(len(build.plan.shards[report.shard]))
        yield report


def _tell_prefect(summary: Summary) -> None:
    text = summary_text(summary)
    get_run_logger().log(logging.WARNING if summary.drift else logging.INFO, "%s", text)
    # Indented, it is a block of code that no file name can break out of.
    markdown = "# Drift\n\n" * bool(summary.drift) + textwrap.indent(text, "    ")
    create_markdown_artifact(markdown, key="cxrforge-summary", description="The build's summary")
