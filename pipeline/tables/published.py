"""The tables that users open: `DIR/tables/NAME`, one file each, replaced in one step."""

import hashlib
import io
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq
from pyarrow.dataset import dataset

from pipeline.common.errors import CxrforgeError
from pipeline.tables.files import PARTIAL, ROWS_PER_GROUP, write_parquet
from pipeline.tables.schema import FORMAT_VERSION, SCHEMAS, Row

ROWS_AT_ONCE = 5000
FINGERPRINT_KEY = b"cxrforge.fingerprint"


class Tables:
    def __init__(self, build_folder: Path) -> None:
        self.build_folder = build_folder
        self._folder = build_folder / "tables"
        # Within `together`: each table's new file, or None to withdraw it.
        self._staged: dict[str, Path | None] | None = None

    def read(
        self, name: str, columns: list[str] | None = None, where: pc.Expression | None = None
    ) -> pa.Table:
        if not self._path(name).exists():
            raise CxrforgeError(
                f"{self._folder / name} holds no table. Run `cxrforge build` with "
                f"--out {self._folder.parent} first, at least until `{name}`."
            )
        if where is None:
            return pq.read_table(self._path(name), columns=columns)
        # Reading ahead without a limit holds gigabytes of rows that the filter will drop.
        return dataset(str(self._path(name))).to_table(columns, where, batch_readahead=2)

    def rows(
        self, name: str, columns: list[str] | None = None, where: pc.Expression | None = None
    ) -> Iterator[Row]:
        """A few at a time, since as dictionaries they take ten times the memory."""
        for batch in self.read(name, columns, where).to_batches(ROWS_AT_ONCE):
            yield from batch.to_pylist()

    def by_image(self, name: str, image_ids: Iterable[str]) -> dict[str, list[Row]]:
        wanted = pc.field("image_id").isin(pa.array(sorted(image_ids), pa.string()))
        grouped: dict[str, list[Row]] = {}
        for row in self.read(name, where=wanted).to_pylist():
            grouped.setdefault(row["image_id"], []).append(row)
        return grouped

    def publish(self, name: str, fingerprint: str, parts: Iterable[pa.Table]) -> bool:
        """Returns whether the table changed. `parts` is left unread if it did not."""
        if self.fingerprint(name) == fingerprint:
            return False
        schema = SCHEMAS[name]
        stamped = schema.with_metadata(schema.metadata | {FINGERPRINT_KEY: fingerprint})
        path = self._path(name)
        if self._staged is not None:
            path = self._staged[name] = path.with_name(f".next{PARTIAL}")
        write_parquet(path, stamped, parts)
        return True

    def publish_rows(self, name: str, rows: Iterable[Row]) -> bool:
        rest, parts = iter(rows), [SCHEMAS[name].empty_table()]
        while batch := list(islice(rest, ROWS_PER_GROUP)):
            parts.append(pa.Table.from_pylist(batch, SCHEMAS[name]))
        return self.publish_table(name, pa.concat_tables(parts))

    def publish_table(self, name: str, table: pa.Table) -> bool:
        parts = [table.slice(at, ROWS_PER_GROUP) for at in range(0, len(table), ROWS_PER_GROUP)]
        return self.publish(name, _content_digest(parts), parts)

    @contextmanager
    def together(self) -> Iterator[None]:
        """No table changes until all are written, so a full disk cannot leave a mixed set."""
        staged = self._staged = {}
        try:
            yield
            for name, path in staged.items():
                if path:
                    path.replace(self._path(name))
                else:
                    self._path(name).unlink(missing_ok=True)
        finally:
            self._staged = None
            for path in filter(None, staged.values()):
                path.unlink(missing_ok=True)

    def fingerprint(self, name: str) -> str:
        return self._metadata(name).get(FINGERPRINT_KEY, b"").decode()

    def withdraw(self, name: str) -> None:
        assert self._staged is not None
        self._staged[name] = None

    def refuse_newer_format(self) -> None:
        for name in SCHEMAS:
            if int(self._metadata(name).get(b"cxrforge.format", 0)) > FORMAT_VERSION:
                raise CxrforgeError(
                    f"{self._path(name)} was written by a newer cxrforge. Upgrade, or build into "
                    "another folder."
                )

    def _path(self, name: str) -> Path:
        return self._folder / name / "part-0.parquet"

    def _metadata(self, name: str) -> dict[bytes, bytes]:
        try:
            return pq.read_schema(self._path(name)).metadata or {}
        except (OSError, pa.ArrowException):
            return {}


def _content_digest(parts: list[pa.Table]) -> str:
    """Of the rows as text, which does not depend on how they lie in memory."""
    content = hashlib.sha256()
    for part in parts:
        pyarrow.csv.write_csv(part, text := io.BytesIO())
        content.update(text.getbuffer())
    return content.hexdigest()[:20]
