"""One build at a time in an output folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock

from pipeline.common.errors import CxrforgeError
from pipeline.sources.files import BUILD_MARKER


@contextmanager
def output_lock(out: Path) -> Iterator[None]:
    (out / BUILD_MARKER).mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(out / BUILD_MARKER / "lock", thread_local=False)
    try:
        lock.acquire(timeout=0)
    except filelock.Timeout:
        raise CxrforgeError(
            f"Another build is writing to {out}. Wait for it, or use another --out."
        ) from None
    try:
        yield
    finally:
        lock.release()
