import os
import subprocess
from contextlib import contextmanager

import pytest

from tests.flows.servers import QUICK_SERVER, Server, unused_port
from tests.support import eventually
from tests.unattended.conftest import films, undisturbed  # noqa: F401

PAUSING = """
import pathlib, sys, time

folder = pathlib.Path(__file__).parents[1]

def is_due():
    return (folder / "at once").exists() or any(folder.glob("built/*/measurements/[01].parquet"))

def wait(event, arguments):
    if event == "open" and str(arguments[0]).endswith(".jpg"):
        while (folder / "pause").exists() and is_due():
            (folder / "paused").touch()
            time.sleep(0.05)

sys.addaudithook(wait)
"""


class Pause:
    """Within it, a build into `built` opens no film after its first shard, however fast it is."""

    def __init__(self, folder, environment):
        (folder / "site").mkdir()
        (folder / "site/sitecustomize.py").write_text(PAUSING)
        modules = [str(folder / "site"), *filter(None, [environment.get("PYTHONPATH")])]
        self.environment = environment | {"PYTHONPATH": os.pathsep.join(modules)}
        self._folder = folder

    def __enter__(self):
        (self._folder / "paused").unlink(missing_ok=True)
        (self._folder / "pause").touch()

    def __exit__(self, *_):
        (self._folder / "pause").unlink()

    @contextmanager
    def from_the_start(self):
        (self._folder / "at once").touch()
        with self:
            yield

    def wait(self):
        eventually((self._folder / "paused").exists)


@pytest.fixture
def pause(tmp_path, environment):
    return Pause(tmp_path, environment)


@pytest.fixture
def free_port():
    return unused_port()


@pytest.fixture(scope="session")
def server(environment):
    """One for all the tests that do not stop it."""
    port = unused_port()
    started = Server(port, environment)
    command = ["prefect", "server", "start", "--host", "127.0.0.1", "--port", str(port)]
    command += ["--analytics-off"]
    with subprocess.Popen(command, env=started.environment | QUICK_SERVER) as process:
        try:
            started.ask("GET", "health")
            yield started
            from prefect.events.worker import EventsWorker
            from prefect.logging.handlers import APILogWorker

            # Or what is still unsent would wait at exit for a server long gone.
            for sender in (EventsWorker, APILogWorker):
                sender.drain_all(timeout=10)
        finally:
            process.terminate()
