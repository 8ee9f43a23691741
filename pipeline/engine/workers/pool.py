"""Starts workers, lends them out, and replaces one that crashes or hangs."""

import atexit
import contextlib
import math
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

from pipeline.common.errors import CxrforgeError, ImageError
from pipeline.common.processes import module_command, module_environment
from pipeline.engine.workers.messages import ASK, BAD_IMAGE, Channel, new_shared_file
from pipeline.segmentation.protocol import SEGMENTER, Runner

STARTUP_SECONDS = 300
WATCH_SECONDS = 0.25
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


class _DiedError(Exception):
    """The message is the cause."""


class _HungError(Exception):
    """The message says for how long."""


class _Process:
    def __init__(self) -> None:
        shared_file = new_shared_file()
        passed = [] if shared_file is None else [shared_file]
        self._process = process = subprocess.Popen(
            module_command("pipeline.engine.workers", *passed),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            pass_fds=passed,
            env=module_environment(**ONE_THREAD),
            # Ctrl-C is for the build, which then closes the pipes.
            start_new_session=True,
        )
        assert process.stdin and process.stdout
        self._pipes = process.stdin, process.stdout
        self._channel = Channel(process.stdout, process.stdin, shared_file)
        for file in passed:
            os.close(file)
        self._deadline, self._hung = math.inf, False
        threading.Thread(target=self._kill_if_late, daemon=True).start()
        try:
            self.exchange(None, STARTUP_SECONDS)
        except (_DiedError, _HungError) as error:
            raise CxrforgeError(
                f"A worker process did not start ({error}). Check the free memory, and run "
                f"`{sys.executable} -m pipeline.engine.workers < /dev/null` to see why."
            ) from None

    def exchange(self, message: tuple[object, ...] | None, seconds: float) -> tuple[Any, ...]:
        self._deadline = time.monotonic() + seconds
        try:
            if message:
                self._channel.send(*message)
            return self._channel.from_worker()
        except (EOFError, OSError, pickle.UnpicklingError):
            status = self.stop()
            if self._hung:
                raise _HungError(f"no answer in {seconds:g} s") from None
            cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
            raise _DiedError(cause) from None
        finally:
            self._deadline = math.inf

    def stop(self) -> int:
        self._process.kill()
        for pipe in self._pipes:
            with contextlib.suppress(OSError):
                pipe.close()
        return self._process.wait()

    def _kill_if_late(self) -> None:
        while self._process.returncode is None:
            if time.monotonic() > self._deadline:
                self._hung = True
                self._process.kill()
            time.sleep(WATCH_SECONDS)


_idle: list[_Process] = []


class Worker:
    """For one thread. It takes a process only when it is first given a job."""

    def __init__(self, runner: Callable[[str], Runner], seconds: float) -> None:
        self._runner, self._seconds = runner, seconds
        self._process: _Process | None = None
        # Of the segmenter's network, once that has been asked.
        self.arithmetic: str | None = None

    def do(self, job: Callable[..., Any], *arguments: object) -> Any:
        """`job` is a method of `FilmJobs`."""
        # The first death may not be the film's doing: memory ran short, or someone killed it.
        with contextlib.suppress(_DiedError):
            return self._attempt(self._process or _take(), job, arguments)
        try:
            return self._attempt(_Process(), job, arguments)
        except _DiedError as cause:
            message = f"the process that read it crashed twice ({cause}). Export it again."
            raise ImageError("crashed", message, retry=True) from None

    def release(self) -> None:
        if self._process:
            _idle.append(self._process)
            self._process = None

    def _attempt(
        self, process: _Process, job: Callable[..., Any], arguments: tuple[object, ...]
    ) -> Any:
        self._process = None
        try:
            kind, content = process.exchange((job, arguments, self._seconds), self._seconds)
            while kind == ASK:
                network, inputs = content
                runner = self._runner(network)
                kind, content = process.exchange((runner(inputs),), self._seconds)
                self.arithmetic = runner.arithmetic if network == SEGMENTER else self.arithmetic
        except _HungError as error:
            message = f"reading it hung ({error}). Export it again, or raise images.max_seconds."
            raise ImageError("timed_out", message, retry=True) from None
        except BaseException:
            # It is left in the middle of a job, and cannot take another.
            process.stop()
            raise
        self._process = process
        if kind == BAD_IMAGE:
            code, message, retry = content
            raise ImageError(code, message, retry=retry)
        return content


def _take() -> _Process:
    try:
        return _idle.pop()
    except IndexError:
        return _Process()


@atexit.register
def stop_idle_workers() -> None:
    while _idle:
        _idle.pop().stop()
