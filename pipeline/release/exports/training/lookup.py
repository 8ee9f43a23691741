"""A release's films and landmarks, looked up on disk so that memory does not grow with them."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from pipeline.imaging.drawing.overlay import Overlay
from pipeline.release.landmarks import release_landmarks
from pipeline.release.stored import StoredRelease
from pipeline.release.streaming import streamed_rows
from pipeline.tables.schema import Row

TRAIN = "train"
TABLES = """
    PRAGMA journal_mode = OFF;
    PRAGMA synchronous = OFF;
    CREATE TABLE films (image_id TEXT PRIMARY KEY, path TEXT UNIQUE, film TEXT);
    CREATE TABLE landmarks (image_id TEXT, task TEXT, name TEXT, x REAL, y REAL, stretch REAL);
    CREATE INDEX by_film ON landmarks (image_id, task);
    CREATE TABLE pictures (path TEXT PRIMARY KEY, overlay TEXT);
    CREATE TABLE held_out (patient_id TEXT PRIMARY KEY);
"""


@dataclass(frozen=True)
class Placed:
    """One task's landmarks on one film, in the file's pixels."""

    points: dict[str, tuple[float, float]]
    # A pixel's height over its width in the patient.
    stretch: float


class Lookup:
    def __init__(self, database: sqlite3.Connection, release: StoredRelease) -> None:
        self._database = database
        database.executescript(TABLES)
        database.executemany(
            "INSERT OR IGNORE INTO films VALUES (?, ?, ?)",
            (
                (film["image_id"], film["path"], json.dumps(film))
                for film in streamed_rows(release, "films.parquet")
            ),
        )
        database.executemany(
            "INSERT OR IGNORE INTO pictures VALUES (:path, :overlay)",
            (row for row in streamed_rows(release, "pictures.parquet") if row["name"] == "film"),
        )
        splits = streamed_rows(release, "items.parquet", ["patient_id", "split"])
        database.executemany(
            "INSERT OR IGNORE INTO held_out VALUES (:patient_id)",
            (item for item in splits if item["split"] != TRAIN),
        )
        database.executemany(
            "INSERT INTO landmarks VALUES (:image_id, :task, :name, :x, :y, :stretch)",
            release_landmarks(release, training_items(release)),
        )

    def film(self, path: str, image_id: str) -> Row:
        """The film at `path`, or else the one with this id, on which that picture was drawn."""
        query = "SELECT film FROM films WHERE path = ?1 OR image_id = ?2 ORDER BY path != ?1"
        return dict(json.loads(self._database.execute(query, (path, image_id)).fetchone()[0]))

    def overlay(self, path: str) -> Overlay | None:
        """None for a source film. A picture of a whole film has its burnt-in text hidden."""
        query = "SELECT overlay FROM pictures WHERE path = ?"
        found = self._database.execute(query, (path,)).fetchone()
        return Overlay.from_json(found[0]) if found else None

    def placed(self, image_id: str, task: str) -> Placed:
        query = "SELECT name, x, y, stretch FROM landmarks WHERE image_id = ? AND task = ?"
        rows = self._database.execute(query, (image_id, task)).fetchall()
        return Placed({name: (x, y) for name, x, y, _ in rows}, rows[0][3] if rows else 1)

    def is_held_out(self, patient_id: str) -> bool:
        """Whether the patient has a test or validation item."""
        query = "SELECT 1 FROM held_out WHERE patient_id = ?"
        return self._database.execute(query, (patient_id,)).fetchone() is not None


@contextmanager
def open_lookup(release: StoredRelease, folder: Path) -> Iterator[Lookup]:
    """Its file lies in `folder` meanwhile, since the temporary folder may be in memory."""
    path = folder / "lookup.sqlite"
    try:
        with closing(sqlite3.connect(path)) as database:
            yield Lookup(database, release)
    finally:
        path.unlink(missing_ok=True)


def training_items(release: StoredRelease) -> Iterator[Row]:
    return (item for item in streamed_rows(release, "items.parquet") if item["split"] == TRAIN)
