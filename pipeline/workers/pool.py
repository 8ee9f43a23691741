"""Starts workers, lends them out, and replaces one that crashes or hangs."""

import atexit
import contextlib
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from typing import IO, Any

from pipeline.errors import CxrforgeError, ImageError
from pipeline.segmentation.protocol import SEGMENTER, Runner
from pipeline.workers.messages import ASK, BAD_IMAGE, from_worker, send

STARTUP_SECONDS = 300
PIPE_BYTES = 1 << 20
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


class _DiedError(Exception):
    """The message is the cause."""


class _HungError(Exception):
    """The message says for how long."""


class _Process:
    def __init__(self) -> None:
        modules = os.pathsep.join(map(os.path.abspath, sys.path))
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "pipeline.workers"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | ONE_THREAD | {"PYTHONPATH": modules},
            # Ctrl-C is for the build, which then closes the pipes.
            start_new_session=True,
        )
        for pipe in (self._process.stdin, self._process.stdout):
            _widen(pipe)
        try:
            self.exchange(None, STARTUP_SECONDS)
        except (_DiedError, _HungError) as error:
            raise CxrforgeError(
                f"A worker process did not start ({error}). Check the free memory, and run "
                f"`{sys.executable} -m pipeline.workers < /dev/null` to see why."
            ) from None

    def exchange(self, message: tuple[object, ...] | None, seconds: float) -> tuple[Any, ...]:
        process, too_late = self._process, threading.Event()
        assert process.stdin and process.stdout

        def give_up() -> None:
            too_late.set()
            process.kill()

        clock = threading.Timer(seconds, give_up)
        clock.daemon = True
        clock.start()
        try:
            if message:
                send(process.stdin, *message)
            return from_worker(process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            status = self.stop()
            if too_late.is_set():
                raise _HungError(f"no answer in {seconds:g} s") from None
            cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
            raise _DiedError(cause) from None
        finally:
            clock.cancel()

    def stop(self) -> int:
        self._process.kill()
        for pipe in (self._process.stdin, self._process.stdout):
            with contextlib.suppress(OSError):
                assert pipe
                pipe.close()
        return self._process.wait()


_idle: list[_Process] = []


class Worker:
    """For one thread. It takes a process only when it is first given a job."""

    def __init__(self, runner: Callable[[str], Runner], seconds: float) -> None:
        self._runner, self._seconds = runner, seconds
        self._process: _Process | None = None
        # Of the segmenter's network, once that has been asked.
        self.arithmetic: str | None = None

    def do(self, job: str, *arguments: object) -> Any:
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

    def _attempt(self, process: _Process, job: str, arguments: tuple[object, ...]) -> Any:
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


def _widen(pipe: IO[bytes] | None) -> None:
    """So that a network's output passes in a few writes. Linux may refuse, which only slows it."""
    if pipe and sys.platform == "linux":
        import fcntl

        with contextlib.suppress(OSError):
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, PIPE_BYTES)
