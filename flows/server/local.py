"""A Prefect API for the length of one command, on loopback.

It starts in a process of its own while the build gets on with its work, and ends when the command
does, however that ends. Prefect's own temporary server would outlive a killed build.
"""

import os
import re
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

from pipeline.common.errors import CxrforgeError
from pipeline.common.processes import module_command, module_environment

LOOPBACK = "127.0.0.1"
# A variable or a key that gives the address, or moves the profiles that may.
NAMES_A_SERVER = re.compile(r"prefect_api_url|(url|home|profiles_path)\W*=", re.IGNORECASE)


def answers(api_url: str) -> bool:
    import httpx

    try:
        return httpx.get(f"{api_url.rstrip('/')}/health", timeout=5).status_code < 500
    except httpx.HTTPError:
        return False


def configured_server_answers() -> bool:
    if not _may_be_configured():
        return False
    from prefect.settings import get_current_settings

    url = get_current_settings().api.url
    return bool(url and answers(url))


def _may_be_configured() -> bool:
    """Importing Prefect to ask takes two seconds, a third of a rebuild with nothing to do."""
    home = Path(os.environ.get("PREFECT_HOME", "~/.prefect")).expanduser()
    profiles = os.environ.get("PREFECT_PROFILES_PATH", home / "profiles.toml")
    texts = list(os.environ)
    for path in map(Path, (profiles, "prefect.toml", "pyproject.toml", ".env")):
        with suppress(OSError):
            texts.append(path.expanduser().read_text(errors="replace"))
    return any(map(NAMES_A_SERVER.search, texts))


class TemporaryServer:
    def __enter__(self) -> Self:
        self._process = subprocess.Popen(
            module_command("flows.server.temporary_api"),
            env=module_environment(),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
            start_new_session=True,
        )
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self._process.communicate(timeout=15)
        except subprocess.TimeoutExpired:
            self._process.kill()

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Waits for it to start."""
        from prefect.events.worker import EventsWorker
        from prefect.settings import PREFECT_API_URL, get_current_settings, temporary_settings

        assert self._process.stdout
        if not (url := self._process.stdout.readline().strip()):
            raise CxrforgeError(
                f"Prefect cannot open its database in {get_current_settings().home}. Check the "
                "free space there, or set PREFECT_HOME to an empty folder that you can write to."
            )
        try:
            with temporary_settings({PREFECT_API_URL: url}):
                yield
        finally:
            # Task states travel as events; unsent ones would wait at exit for a server long gone.
            EventsWorker.drain_all(timeout=10)
