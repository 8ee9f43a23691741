"""Reads a release's tables without holding them in memory."""

from collections.abc import Iterator

import pyarrow.parquet as pq

from pipeline.release.stored import StoredRelease
from pipeline.tables.schema import Row

ROWS_AT_ONCE, BUFFER_BYTES = 1000, 2**20


def streamed_rows(
    release: StoredRelease, name: str, columns: list[str] | None = None
) -> Iterator[Row]:
    """`name` is a file of the release, whose checksum is checked first."""
    release.check(name)
    with pq.ParquetFile(release.folder / name, buffer_size=BUFFER_BYTES, pre_buffer=False) as file:
        for batch in file.iter_batches(ROWS_AT_ONCE, columns=columns, use_threads=False):
            yield from batch.to_pylist()
