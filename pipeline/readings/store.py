"""The reading room's SQLite database. Rows are only added, so nothing a reader did is lost."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path

from pipeline.common.errors import CxrforgeError
from pipeline.readings.verdict import Verdict

FILE = "readings.sqlite"
TABLES = """
CREATE TABLE IF NOT EXISTS verdicts (task TEXT, image_id TEXT, content TEXT);
CREATE TABLE IF NOT EXISTS corrections (task TEXT, image_id TEXT, content TEXT);
CREATE TABLE IF NOT EXISTS pinned_tokens (row TEXT PRIMARY KEY, token TEXT);
"""
# By landmark: x, y, uncertainty and visibility.
Points = dict[str, list[float | None]]


@dataclass(frozen=True)
class Correction:
    """A task's landmarks on one film as a reader left them. With none moved, it is taken back."""

    task: str
    image_id: str
    pixel_digest: str
    reader: str
    time: str
    # All of them, so that new weights cannot mix their points with hers.
    points: Points
    # Those that she moved or cannot see, each with where the segmenter had put it.
    moved: dict[str, list[float]]
    unseen: list[str]
    # In the file's pixels. Distances are given as shares of it.
    film_width: int


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="microseconds")


class Store:
    def __init__(self, build_folder: Path) -> None:
        self.path = build_folder / FILE

    @contextmanager
    def connection(self) -> Iterator[sqlite3.Connection]:
        """One transaction. Each thread and process opens its own."""
        try:
            with closing(sqlite3.connect(self.path, timeout=30)) as database, database:
                database.executescript(TABLES)
                yield database
        except sqlite3.DatabaseError as error:
            raise CxrforgeError(
                f"{self.path} cannot be used: {error}. It holds the readers' work, so check the "
                "disk and its permissions, or restore it from a backup."
            ) from None

    def add_verdict(self, image_id: str, verdict: Verdict) -> None:
        self._add("verdicts", verdict.case[0], image_id, verdict)

    def add_correction(self, correction: Correction) -> None:
        self._add("corrections", correction.task, correction.image_id, correction)

    def verdicts(self) -> list[Verdict]:
        """All that were ever given, oldest first."""
        return [Verdict(**json.loads(text)) for text in self._contents("verdicts")]

    def corrections(self, task: str = "", image_id: str = "") -> list[Correction]:
        """Each reader's last on each case, oldest first, unless she took it back."""
        given = (
            Correction(**json.loads(text)) for text in self._contents("corrections", task, image_id)
        )
        last = {(each.task, each.image_id, each.reader): each for each in given}
        return sorted((each for each in last.values() if each.moved), key=lambda each: each.time)

    def length(self) -> int:
        """Grows with every verdict and correction."""
        count = "SELECT (SELECT count(*) FROM verdicts) + (SELECT count(*) FROM corrections)"
        with self.connection() as database:
            return int(database.execute(count).fetchone()[0])

    def pinned_tokens(self) -> dict[str, str]:
        if not self.path.exists():
            return {}
        with self.connection() as database:
            return dict(database.execute("SELECT row, token FROM pinned_tokens"))

    def pin_tokens(self, by_row: dict[str, str]) -> None:
        with self.connection() as database:
            database.executemany(
                "INSERT OR IGNORE INTO pinned_tokens VALUES (?, ?)", by_row.items()
            )

    def _add(self, table: str, task: str, image_id: str, content: Verdict | Correction) -> None:
        with self.connection() as database:
            row = task, image_id, json.dumps(asdict(content))
            database.execute(f"INSERT INTO {table} VALUES (?, ?, ?)", row)

    def _contents(self, table: str, task: str = "", image_id: str = "") -> list[str]:
        if not self.path.exists():
            return []
        query = f"SELECT content FROM {table} WHERE :task IN ('', task) AND :id IN ('', image_id)"
        with self.connection() as database:
            rows = database.execute(f"{query} ORDER BY oid", {"task": task, "id": image_id})
            return [content for (content,) in rows]
