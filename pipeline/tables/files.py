"""Parquet files that are whole or absent, whenever the process is stopped."""

import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

ROWS_PER_GROUP = 50_000
# Flushes that wait together share one commit of the journal.
FLUSHES_AT_ONCE = 16
PARTIAL = ".partial"


@contextmanager
def replacing(path: Path, shared: bool = False) -> Iterator[Path]:
    """Yields a temporary name, which readers of the folder ignore, and renames it when done.

    `shared` gives it a name of its own, which the caller must clear away after a crash.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}{f'.{uuid.uuid4().hex}' * shared}{PARTIAL}")
    try:
        yield partial
        _flush(partial)
        partial.replace(path)
    except OSError as error:
        raise named_error(error, path) from None
    finally:
        partial.unlink(missing_ok=True)


def move_whole(folder: Path, target: Path) -> None:
    """The target appears with all of its files on the disk, or not at all."""
    target.parent.mkdir(exist_ok=True)
    beside = target.with_name(f".{target.name}{PARTIAL}")
    shutil.rmtree(beside, ignore_errors=True)
    try:
        # This copies, if the target is on another disk.
        shutil.move(folder, beside)
        with ThreadPoolExecutor(FLUSHES_AT_ONCE) as pool:
            list(pool.map(_flush, [path for path in beside.rglob("*") if path.is_file()]))
        beside.rename(target)
    finally:
        shutil.rmtree(beside, ignore_errors=True)


def named_error(error: OSError, path: Path) -> OSError:
    """A failed write, unlike a failed open, does not say which file it was."""
    if error.filename or not error.errno:
        return error
    return OSError(error.errno, os.strerror(error.errno), str(path))


def _flush(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())


def write_parquet(
    path: Path, schema: pa.Schema, parts: Iterable[pa.Table], shared: bool = False
) -> None:
    with (
        replacing(path, shared) as partial,
        pq.ParquetWriter(partial, schema, compression="zstd", write_page_checksum=True) as writer,
    ):
        waiting = schema.empty_table()
        for part in parts:
            waiting = pa.concat_tables([waiting, part.cast(schema)])
            if len(waiting) >= ROWS_PER_GROUP:
                writer.write_table(waiting)
                waiting = schema.empty_table()
        writer.write_table(waiting)


def read_if_sound(path: Path) -> pa.Table | None:
    """None if the file is missing or damaged: either way it has to be made again."""
    try:
        return pq.ParquetFile(path, page_checksum_verification=True).read(use_threads=False)
    except (OSError, pa.ArrowException):
        return None
