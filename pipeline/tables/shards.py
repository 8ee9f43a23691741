"""A stage's results for one shard, kept per image under the fingerprint of its inputs.

A shard holds the images whose hashed id starts with its name, a string of bits. When a collection
grows, shards split and their results are still found, so a new image costs one image's work.
"""

import math
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from pipeline.common.errors import CxrforgeError
from pipeline.common.fingerprint import digest
from pipeline.tables.files import write_parquet
from pipeline.tables.schema import Row

IMAGES_PER_SHARD = 48
MAX_SHARD_BITS = 12
# A row that is not `current` is of a film that could not be read this time, and may be next time.
INDEX = pa.schema(
    [("image_id", pa.string()), ("key", pa.string()), ("version", pa.string()), ("current", "bool")]
)


def assign_shards(image_ids: list[str]) -> list[str]:
    """Each shard costs a task and some files, so large collections get larger ones."""
    count = min((len(image_ids) - 1) // IMAGES_PER_SHARD, math.isqrt(len(image_ids)))
    bits = min(MAX_SHARD_BITS, max(1, count.bit_length()))
    return [f"{int(digest(image_id)[:4], 16):016b}"[:bits] for image_id in image_ids]


class DamagedShardError(CxrforgeError):
    """The file has been removed, so running the shard again mends it."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.path = path

    def __str__(self) -> str:
        return f"{self.path} keeps being damaged or changed. Check the disk, and build again."


@dataclass
class Result:
    """One image's rows, by table. An empty key means: do this again next time."""

    key: str
    rows: dict[str, list[Row]] = field(default_factory=dict)
    # The key does not settle these rows: another processor may round them differently.
    varies: bool = False

    @cached_property
    def version(self) -> str:
        """Equal only for equal rows."""
        return digest(self.rows) if self.varies or not self.key else self.key


class _ShardFile:
    """Reads each column when it is first wanted, since a rebuild needs few of them."""

    def __init__(self, path: Path, schema: pa.Schema) -> None:
        self.path, self._schema = path, schema
        self._columns: dict[str, pa.Array] = {}
        self.index: list[tuple[str, str, str, bool]] = []
        try:
            self._file = pq.ParquetFile(path, page_checksum_verification=True)
            if self._file.schema_arrow.equals(schema):
                index = self._file.read(INDEX.names, use_threads=False).to_pydict()
                self.index = list(zip(*index.values(), strict=True))
        except (OSError, pa.ArrowException):
            pass

    def column(self, table: str) -> pa.Array:
        if not self.index:
            return pa.array([], self._schema.field(table).type)
        if table not in self._columns:
            try:
                self._columns[table] = self._file.read([table], use_threads=False)[
                    0
                ].combine_chunks()
            except (OSError, pa.ArrowException):
                self.path.unlink(missing_ok=True)
                raise DamagedShardError(self.path) from None
        return self._columns[table]


class StageStore:
    """One file per shard, so that all of a stage's tables change together."""

    def __init__(self, folder: Path, tables: dict[str, pa.Schema]) -> None:
        self.folder = folder
        self.tables = tables
        nested = [(name, pa.list_(pa.struct(schema))) for name, schema in tables.items()]
        self.schema = pa.schema([*INDEX, *nested])

    def open(self, shard: str) -> "StoredShard":
        relatives = [
            name
            for name in self._earlier_shards
            if name != shard and (name.startswith(shard) or shard.startswith(name))
        ]
        files = [_ShardFile(self._path(name), self.schema) for name in (*relatives, shard)]
        return StoredShard(self, files)

    def rows(self, shard: str, table: str, fingerprint: str) -> pa.Table:
        """Only of the very content that the shard's run saved."""
        file = _ShardFile(self._path(shard), self.schema)
        current = [entry[3] for entry in file.index]
        if _fingerprint(file.index) != fingerprint:
            raise DamagedShardError(file.path)
        return flattened(file.column(table).filter(pa.array(current, pa.bool_())))

    def keep_only(self, shards: Iterable[str]) -> None:
        for path in set(self.folder.glob("*")) - {self._path(shard) for shard in shards}:
            path.unlink(missing_ok=True)

    @cached_property
    def _earlier_shards(self) -> list[str]:
        return sorted(path.stem for path in self.folder.glob("[01]*.parquet"))

    def _path(self, shard: str) -> Path:
        return self.folder / f"{shard}.parquet"


class StoredShard:
    """Looks results up by key, gathers the current ones, and saves them if anything changed."""

    def __init__(self, store: StageStore, files: list[_ShardFile]) -> None:
        """The shard's own file is the last."""
        self._store, self._files = store, files
        self._index = [entry for file in files for entry in file.index]
        self._positions = {entry[:2]: at for at, entry in enumerate(self._index) if entry[1]}
        self._reused: dict[str, int] = {}
        self._fresh: dict[str, Result] = {}
        self._known_rows: dict[str, list[list[Row]]] = {}

    def reuse(self, image_id: str, key: str) -> bool:
        if (image_id, key) in self._positions:
            self._reused[image_id] = self._positions[image_id, key]
        return image_id in self._reused

    def add(self, image_id: str, result: Result) -> None:
        self._fresh[image_id] = result

    def version(self, image_id: str) -> str:
        if image_id in self._fresh:
            return self._fresh[image_id].version
        return self._index[self._reused[image_id]][2]

    def rows(self, image_id: str, table: str) -> list[Row]:
        if image_id in self._fresh:
            return self._fresh[image_id].rows.get(table, [])
        if table not in self._known_rows:
            self._known_rows[table] = self._known(table).to_pylist()
        return self._known_rows[table][self._reused[image_id]]

    def save(self, unreadable: Collection[str] = ()) -> str:
        """Returns a fingerprint of the content. The `unreadable` films keep their old results."""
        current = self._current()
        dormant = {key[0]: at for key, at in self._positions.items() if key[0] in unreadable}
        places = sorted(current.items())
        places += sorted(pair for pair in dormant.items() if current.get(pair[0]) != pair[1])
        known = self._index + [(n, one.key, one.version, True) for n, one in self._fresh.items()]
        index = [(*known[at][:3], current.get(name) == at) for name, at in places]
        if index != self._files[-1].index:
            self._write(index, [self._gathered(table, places) for table in self._store.tables])
        return _fingerprint(index)

    def replace(self, keys: dict[str, str], tables: dict[str, pa.Table]) -> str:
        """Saves a whole shard's rows, which are in the order of `keys`, as `save` would."""
        names, columns = pa.array(keys, pa.string()), []
        for name, schema in self._store.tables.items():
            rows = tables[name].cast(schema).to_struct_array().combine_chunks()
            owners = pc.index_in(tables[name]["image_id"], names).to_numpy()
            starts = np.searchsorted(owners, np.arange(len(keys) + 1)).astype(np.int32)
            columns.append(pa.ListArray.from_arrays(starts, rows))
        index = [(name, key, key, True) for name, key in keys.items()]
        self._write(index, columns)
        return _fingerprint(index)

    def _current(self) -> dict[str, int]:
        """Each image's place among the known results followed by the fresh ones."""
        return self._reused | {name: at for at, name in enumerate(self._fresh, len(self._index))}

    def _known(self, table: str) -> pa.Array:
        return pa.concat_arrays([file.column(table) for file in self._files])

    def _gathered(self, table: str, places: list[tuple[str, int]]) -> pa.Array:
        known = self._known(table)
        fresh = pa.array([one.rows.get(table, []) for one in self._fresh.values()], known.type)
        return pa.concat_arrays([known, fresh]).take(pa.array([at for _, at in places], "int64"))

    def _write(self, index: list[tuple[str, str, str, bool]], columns: list[pa.Array]) -> None:
        heads = [[entry[at] for entry in index] for at in range(len(INDEX))]
        table = pa.table([*heads, *columns], self._store.schema)
        # A worker that was given up for dead may still be writing the same shard.
        write_parquet(self._files[-1].path, self._store.schema, [table], shared=True)


def flattened(lists: pa.Array) -> pa.Table:
    return pa.Table.from_struct_array(lists.flatten())


def _fingerprint(index: list[tuple[str, str, str, bool]]) -> str:
    return digest([(image_id, version) for image_id, _, version, current in index if current])
