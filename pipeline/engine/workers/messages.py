"""What passes through the pipes between a build and its workers."""

import mmap
import os
import pickle
import re
import sys
from itertools import pairwise
from typing import IO, Any

READY, ASK, DONE, BAD_IMAGE = "ready", "ask", "done", "bad image"
SHARED_BYTES = 16 << 20
ARRAY_PARTS = {
    ("numpy", "dtype"),
    ("numpy", "ndarray"),
    ("numpy._core.multiarray", "_reconstruct"),
    ("numpy._core.multiarray", "scalar"),
    ("numpy._core.numeric", "_frombuffer"),
}
BACKENDS = "pipeline.segmentation.backends."
JOBS = "pipeline.engine.workers.films"


class _PlainData(pickle.Unpickler):
    """Numbers, text, containers and arrays. A worker has run decoders on unknown files."""

    def find_class(self, module: str, name: str) -> Any:
        if not self.allows(module, name):
            raise pickle.UnpicklingError(f"{module}.{name} is not allowed in a message")
        return super().find_class(module, name)

    def allows(self, module: str, name: str) -> bool:
        return (module, name) in ARRAY_PARTS


class _Request(_PlainData):
    """Also the job to do, and a backend's way of drawing one film."""

    def allows(self, module: str, name: str) -> bool:
        is_drawing = (
            module.startswith(BACKENDS) and name.isidentifier() and name.endswith("Drawing")
        )
        is_job = module == JOBS and re.fullmatch(r"FilmJobs\.[a-z]\w*", name) is not None
        return is_drawing or is_job or super().allows(module, name)


class Channel:
    """One end. An array that it receives is valid only until the next message, either way."""

    def __init__(self, incoming: IO[bytes], outgoing: IO[bytes], shared_file: int | None) -> None:
        self._incoming, self._outgoing = incoming, outgoing
        # A network's output takes milliseconds through a pipe, and next to nothing through this.
        self._shared = memoryview(b"" if shared_file is None else mmap.mmap(shared_file, 0))

    def send(self, *message: object) -> None:
        ends = [0]

        def stays_in_the_pipe(array: pickle.PickleBuffer) -> bool:
            content = array.raw()
            start, end = ends[-1], ends[-1] + len(content)
            if not start < end <= len(self._shared):
                return True
            self._shared[start:end] = content
            ends.append(end)
            return False

        body = pickle.dumps(message, protocol=5, buffer_callback=stays_in_the_pipe)
        self._outgoing.write(pickle.dumps(ends) + body)
        self._outgoing.flush()

    def from_worker(self) -> tuple[Any, ...]:
        return self._receive(_PlainData)

    def from_build(self) -> tuple[Any, ...]:
        return self._receive(_Request)

    def _receive(self, reader: type[_PlainData]) -> tuple[Any, ...]:
        ends = _PlainData(self._incoming).load()
        arrays = [self._shared[start:end] for start, end in pairwise(ends)]
        return tuple(reader(self._incoming, buffers=arrays).load())


def new_shared_file() -> int | None:
    """Memory with no name, which a killed build cannot leave behind. Only Linux has it."""
    if sys.platform != "linux":
        return None
    try:
        file = os.memfd_create("cxrforge")
    except (OSError, AttributeError):
        return None
    try:
        os.ftruncate(file, SHARED_BYTES)
    # It counts against `ulimit -f`.
    except OSError:
        os.close(file)
        return None
    return file
