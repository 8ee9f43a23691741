"""The tables that users open: `DIR/tables/NAME`, one file each, replaced in one step."""

from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from pipeline.errors import CxrforgeError
from pipeline.fingerprint import digest
from pipeline.tables.files import write_parquet
from pipeline.tables.schema import FORMAT_VERSION, SCHEMAS, Row

FINGERPRINT_KEY = b"cxrforge.fingerprint"


class Tables:
    def __init__(self, build_folder: Path) -> None:
        self.build_folder = build_folder
        self._folder = build_folder / "tables"

    def read(
        self, name: str, columns: list[str] | None = None, where: pc.Expression | None = None
    ) -> pa.Table:
        if not self._path(name).exists():
            raise CxrforgeError(
                f"{self._folder / name} holds no table. Run `cxrforge build` with "
                f"--out {self._folder.parent} first, at least until `{name}`."
            )
        return pq.read_table(self._path(name), columns=columns, filters=where)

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
        write_parquet(self._path(name), stamped, parts)
        return True

    def publish_rows(self, name: str, rows: list[Row]) -> bool:
        table = pa.Table.from_pylist(rows, SCHEMAS[name])
        return self.publish(name, digest(table.to_pydict()), [table])

    def fingerprint(self, name: str) -> str:
        return self._metadata(name).get(FINGERPRINT_KEY, b"").decode()

    def withdraw(self, name: str) -> None:
        self._path(name).unlink(missing_ok=True)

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
