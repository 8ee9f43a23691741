"""One film's rows of a large table, without a scan of the whole table for each case."""

import threading
from collections.abc import Iterable
from functools import cache, lru_cache
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from pipeline.tables.published import Tables
from pipeline.tables.schema import Row

GROUPS_KEPT = 4
# For more films than this, one scan is quicker than reading each one's row group.
FEW_FILMS = 100


class IndexedFile:
    """Knows which row groups of a Parquet file hold each `image_id`."""

    def __init__(self, path: Path) -> None:
        self._file, self._lock = pq.ParquetFile(path), threading.Lock()
        ids = pq.ParquetFile(path, metadata=self._file.metadata, read_dictionary=["image_id"])
        self._ids = [
            ids.read_row_group(group, ["image_id"])["image_id"].unique().cast(pa.string())
            for group in range(ids.num_row_groups)
        ]
        self._group = lru_cache(GROUPS_KEPT)(self._file.read_row_group)

    def rows(self, image_id: str) -> list[Row]:
        wanted = pa.scalar(image_id, pa.string())
        with self._lock:
            groups = [self._group(at) for at, ids in enumerate(self._ids) if _holds(ids, wanted)]
        parts = (group.filter(pc.equal(group["image_id"], wanted)) for group in groups)
        return [row for part in parts for row in part.to_pylist()]


def _holds(ids: pa.Array, wanted: pa.Scalar) -> bool:
    return bool(ids.index(wanted).as_py() >= 0)


class IndexedTables(Tables):
    """It remembers what it has read, so a rebuild needs a new one."""

    def __init__(self, build_folder: Path) -> None:
        super().__init__(build_folder)
        self._indexed = cache(lambda name: IndexedFile(self._path(name)))
        self._fingerprint = cache(super().fingerprint)

    def fingerprint(self, name: str) -> str:
        return self._fingerprint(name)

    def by_image(self, name: str, image_ids: Iterable[str]) -> dict[str, list[Row]]:
        wanted = set(image_ids)
        if len(wanted) > FEW_FILMS or not self.fingerprint(name):
            return super().by_image(name, wanted)
        return {each: rows for each in wanted if (rows := self._indexed(name).rows(each))}
