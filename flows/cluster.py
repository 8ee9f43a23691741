"""Runs a build's shards on a Dask cluster that shares the file system (the `dask` extra)."""

import contextlib
import queue
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from typing import Any
from urllib.parse import urlsplit

import distributed
from prefect_dask.task_runners import DaskTaskRunner

from flows.tasks import SHARD_RETRY_SECONDS, ShardWork, process_shard
from flows.terminal.progress import ImageProgress
from pipeline.common.errors import CxrforgeError
from pipeline.engine import Build
from pipeline.engine.orders import Order, orders
from pipeline.engine.shard import ShardReport
from pipeline.settings import DaskSettings

CONNECT_SECONDS, CHECK_SECONDS = 15, 2


class _NoTelemetry(distributed.WorkerPlugin):
    """Loading it imports this package, which turns telemetry off before Prefect is imported."""

    name, idempotent = "cxrforge-no-telemetry", True


def shards_on_dask(
    build: Build, progress: ImageProgress, api_url: str | None = None
) -> Iterator[ShardReport]:
    """In the order that they finish. The scheduler gives a dead worker's shards to another.

    They are Prefect tasks if the workers can reach the server at `api_url`.
    """
    settings = build.plan.settings.dask
    options = {"timeout": CONNECT_SECONDS}
    with DaskTaskRunner(address=settings.scheduler, client_kwargs=options) as runner:
        with _reaching(settings):
            client = _connected(runner)
            client.run_on_scheduler(_NoTelemetry)
            client.register_plugin(_NoTelemetry())
        finished: queue.SimpleQueue[Any] = queue.SimpleQueue()
        # Dask cancels work whose future is let go.
        futures: list[Any] = []
        as_tasks = workers_reach_prefect(str(settings.scheduler), api_url)
        for order in orders(build.plan, build.pending):
            if as_tasks:
                run = runner.submit(
                    process_shard, {"work": ShardWork(order.run), "shard": order.shard}
                )
                run.wrapped_future.add_done_callback(lambda _, own=run: finished.put(own))
            else:
                retries = len(SHARD_RETRY_SECONDS)
                futures.append(client.submit(Order.run, order, pure=False, retries=retries))
                futures[-1].add_done_callback(finished.put)
        for _ in build.pending:
            future = _next_finished(finished, client, settings, progress.announce)
            report = _result(future, settings)
            progress.advance(len(build.plan.shards[report.shard]))
            yield report


def _connected(runner: DaskTaskRunner) -> Any:
    """Dask's own time limit never runs out on a port where something else listens."""
    connecting: Future[Any] = Future()

    def connect() -> None:
        try:
            connecting.set_result(runner.client)
        except Exception as error:
            connecting.set_exception(error)

    threading.Thread(target=connect, daemon=True).start()
    return connecting.result(2 * CONNECT_SECONDS)


def workers_reach_prefect(scheduler: str, api_url: str | None) -> bool:
    """A Prefect task cannot start on a machine that cannot reach the server."""
    return api_url is not None and (_is_loopback(scheduler) or not _is_loopback(api_url))


def _is_loopback(address: str) -> bool:
    host = urlsplit(address if "//" in address else f"//{address}").hostname or ""
    return host in ("localhost", "::1") or host.startswith("127.")


def _next_finished(
    finished: queue.SimpleQueue[Any],
    client: Any,
    settings: DaskSettings,
    announce: Callable[[str], None],
) -> Any:
    alone_since = None
    while True:
        with contextlib.suppress(queue.Empty):
            return finished.get(timeout=CHECK_SECONDS)
        with _reaching(settings):
            has_workers = bool(client.nthreads())
        if has_workers:
            alone_since = None
        elif alone_since is None:
            alone_since = time.monotonic()
            announce(f"Waiting for a worker to join {settings.scheduler}")
        elif time.monotonic() - alone_since > settings.max_wait_seconds:
            raise CxrforgeError(
                f"{settings.scheduler} has had no worker for {settings.max_wait_seconds:g} s. "
                "Start some, or raise dask.max_wait_seconds. Finished work is kept."
            )


def _result(future: Any, settings: DaskSettings) -> ShardReport:
    try:
        report: ShardReport = future.result()
    except distributed.KilledWorker:
        raise CxrforgeError(
            f"One shard has lost several workers of {settings.scheduler} in turn. See their logs, "
            "and give each more memory or time. Finished work is kept."
        ) from None
    except distributed.CancelledError:
        raise _lost(settings) from None
    except RuntimeError as error:
        if "Failed to reach API" not in str(error):
            raise
        raise CxrforgeError(
            f"A worker of {settings.scheduler} says: {error}. Let the workers reach that Prefect "
            "server, or unset PREFECT_API_URL. Finished work is kept."
        ) from None
    return report


@contextlib.contextmanager
def _reaching(settings: DaskSettings) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise CxrforgeError(
            f"The Dask cluster at {settings.scheduler} cannot load cxrforge ({error}). Start its "
            "scheduler and workers from an environment that has cxrforge[dask]."
        ) from None
    # A client that has lost its scheduler fails in many ways.
    except (OSError, RuntimeError, AttributeError, distributed.CancelledError):
        raise _lost(settings) from None


def _lost(settings: DaskSettings) -> CxrforgeError:
    return CxrforgeError(
        f"The Dask scheduler at {settings.scheduler} does not answer. Start it, or correct "
        "dask.scheduler in the settings. Finished work is kept."
    )
