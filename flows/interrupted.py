"""What becomes of a run when `serve` is killed, or its machine loses power."""

import contextlib
import os
import socket
import threading
import time
from collections.abc import Iterator

import filelock
import psutil
from prefect import get_client
from prefect.client.schemas.filters import FlowRunFilter
from prefect.settings import get_current_settings
from prefect.states import Crashed

from pipeline.errors import CxrforgeError
from pipeline.fingerprint import digest

SERVE_PID = "CXRFORGE_SERVE_PID"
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


def stop_with_serve() -> None:
    """Left behind, a run would hold its folder against the next, with no server to report to."""

    def watch(pid: int) -> None:
        with contextlib.suppress(psutil.NoSuchProcess):
            serve = psutil.Process(pid)
            while serve.is_running() and serve.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.5)
        os._exit(1)

    if pid := os.environ.get(SERVE_PID):
        threading.Thread(target=watch, args=(int(pid),), daemon=True).start()


def close_interrupted_runs() -> list[str]:
    """Prefect would show them as running for ever. Returns their names."""
    left = FlowRunFilter.model_validate(
        {"tags": {"all_": [host_tag()]}, "state": {"type": {"any_": UNFINISHED}}}
    )
    cause = "`cxrforge serve` or its machine stopped during this run. Finished work is kept."
    with get_client(sync_client=True) as client:
        runs = client.read_flow_runs(flow_run_filter=left)
        for run in runs:
            client.set_flow_run_state(run.id, Crashed(message=cause), force=True)
    return [run.name for run in runs]
