"""A stage's results for one shard, kept per image under the fingerprint of its inputs.

A shard holds the images whose hashed id starts with its name, a string of bits. When a collection
grows, shards split and their results are still found, so a new image costs one image's work.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa

from pipeline.fingerprint import digest
from pipeline.tables.files import read_if_sound, write_parquet
from pipeline.tables.schema import Row

IMAGES_PER_SHARD = 48
MAX_SHARD_BITS = 10


def assign_shards(image_ids: list[str]) -> list[str]:
    bits = min(MAX_SHARD_BITS, max(1, ((len(image_ids) - 1) // IMAGES_PER_SHARD).bit_length()))
    return [f"{int(digest(image_id)[:4], 16):016b}"[:bits] for image_id in image_ids]


@dataclass
class Result:
    """One image's rows, by table. An empty key means: do this again next time."""

    key: str
    rows: dict[str, list[Row]] = field(default_factory=dict)

    def __getitem__(self, table: str) -> list[Row]:
        return self.rows.get(table) or []


class StageStore:
    """One file per shard, so that all of a stage's tables change together."""

    def __init__(self, folder: Path, tables: dict[str, pa.Schema]) -> None:
        self.folder = folder
        self.tables = tables
        nested = [(name, pa.list_(pa.struct(schema))) for name, schema in tables.items()]
        self._schema = pa.schema([("image_id", pa.string()), ("key", pa.string()), *nested])

    def open(self, shard: str) -> "StoredShard":
        own = self._read(shard)
        relatives = [
            self._read(path.stem)
            for path in sorted(self.folder.glob("[01]*.parquet"))
            if path.stem != shard and (path.stem.startswith(shard) or shard.startswith(path.stem))
        ]
        return StoredShard(self._path(shard), own, pa.concat_tables([*relatives, own]))

    def rows(self, shard: str, table: str) -> pa.Table:
        column = self._read(shard)[table].combine_chunks()
        return pa.Table.from_struct_array(column.flatten())

    def keep_only(self, shards: Iterable[str]) -> None:
        for path in set(self.folder.glob("*")) - {self._path(shard) for shard in shards}:
            path.unlink()

    def _path(self, shard: str) -> Path:
        return self.folder / f"{shard}.parquet"

    def _read(self, shard: str) -> pa.Table:
        table = read_if_sound(self._path(shard))
        if table is None or not table.schema.equals(self._schema):
            return self._schema.empty_table()
        return table


class StoredShard:
    """Looks results up by key, gathers the current ones, and saves them if anything changed."""

    def __init__(self, path: Path, own: pa.Table, known: pa.Table) -> None:
        self._path = path
        self._known = known
        self._saved = _identities(own)
        self._positions = {identity: at for at, identity in enumerate(_identities(known))}
        self._keys: dict[str, str] = {}
        self._fresh: dict[str, Result] = {}

    def reuse(self, image_id: str, key: str) -> bool:
        if (image_id, key) in self._positions:
            self._keys[image_id] = key
        return image_id in self._keys

    def add(self, image_id: str, result: Result) -> None:
        self._keys[image_id] = result.key
        self._fresh[image_id] = result

    def rows(self, image_id: str, table: str) -> list[Row]:
        if image_id in self._fresh:
            return self._fresh[image_id][table]
        position = self._positions[image_id, self._keys[image_id]]
        stored: list[Row] = self._known[table][position].as_py()
        return stored

    def save(self) -> str:
        """Returns a fingerprint of the shard's content."""
        current = sorted(self._keys.items())
        if self._fresh or current != self._saved:
            schema = self._known.schema
            records = [
                {"image_id": image_id, "key": key}
                | {table: self.rows(image_id, table) for table in schema.names[2:]}
                for image_id, key in current
            ]
            write_parquet(self._path, schema, [pa.Table.from_pylist(records, schema)])
        return digest(current, [self._fresh[name].rows for name, key in current if not key])


def _identities(table: pa.Table) -> list[tuple[str, str]]:
    return list(zip(table["image_id"].to_pylist(), table["key"].to_pylist(), strict=True))
