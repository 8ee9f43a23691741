"""A worker's life: jobs from its standard input, until the build closes that or dies."""

import contextlib
import faulthandler
import gc
import os
import pickle
import sys
from typing import Any

import cv2

from pipeline.common.errors import ImageError
from pipeline.common.memory import is_out_of_memory, keep_freed_memory
from pipeline.engine.workers.films import FilmJobs
from pipeline.engine.workers.messages import ASK, BAD_IMAGE, DONE, READY, Channel
from pipeline.imaging.arrays import Array


class Service:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._jobs, self._seconds = FilmJobs(self._ask), 0.0

    def run(self) -> None:
        self._channel.send(READY)
        while True:
            job, arguments, self._seconds = self._receive()
            self._start_the_clock()
            try:
                reply = DONE, job(self._jobs, *arguments)
            except ImageError as error:
                reply = BAD_IMAGE, (error.code, str(error), error.retry)
            # One film's surprise must not end a night's build. It is reported, with its cause.
            except Exception as error:
                cause = " ".join(f"{type(error).__name__}: {error}".split())
                message = f"the work on it failed ({cause}). If the film is sound, report this."
                reply = BAD_IMAGE, ("crashed", message, True)
                if is_out_of_memory(error):
                    message = "memory ran out while it was read. Use fewer --workers, or shrink it."
                    reply = BAD_IMAGE, ("out_of_memory", message, True)
            self._channel.send(*reply)

    def _ask(self, network: str, inputs: Array) -> Array:
        self._channel.send(ASK, (network, inputs))
        outputs: Array = self._receive()[0]
        self._start_the_clock()
        return outputs

    def _receive(self) -> tuple[Any, ...]:
        faulthandler.cancel_dump_traceback_later()
        try:
            return self._channel.from_build()
        except (EOFError, pickle.UnpicklingError):
            raise SystemExit from None

    def _start_the_clock(self) -> None:
        """The build ends a worker that hangs. This ends one whose build was killed meanwhile."""
        faulthandler.dump_traceback_later(2 * self._seconds + 5, exit=True)


if __name__ == "__main__":
    cv2.setNumThreads(0)
    keep_freed_memory()
    gc.freeze()
    pipe = os.fdopen(os.dup(1), "wb")
    # Whatever a decoder prints must not be taken for a message.
    os.dup2(2, 1)
    with contextlib.suppress(BrokenPipeError, SystemExit):
        Service(Channel(sys.stdin.buffer, pipe, int(sys.argv[1]) if sys.argv[1:] else None)).run()
    os._exit(0)
