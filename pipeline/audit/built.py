"""A build's folder, as the audit reads it."""

import copy
import json
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.audit.sketches import OWN_TASKS, own_sketches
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
        path.write_text(json.dumps(record | {OWN_TASKS: own_sketches()}), encoding="utf-8")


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
        # What `words` and `grounds` take as rules.
        self.described: Row = self.rules | {OWN_TASKS: self.record.get(OWN_TASKS, {})}
        self._expected: frozenset[str] = frozenset()
        self._slices: dict[str, dict[str, pa.Table]] = {}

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
        other._expected, other._slices = frozenset(image_ids), {}
        return other

    def rows(self, table: str, image_id: str) -> list[Row]:
        if image_id not in self._expected:
            return self.expecting([image_id]).rows(table, image_id)
        if table not in self._slices:
            self._slices[table] = self._by_film(table, self._expected)
        slices = self._slices[table]
        return list(slices[image_id].to_pylist()) if image_id in slices else []

    def _by_film(self, table: str, image_ids: Iterable[str]) -> dict[str, pa.Table]:
        """Left in Arrow, since as dictionaries the rows would take ten times the memory."""
        if not self.has(table):
            return {}
        wanted = pc.field("image_id").isin(pa.array(sorted(image_ids), pa.string()))
        rows = self.tables.read(table, where=wanted).sort_by("image_id")
        slices, start = {}, 0
        for film in rows["image_id"].value_counts().to_pylist():
            slices[film["values"]] = rows.slice(start, film["counts"])
            start += film["counts"]
        return slices

    def film(self, image: Row) -> Radiograph:
        if not (self.source / image["path"]).exists():
            raise CxrforgeError(
                f"{self.source / image['path']} is missing. Give --source the collection's folder."
            )
        return read_film(self.source, image, self.record["max_pixels"])
