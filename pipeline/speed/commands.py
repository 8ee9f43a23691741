"""Times the command line as a user would run it, with the memory of every process it starts."""

import contextlib
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import psutil

from pipeline.common.errors import CxrforgeError
from pipeline.common.processes import module_command, module_environment

SAMPLE_SECONDS = 0.2


class Cost(NamedTuple):
    seconds: float
    gigabytes: float


def timed(scratch: Path, *arguments: object) -> Cost:
    """Libraries that processes share are counted in each, so the memory is an upper bound."""
    command = module_command("flows", *arguments)
    environment = module_environment(PREFECT_HOME=str(scratch / "prefect"))
    environment.pop("PREFECT_API_URL", None)
    peak, started = 0, time.perf_counter()
    with (
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen(command, env=environment, stdout=log, stderr=log) as process,
    ):
        while process.poll() is None:
            peak = max(peak, _resident(process.pid))
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(SAMPLE_SECONDS)
        if process.returncode:
            log.seek(0)
            raise CxrforgeError(f"`{' '.join(command)}` failed:\n{log.read()[-2000:]}")
    return Cost(time.perf_counter() - started, peak / 1e9)


def _resident(pid: int) -> int:
    with contextlib.suppress(psutil.Error):
        root = psutil.Process(pid)
        return sum(process.memory_info().rss for process in (root, *root.children(recursive=True)))
    return 0
