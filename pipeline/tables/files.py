"""Parquet files that are whole or absent, whenever the process is stopped."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

ROWS_PER_GROUP = 50_000


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a temporary name, which readers of the folder ignore, and renames it when done."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    try:
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_parquet(path: Path, schema: pa.Schema, parts: Iterable[pa.Table]) -> None:
    with (
        replacing(path) as partial,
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
