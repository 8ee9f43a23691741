"""The Prefect tasks of a build.

None is cached by Prefect: the stages keep their own fingerprints, which see more than its keys.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from prefect import get_run_logger, task
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import State
from prefect.runtime import task_run

from pipeline.common.errors import CxrforgeError
from pipeline.common.memory import is_out_of_memory
from pipeline.engine import Build, Summary
from pipeline.engine.shard import ShardReport
from pipeline.questions.suite import Draft
from pipeline.release.gate.run import Gate
from pipeline.release.writer import Release
from pipeline.tables.shards import DamagedShardError

SHARD_RETRY_SECONDS = [2.0, 10.0]
# A film's errors that a disk or a short moment's load can cause. Each is quick to try again.
PASSING_ERRORS = ("unreadable", "out_of_memory")
ERRORS_LOGGED = 20
T = TypeVar("T")


def run_as_task(name: str, work: Callable[[], T]) -> T:
    result: T = _step.with_options(name=name, task_run_name=name)(work)
    return result


@task(cache_policy=NO_CACHE, persist_result=False)
def _step(work: Callable[[], Any]) -> Any:
    result = work()
    if line := _log_line(result):
        get_run_logger().info("%s", line)
    return result


def _log_line(result: object) -> str | None:
    match result:
        case Build(plan=plan):
            return f"{result.image_count:,} images of {plan.listing.name}, in {plan.source}"
        case Summary():
            return "No file has changed since the last build, so there is nothing more to do."
        case Draft(items=items, notes=notes):
            return "\n".join([f"{len(items):,} items", *notes])
        case Gate(results=results):
            return f"{len(results):,} trials of guessing without the image; none found a leak"
        case Release(path=path) | (Path() as path):
            return f"Wrote {path}"
    return None


class ShardWork:
    """A shard's run. It counts the films segmented over all attempts, which reuse each other's."""

    def __init__(self, run: Callable[[], ShardReport]) -> None:
        self._run = run
        self._last: ShardReport | None = None

    def attempt(self) -> ShardReport:
        report = self._run()
        if last := self._last:
            report.segmented += last.segmented
            report.segmented_on = report.segmented_on or last.segmented_on
            report.device_notes = report.device_notes or last.device_notes
        self._last = report
        return report


class _PassingError(CxrforgeError):
    """Films could not be read just now."""


def _may_pass(_task: object, _run: object, state: State[Any]) -> bool:
    """A bad file, a wrong setting or a bug would only fail again."""
    error = state.data
    outside = OSError | DamagedShardError | _PassingError
    return isinstance(error, outside) or (isinstance(error, Exception) and is_out_of_memory(error))


@task(
    name="shard",
    task_run_name="shard-{shard}",
    cache_policy=NO_CACHE,
    persist_result=False,
    retries=len(SHARD_RETRY_SECONDS),
    retry_delay_seconds=SHARD_RETRY_SECONDS,
    retry_condition_fn=_may_pass,
)
def process_shard(work: ShardWork, shard: str) -> ShardReport:
    report, log = work.attempt(), get_run_logger()
    passing = [row for row in report.errors if row["code"] in PASSING_ERRORS]
    # After the last attempt they are rows of `errors`, and count against the error budget.
    if passing and task_run.run_count <= len(SHARD_RETRY_SECONDS):
        raise _PassingError(passing[0]["message"])
    errors = report.errors + report.annotation_errors
    log.info(
        "%d images, %d segmented, %d errors", len(report.images), report.segmented, len(errors)
    )
    for row in errors[:ERRORS_LOGGED]:
        log.warning("%s", row["message"])
    return report
