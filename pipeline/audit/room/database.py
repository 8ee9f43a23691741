"""The room's own tables, in the database that holds the verdicts."""

import sqlite3
from pathlib import Path

from pipeline.readings.store import Store
from pipeline.tables.schema import Row

TABLES = """
CREATE TABLE IF NOT EXISTS links (reader TEXT PRIMARY KEY, token TEXT);
CREATE TABLE IF NOT EXISTS keys_shown (
    reader TEXT, task TEXT, image_id TEXT, time TEXT, answer TEXT, abnormal INTEGER, note TEXT,
    PRIMARY KEY (reader, task, image_id)
);
CREATE TABLE IF NOT EXISTS exams (
    id INTEGER PRIMARY KEY AUTOINCREMENT, reader TEXT, release TEXT, options TEXT, films TEXT,
    cases INTEGER, seen_before INTEGER, started TEXT, state TEXT
);
"""


class Database:
    def __init__(self, build_folder: Path) -> None:
        self._store = Store(build_folder)
        with self._store.connection() as connection:
            connection.executescript(TABLES)

    def run(self, statement: str, *values: object) -> list[Row]:
        """One statement, which is on the disk when this returns."""
        with self._store.connection() as connection:
            connection.row_factory = sqlite3.Row
            return list(map(dict, connection.execute(statement, values)))
