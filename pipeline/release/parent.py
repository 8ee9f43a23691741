"""The release that a new one continues, and the record that each leaves for the next."""

import contextlib
import json
from collections.abc import Callable, Container
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from pipeline.common.errors import CxrforgeError
from pipeline.release.cases import Case, as_cases, grouped
from pipeline.release.stored import StoredRelease
from pipeline.release.streaming import streamed_rows
from pipeline.release.versions import as_version
from pipeline.settings import ReleaseSettings
from pipeline.tables.release_schema import RELEASE_SCHEMAS
from pipeline.tables.schema import Row

LINEAGE = "lineage.json"


@dataclass
class Lineage:
    # By suite: a digest of the code, wording and settings that its cases were made with.
    recipes: dict[str, str] = field(default_factory=dict)
    # By case id: a digest of its films and evidence.
    states: dict[str, str] = field(default_factory=dict)
    # By task: a digest of the cases that a fresh sample would have held.
    samples: dict[str, str] = field(default_factory=dict)
    # By patient id, for everyone in this release or in one before it.
    splits: dict[str, str] = field(default_factory=dict)
    # By case id: why a case of the parent is gone or changed.
    left: dict[str, str] = field(default_factory=dict)

    def write(self, folder: Path) -> None:
        (folder / LINEAGE).write_text(json.dumps(vars(self), sort_keys=True), encoding="utf-8")


@dataclass(frozen=True)
class Parent:
    version: str
    lineage: Lineage
    # By suite.
    cases: dict[str, list[Case]]
    # By image id: the films that it shows.
    films: dict[str, Row]
    # By path.
    pictures: dict[str, Row]
    # Gives the id of every image that the source then held.
    image_ids: Callable[[], Container[str]]


def find_parent(history: list[StoredRelease], settings: ReleaseSettings) -> Parent | None:
    """The first undamaged release among the candidates. None if this one is to start anew."""
    for release in () if settings.fresh else _candidates(history, settings.version):
        if _is_official(release) != settings.official_splits:
            return None
        with contextlib.suppress(CxrforgeError):
            return _read(release)
    return None


def read_lineage(release: StoredRelease) -> Lineage | None:
    """None for an export, or a release that is older than the lineage file."""
    if LINEAGE not in release.manifest["checksums"]:
        return None
    release.check(LINEAGE)
    return Lineage(**json.loads((release.folder / LINEAGE).read_bytes()))


def released_splits(
    history: list[StoredRelease], settings: ReleaseSettings | None = None
) -> dict[str, str]:
    """Each patient's split. With `settings`, only from releases that split patients that way."""
    splits: dict[str, str] = {}
    for release in reversed(history):
        if settings and _is_official(release) != settings.official_splits:
            continue
        with contextlib.suppress(CxrforgeError):
            if lineage := read_lineage(release):
                splits = lineage.splits | splits
            else:
                rows = streamed_rows(release, "items.parquet", ["patient_id", "split"])
                splits = {row["patient_id"]: row["split"] for row in rows} | splits
            if lineage and release.manifest["parent"]:
                # It has taken over the record of all that came before it.
                break
    return splits


def _candidates(history: list[StoredRelease], name: str | None) -> list[StoredRelease]:
    newest_first = history[::-1]
    if name:
        # A name that is built again must come out as it did, whatever was released since.
        return [each for each in history if each.version == name] or newest_first
    # The next number is reckoned from the highest, so a named release is only a side branch.
    return sorted(newest_first, key=lambda each: as_version(each.version) or (), reverse=True)


def _read(release: StoredRelease) -> Parent:
    for name in RELEASE_SCHEMAS:
        release.check(f"{name}.parquet")
    return Parent(
        release.version,
        read_lineage(release) or Lineage(),
        grouped(as_cases(release.items), lambda case: case["suite"]),
        {film["image_id"]: film for film in release.films.values()},
        release.pictures,
        cache(lambda: {row["image_id"] for row in release.rows("inventory")}),
    )


def _is_official(release: StoredRelease) -> bool:
    return bool(release.manifest["settings"]["release"].get("official_splits"))
