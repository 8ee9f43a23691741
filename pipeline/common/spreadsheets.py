"""Text that stays text when a table is opened in a spreadsheet."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path

from pipeline.tables.files import replacing
from pipeline.tables.schema import Row

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def as_text(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{cell}" if cell.startswith(FORMULA_STARTS) else cell


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Row]) -> None:
    with replacing(path) as partial, partial.open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file)
        table.writerow(map(as_text, columns))
        for row in rows:
            cells = (row[column] for column in columns)
            table.writerow(as_text(cell) if isinstance(cell, str) else cell for cell in cells)
