"""A Prefect API for the length of one command, on loopback and inside this process.

Prefect's own temporary server is a subprocess, which outlives a killed build.
"""

import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import httpx
import uvicorn
from prefect.events.worker import EventsWorker
from prefect.settings import PREFECT_API_URL, get_current_settings, temporary_settings

from pipeline.errors import CxrforgeError

LOOPBACK = "127.0.0.1"


def answers(api_url: str) -> bool:
    try:
        return httpx.get(f"{api_url.rstrip('/')}/health", timeout=5).status_code < 500
    except httpx.HTTPError:
        return False


@contextmanager
def prefect_api() -> Iterator[None]:
    """The configured server if it answers, so that the run shows there; otherwise our own."""
    configured = get_current_settings().api.url
    if configured and answers(configured):
        yield
        return
    from prefect.server.api.server import create_app

    app = create_app(ephemeral=True)
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=2))
    with socket.create_server((LOOPBACK, 0)) as listener:
        url = f"http://{LOOPBACK}:{listener.getsockname()[1]}/api"
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        while not server.started:
            if not thread.is_alive():
                raise CxrforgeError(
                    f"Prefect cannot open its database in {get_current_settings().home}. Set "
                    "PREFECT_HOME to an empty folder that you can write to."
                )
            time.sleep(0.05)
        try:
            with temporary_settings({PREFECT_API_URL: url}):
                yield
        finally:
            # Task states travel as events; unsent ones would wait at exit for a server long gone.
            EventsWorker.drain_all(timeout=10)
            server.should_exit = True
            thread.join(10)
