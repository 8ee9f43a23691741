"""Serves the deployments, starting a Prefect server first unless there is one."""

import os
import signal
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import prefect
import tzlocal
from prefect.schedules import Cron, Schedule
from prefect.settings import (
    PREFECT_API_URL,
    PREFECT_CLIENT_MAX_RETRIES,
    get_current_settings,
    temporary_settings,
)
from prefect.types.entrypoint import EntrypointType

from flows.build_flow import build_cxreasonbench
from flows.evaluate_flow import evaluate_release
from flows.request import folders, require_dask
from flows.server.interrupted import close_interrupted_runs, host_tag, only_serve_of
from flows.server.local import LOOPBACK, answers
from pipeline.common.errors import CxrforgeError, UsageError
from pipeline.common.processes import module_command, module_environment
from pipeline.qc.rules import load_rules
from pipeline.settings import load_settings

DEPLOYMENT = "default"
STARTUP_SECONDS = 180
# A server on SQLite answers 503 while its database is locked, and its client waits 2, 4, 8 ...
# seconds to try again. Prefect's five tries last a minute, and these about eight.
CLIENT_RETRIES = "8"


def serve(config: Path | None, cron: str | None, port: int) -> None:
    schedule = _schedule(cron) if cron else None
    parameters = {"config": str(config.resolve())} if config else {}
    source, out = _checked(config)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    retries = os.environ.setdefault("PREFECT_CLIENT_MAX_RETRIES", CLIENT_RETRIES)
    with (
        _server(port) as url,
        temporary_settings({PREFECT_API_URL: url, PREFECT_CLIENT_MAX_RETRIES: retries}),
        only_serve_of(url),
    ):
        print(
            f"Serving {build_cxreasonbench.name}/{DEPLOYMENT}: {source} into {out}\n"
            + (f"Schedule: {cron} ({schedule.timezone})\n" if schedule else "")
            + f"Also serving {evaluate_release.name}/{DEPLOYMENT}.\n"
            + f"To start a run:\n  DO_NOT_TRACK=1 PREFECT_API_URL={url} "
            f"prefect deployment run {build_cxreasonbench.name}/{DEPLOYMENT}\nStop with Ctrl-C.",
            flush=True,
        )
        shared: dict[str, Any] = {
            "entrypoint_type": EntrypointType.MODULE_PATH,
            "tags": [host_tag()],
        }
        deployments: list[Any] = [
            build_cxreasonbench.to_deployment(
                DEPLOYMENT, schedule=schedule, parameters=parameters, **shared
            ),
            evaluate_release.to_deployment(DEPLOYMENT, **shared),
        ]
        for name in close_interrupted_runs():
            print(f"Run {name} was cut short. The next run goes on from its work.", flush=True)
        # A run that is due while another is going waits for it.
        prefect.serve(*deployments, limit=1, print_starting_message=False)


def _checked(config: Path | None) -> tuple[str, Path]:
    """A fault in the settings should show now, not in the first scheduled run.

    The source is left unread: at boot its disk may come later, and only a run needs it.
    """
    settings = load_settings(config)
    load_rules(settings, config)
    require_dask(settings, config)
    sources, out = folders(settings)
    for source in sources:
        if not (source.is_dir() and any(source.iterdir())):
            warning = f"Warning: {source} is missing or empty. Runs fail until it is there."
            print(warning, flush=True)
    return ", ".join(str(source.resolve()) for source in sources), out.resolve()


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
        module_command("flows.server.process", *command[1:]),
        env=module_environment(),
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
