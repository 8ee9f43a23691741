"""What becomes of a run when it or `serve` is killed, or its machine loses power."""

import contextlib
import os
import socket
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from uuid import UUID

import filelock
import psutil
from prefect import get_client
from prefect.client.schemas.filters import FlowRunFilter
from prefect.settings import get_current_settings
from prefect.states import Crashed

from pipeline.common.errors import CxrforgeError
from pipeline.common.fingerprint import digest
from pipeline.tables.files import replacing

SERVE_PID = "CXRFORGE_SERVE_PID"
WATCH_SECONDS = 0.5
LAST_RUN = "flow-run"
UNFINISHED = ["PENDING", "RUNNING", "CANCELLING"]


def host_tag() -> str:
    """On the deployments, and so on their runs: other machines may share the server."""
    return f"cxrforge-on-{socket.gethostname()}"


@contextlib.contextmanager
def only_serve_of(url: str) -> Iterator[None]:
    """A second one would take the first one's runs for dead."""
    home = get_current_settings().home
    home.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(home / f"cxrforge-serve-{digest(url, host_tag())}.lock")
    try:
        lock.acquire(timeout=0)
    except filelock.Timeout:
        raise CxrforgeError(
            f"Another `cxrforge serve` is using {url}. Stop it first. To build a second "
            "collection through it, start a run with -p config=FILE."
        ) from None
    os.environ[SERVE_PID] = str(os.getpid())
    try:
        yield
    finally:
        lock.release()


@contextlib.contextmanager
def stop_with_serve() -> Iterator[None]:
    """Left behind, a run would hold its folder against the next, with no server to report to."""

    def watch(pid: int) -> None:
        with contextlib.suppress(psutil.NoSuchProcess):
            serve = psutil.Process(pid)
            while serve.is_running() and serve.status() != psutil.STATUS_ZOMBIE:
                time.sleep(WATCH_SECONDS)
        os._exit(1)

    if pid := os.environ.get(SERVE_PID):
        threading.Thread(target=watch, args=(int(pid),), daemon=True).start()
    try:
        yield
    except (SystemExit, BrokenPipeError):
        # Printing to a dead `serve` raises these. The watch then ends the run, before Prefect
        # can record that as the cause.
        if pid:
            time.sleep(4 * WATCH_SECONDS)
        raise


def mark_abandoned_run_crashed(folder: Path, run_id: str) -> None:
    """Whoever holds a folder knows that the run before is over, whatever Prefect believes."""
    with contextlib.suppress(OSError, ValueError):
        last = UUID((folder / LAST_RUN).read_text())
        _mark_crashed({"id": {"any_": [last], "not_any_": [run_id]}}, "The build was killed")
    with replacing(folder / LAST_RUN) as path:
        path.write_text(run_id)


def close_interrupted_runs() -> list[str]:
    """Prefect would show them as running for ever. Returns their names."""
    return _mark_crashed(
        {"tags": {"all_": [host_tag()]}}, "`cxrforge serve` or its machine stopped"
    )


def _mark_crashed(which: dict[str, Any], event: str) -> list[str]:
    left = FlowRunFilter.model_validate(which | {"state": {"type": {"any_": UNFINISHED}}})
    cause = f"{event} during this run. Finished work is kept."
    with get_client(sync_client=True) as client:
        runs = client.read_flow_runs(flow_run_filter=left)
        for run in runs:
            client.set_flow_run_state(run.id, Crashed(message=cause), force=True)
    return [run.name for run in runs]
