"""The cases that a build holds. In the room, a case is a task on a film."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from pipeline.audit import words
from pipeline.audit.built import RECORD, Built
from pipeline.audit.room.indexed import IndexedFile, IndexedTables
from pipeline.audit.room.refusals import NotFoundError
from pipeline.common.errors import UsageError
from pipeline.common.fingerprint import digest
from pipeline.qc.rules import RuleBook
from pipeline.qc.tokens import tokens
from pipeline.readings.desk import Desk
from pipeline.readings.files import FOLDER as REVIEWS
from pipeline.readings.readers import Readers
from pipeline.readings.store import Store
from pipeline.readings.table import MEASURED_SUITE
from pipeline.release.stored import StoredRelease
from pipeline.tables.release_schema import ITEMS
from pipeline.tables.schema import Row

MOST_FILMS_FOUND = 10


class CaseName(NamedTuple):
    task: str
    image_id: str


def build_state(folder: Path) -> list[tuple[Path, int, int]]:
    """Changes whenever a build replaces a table or ends."""
    return _stamps([folder / RECORD, *folder.glob("tables/*/[!.]*.parquet")])


def _stamps(paths: Iterable[Path]) -> list[tuple[Path, int, int]]:
    found = ((path, path.stat()) for path in sorted(paths) if path.exists())
    return [(path, status.st_mtime_ns, status.st_ino) for path, status in found]


class Library:
    """One state of the build. The room opens another after a rebuild."""

    def __init__(self, folder: Path, source: Path | None) -> None:
        self.state = build_state(folder)
        self.built = built = Built(folder, source)
        built.tables = self.tables = IndexedTables(folder)
        if not built.has("findings"):
            raise UsageError(f"{folder} has no findings. Let the build run at least that far.")
        self.desk = Desk(folder, RuleBook.model_validate(built.rules), self.tables)
        # A release that is older than the tables may hold keys that they no longer give.
        own = [each for each in built.releases if each.version == built.record["release"]]
        self.release = StoredRelease(own[0].folder, source) if own else None
        self._readers = lru_cache(maxsize=1)(lambda _state: Readers(folder))
        self._tokens: dict[CaseName, str] = {}

    def readers(self) -> Readers:
        """As they are now. They are read again only if a verdict or a review file has come."""
        folder = self.built.folder
        return self._readers((Store(folder).length(), *_stamps(folder.glob(f"{REVIEWS}/*"))))

    def tokens(self, cases: Collection[CaseName]) -> dict[CaseName, str]:
        """Those of the stored tables."""
        if new := [case for case in cases if case not in self._tokens]:
            self._tokens |= {CaseName(*case): t for case, t in tokens(self.tables, new).items()}
        return {case: self._tokens[case] for case in cases}

    @cached_property
    def tasks(self) -> dict[str, Row]:
        """Those that the film is measured for, then the release's others."""
        statuses = self.tables.read("findings", ["task", "status"]).group_by(["task", "status"])
        measured = {
            row["task"]: {"suite": MEASURED_SUITE, "status": row["status"]}
            for row in statuses.aggregate([]).to_pylist()
            if row["status"] != "unavailable"
        }
        suites = self._item_columns("task", "suite").group_by(["task", "suite"]).aggregate([])
        others = {
            row["task"]: {"suite": row["suite"], "status": None}
            for row in suites.to_pylist()
            if row["task"] not in measured
        }
        counts = Counter(case.task for case in self.released)
        return {
            task: about | {"title": words.title(task), "released": counts[task]}
            for task, about in (measured | others).items()
        }

    @cached_property
    def released(self) -> dict[CaseName, set[str]]:
        """The release's cases, each with the ids of all the films that it shows."""
        shown: dict[CaseName, set[str]] = defaultdict(set)
        for item in self._item_columns("task", "image_id", "images").to_pylist():
            assert self.release
            films = {self.release.film_of(path)["image_id"] for path in item["images"]}
            shown[CaseName(item["task"], item["image_id"])] |= {item["image_id"], *films}
        return dict(shown)

    @cached_property
    def ids_by_digest(self) -> dict[str, str]:
        """A verdict names its film by a digest."""
        ids = self.tables.read("images", ["image_id"])["image_id"].to_pylist()
        return {digest(image_id): image_id for image_id in ids}

    def films_of(self, case: CaseName) -> set[str]:
        return self.released.get(case, {case.image_id})

    def films_behind(self, case: CaseName) -> set[str]:
        """Also for a case that is in no release, whose key the tables' comparisons would give."""
        is_other = case.task in self.tasks and not self.is_measured(case.task)
        pairs = (
            self.built.rows("comparisons", case.image_id)
            if is_other and case not in self.released
            else []
        )
        return self.films_of(case) | {row["prior_image_id"] for row in pairs}

    def is_measured(self, task: str) -> bool:
        return bool(self.tasks[task]["suite"] == MEASURED_SUITE)

    def image(self, image_id: str) -> Row:
        for row in self.built.rows("images", image_id):
            return row
        raise NotFoundError(f"The build has no image '{image_id}'.")

    def check(self, case: CaseName) -> None:
        self.image(case.image_id)
        if case.task not in self.tasks:
            raise NotFoundError(f"The build has no task '{case.task}'.")

    def conversations(self, case: CaseName) -> list[list[Row]]:
        """The items of each of the release's cases on this task and film, the shortest first."""
        by_id = defaultdict(list)
        for item in self._items.rows(case.image_id) if case in self.released else []:
            if item["task"] == case.task:
                by_id[item["case_id"]].append(dict.fromkeys(ITEMS.names) | item)
        return [
            sorted(items, key=lambda item: (item["path"] or "", item["turn"]))
            for items in sorted(by_id.values(), key=len)
        ]

    def find(self, name: str) -> list[CaseName]:
        """By the id of a case or an item of any release, or by an image's id, path or file name."""
        is_named = (pc.field("case_id") == name.lower()) | (pc.field("item_id") == name.lower())
        for release in reversed(self.built.releases):
            path = release.folder / "items.parquet"
            for item in pq.read_table(
                path, columns=["task", "image_id"], filters=is_named
            ).to_pylist():
                return [CaseName(**item)] if item["task"] in self.tasks else []
        films = self._films_named(name)
        cases = [CaseName(task, film) for film in films for task in self.tasks]
        return [case for case in cases if self.is_measured(case.task) or case in self.released]

    def _films_named(self, name: str) -> list[str]:
        image_id, path = pc.field("image_id"), pc.field("path")
        exact = (image_id == name) | (path == name)
        partial = pc.match_substring(image_id, name) | pc.match_substring(path, name)
        for where in (exact, partial):
            if found := self.tables.read("images", ["image_id"], where)[:MOST_FILMS_FOUND]:
                return list(found["image_id"].to_pylist())
        return []

    @cached_property
    def _items(self) -> IndexedFile:
        assert self.release
        return IndexedFile(self.release.folder / "items.parquet")

    def _item_columns(self, *names: str) -> pa.Table:
        if self.release is None:
            return ITEMS.empty_table().select(names)
        return pq.read_table(self.release.folder / "items.parquet", columns=list(names))
