"""What a layout is given to read. It keeps track of the tables that were opened."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from pipeline.sources.csv_table import CsvRow, read_rows
from pipeline.sources.files import find_tables


@dataclass
class Download:
    root: Path
    # The images that may be its own, relative to `root`.
    files: list[str]
    # Where its tables may lie. Those in which it was recognised come first.
    folders: list[Path]
    used: set[Path] = field(default_factory=set)

    @property
    def home(self) -> Path:
        return self.folders[0]

    def tables(self, *patterns: str) -> list[Path]:
        found = (find_tables(folder, pattern) for pattern in patterns for folder in self.folders)
        return list(dict.fromkeys(table for tables in found for table in tables))

    def use(self, table: Path) -> Path:
        self.used.add(table)
        return table

    def rows(self, table: Path, *required: str) -> Iterator[CsvRow]:
        return read_rows(self.use(table), *required)
