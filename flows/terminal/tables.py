"""Plain-text tables. Users' text is printed as text, never as markup."""

import io
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Table

if TYPE_CHECKING:
    import pyarrow as pa

WIDTH = 200


def table_text(
    headings: Sequence[str], rows: Iterable[Sequence[str]], left: Sequence[int] = (0,)
) -> str:
    """`left` lists the columns that hold words; the rest are aligned as numbers."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for at, heading in enumerate(headings):
        table.add_column(
            printable(heading), justify="left" if at in left else "right", overflow="fold"
        )
    for row in rows:
        table.add_row(*map(printable, row))
    text = io.StringIO()
    Console(file=text, width=WIDTH, markup=False, emoji=False, color_system=None).print(table)
    return "\n".join(line.rstrip() for line in text.getvalue().rstrip().splitlines()) + "\n"


def result_text(result: "pa.Table", most_rows: int) -> str:
    columns = [column.to_pylist() for column in result.slice(0, most_rows).columns]
    rows = [
        ["" if cell is None else str(cell) for cell in row] for row in zip(*columns, strict=True)
    ]
    words = [
        at for at, cells in enumerate(columns) if not any(type(c) in (int, float) for c in cells)
    ]
    more = f"\nShown: {most_rows:,} of {len(result):,} rows. Use --rows or --out for more."
    return table_text(result.column_names, rows, words).strip("\n") + more * (
        len(result) > most_rows
    )


def printable(cell: str) -> str:
    return "".join(letter if letter.isprintable() or letter == "\n" else " " for letter in cell)
