"""Plain-text tables. Users' text is printed as text, never as markup."""

import io
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table

WIDTH = 200


def table_text(
    headings: Sequence[str], rows: Iterable[Sequence[str]], left: Sequence[int] = (0,)
) -> str:
    """`left` lists the columns that hold words; the rest are aligned as numbers."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for at, heading in enumerate(headings):
        table.add_column(
            _printable(heading), justify="left" if at in left else "right", overflow="fold"
        )
    for row in rows:
        table.add_row(*map(_printable, row))
    text = io.StringIO()
    Console(file=text, width=WIDTH, markup=False, emoji=False, color_system=None).print(table)
    return "\n".join(line.rstrip() for line in text.getvalue().rstrip().splitlines()) + "\n"


def _printable(cell: str) -> str:
    return "".join(letter if letter.isprintable() or letter == "\n" else " " for letter in cell)
