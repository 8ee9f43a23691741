"""A build's folder, as the audit reads it."""

import copy
import json
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Self

from pipeline.common.errors import CxrforgeError, UsageError
from pipeline.imaging.radiograph import Radiograph
from pipeline.release.rendering import read_film
from pipeline.release.stored import StoredRelease
from pipeline.release.writer import stored_releases
from pipeline.sources.files import BUILD_MARKER
from pipeline.tables.files import replacing
from pipeline.tables.published import Tables
from pipeline.tables.schema import Row

RECORD = Path(BUILD_MARKER) / "build.json"


def record_build(folder: Path, record: Row) -> None:
    """What the tables were made with, which a release may be older than."""
    with replacing(folder / RECORD) as path:
        path.write_text(json.dumps(record), encoding="utf-8")


class Built:
    def __init__(self, folder: Path, source: Path | None = None) -> None:
        self.folder, self.tables = folder, Tables(folder)
        try:
            self.record: Row = dict(json.loads((folder / RECORD).read_bytes()))
        except (OSError, ValueError, TypeError):
            raise UsageError(
                f"{folder} holds no finished build. Name the folder that was given to `cxrforge "
                "build` as --out, and let that run at least until findings."
            ) from None
        self.source = source or Path(self.record["source"]["path"])
        self.rules: Row = self.record["rules"]
        self._expected: frozenset[str] = frozenset()
        self._rows_by_table: dict[str, dict[str, list[Row]]] = {}

    @cached_property
    def releases(self) -> list[StoredRelease]:
        """From the oldest to the newest."""
        return stored_releases(self.folder)

    @cached_property
    def release(self) -> StoredRelease | None:
        """The one that the tables gave, or else the newest."""
        own = [each for each in self.releases if each.version == self.record["release"]]
        return next(iter(own or self.releases[-1:]), None)

    def has(self, table: str) -> bool:
        return bool(self.tables.fingerprint(table))

    def expecting(self, image_ids: Iterable[str]) -> Self:
        """A copy whose `rows` reads each table once for all these films, and remembers them."""
        other = copy.copy(self)
        other._expected, other._rows_by_table = frozenset(image_ids), {}
        return other

    def rows(self, table: str, image_id: str) -> list[Row]:
        if image_id not in self._expected:
            return self._read(table, [image_id]).get(image_id, [])
        if table not in self._rows_by_table:
            self._rows_by_table[table] = self._read(table, self._expected)
        return self._rows_by_table[table].get(image_id, [])

    def _read(self, table: str, image_ids: Iterable[str]) -> dict[str, list[Row]]:
        return self.tables.by_image(table, image_ids) if self.has(table) else {}

    def film(self, image: Row) -> Radiograph:
        if not (self.source / image["path"]).exists():
            raise CxrforgeError(
                f"{self.source / image['path']} is missing. Give --source the collection's folder."
            )
        return read_film(self.source, image, self.record["max_pixels"])
