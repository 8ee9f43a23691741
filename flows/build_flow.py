"""The `build-cxreasonbench` flow: one Prefect task per shard, and one to publish."""

from collections import deque
from collections.abc import Callable

from prefect import flow, get_run_logger, task
from prefect.cache_policies import NO_CACHE
from prefect.futures import PrefectFuture, as_completed
from prefect.task_runners import ThreadPoolTaskRunner

from flows.display import image_progress, summary_text
from flows.request import prepare_build, prepared_build
from pipeline.build import Build, Summary
from pipeline.build.job import worker_count
from pipeline.build.shard import ShardReport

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
    source: str | None = None,
    out: str | None = None,
    config: str | None = None,
    until: str | None = None,
    suites: str | None = None,
    workers: int | None = None,
    version: str | None = None,
    cases: int | str | None = None,
) -> Summary:
    """Build the tables and a release.

    Args:
        source: The collection's folder. Default: the settings' source, or else the demo cohort.
        out: The output folder. Default: the settings' out.
        config: A TOML settings file.
        until: Stop after this table.
        suites: Suite names, separated by commas. Default: all.
        workers: Shards to run at once. Default: one per core.
        version: The release's name. Default: a semantic version, from what changed.
        cases: Cases per task, or "all". Default: 100.
    """
    build = prepared_build() or prepare_build(
        source, out, config, until, suites, workers, version, cases
    )
    at_once = worker_count(build.plan.settings.workers)
    waiting = deque(build.plan.shards)
    running: list[PrefectFuture[ShardReport]] = []
    with build, image_progress(build.image_count) as progress:
        while waiting or running:
            while waiting and len(running) < at_once:
                running.append(process_shard.submit(build, waiting.popleft(), progress.advance))
            finished = next(as_completed(running))
            running.remove(finished)
            build.accept(finished.result())
        progress.announce("Writing the tables and the release")
        summary = publish(build)
    get_run_logger().info("%s", summary_text(summary))
    return summary
