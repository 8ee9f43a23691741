"""Tunes the allocator, and tells when it has run dry."""

import ctypes
import platform
import re

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3
# As PyTorch, OpenCV, DuckDB, Arrow, threads and the dynamic loader put it.
EXHAUSTED = re.compile(
    r"(can't|cannot|could not|failed to) allocate|out of memory|insufficient memory|bad_alloc"
    r"|can't start new thread|failed to (launch worker thread|map segment)",
    re.IGNORECASE,
)


def is_out_of_memory(error: BaseException) -> bool:
    return isinstance(error, MemoryError) or bool(EXHAUSTED.search(str(error)))


def keep_freed_memory() -> None:
    """Left alone, glibc hands each film's arrays back, and faulting them in doubles a decode."""
    if platform.libc_ver()[0] == "glibc":
        tune = ctypes.CDLL(None).mallopt
        tune(M_MMAP_THRESHOLD, 32 << 20)
        tune(M_TRIM_THRESHOLD, 128 << 20)
