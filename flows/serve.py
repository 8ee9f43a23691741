"""Serves the deployments, starting a Prefect server first unless there is one."""

import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import prefect
import tzlocal
from prefect.schedules import Cron, Schedule
from prefect.settings import PREFECT_API_URL, get_current_settings, temporary_settings
from prefect.types.entrypoint import EntrypointType

from flows.build_flow import build_cxreasonbench
from flows.evaluate_flow import evaluate_release
from flows.local_server import LOOPBACK, answers
from flows.request import prepare_build
from pipeline.errors import CxrforgeError, UsageError

DEPLOYMENT = "default"
STARTUP_SECONDS = 180


def serve(config: Path | None, cron: str | None, port: int) -> None:
    schedule = _schedule(cron) if cron else None
    parameters = {"config": str(config.resolve())} if config else {}
    # A fault in the settings should show now, not in the first scheduled run.
    plan = prepare_build(config=parameters.get("config")).plan
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with _server(port) as url, temporary_settings({PREFECT_API_URL: url}):
        print(
            f"Serving {build_cxreasonbench.name}/{DEPLOYMENT}: {plan.source} into {plan.out}\n"
            + (f"Schedule: {cron} ({schedule.timezone})\n" if schedule else "")
            + f"Also serving {evaluate_release.name}/{DEPLOYMENT}.\n"
            + f"To start a run:\n  DO_NOT_TRACK=1 PREFECT_API_URL={url} "
            f"prefect deployment run {build_cxreasonbench.name}/{DEPLOYMENT}\nStop with Ctrl-C.",
            flush=True,
        )
        by_module = EntrypointType.MODULE_PATH
        deployments: list[Any] = [
            build_cxreasonbench.to_deployment(
                DEPLOYMENT, schedule=schedule, parameters=parameters, entrypoint_type=by_module
            ),
            evaluate_release.to_deployment(DEPLOYMENT, entrypoint_type=by_module),
        ]
        # A run that is due while another is going waits for it.
        prefect.serve(*deployments, limit=1, print_starting_message=False)


def _schedule(cron: str) -> Schedule:
    try:
        return Cron(cron, timezone=tzlocal.get_localzone_name() or "UTC")
    except ValueError:
        raise UsageError(
            f"'{cron}' is not a cron expression. Give five fields in quotes, such as \"0 2 * * *\"."
        ) from None


@contextmanager
def _server(port: int) -> Iterator[str]:
    own = f"http://{LOOPBACK}:{port}/api"
    url = (get_current_settings().api.url or own).rstrip("/")
    if answers(url):
        yield url
        return
    if url.replace("//localhost:", f"//{LOOPBACK}:") != own:
        raise CxrforgeError(
            f"The Prefect server at {url} does not answer. Start it, or unset PREFECT_API_URL."
        )
    try:
        socket.create_server((LOOPBACK, port)).close()
    except OSError as error:
        raise CxrforgeError(
            f"Port {port} cannot be used ({error.strerror}). Give another --port."
        ) from None
    print(f"Starting a Prefect server at http://{LOOPBACK}:{port}", flush=True)
    command = [
        "prefect",
        "server",
        "start",
        "--host",
        LOOPBACK,
        "--port",
        str(port),
        "--analytics-off",
    ]
    process = subprocess.Popen(
        [sys.executable, "-m", "flows.server_process", *command[1:]],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        start_new_session=True,
    )
    try:
        deadline = time.monotonic() + STARTUP_SECONDS
        while not answers(own):
            if process.poll() is not None or time.monotonic() > deadline:
                raise CxrforgeError(
                    f"The Prefect server did not start. Run `{' '.join(command)}` to see why."
                )
            time.sleep(0.3)
        yield own
    finally:
        process.terminate()
        try:
            process.wait(15)
        except subprocess.TimeoutExpired:
            process.kill()
