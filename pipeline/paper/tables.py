"""A table as CSV, Markdown and LaTeX. In each, users' text stays text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pipeline.common.spreadsheets import write_csv
from pipeline.tables.files import replacing

Cell = str | int | float | None
# More rows than this overrun a page.
LONG_TABLE = 45
# A cell of more characters than this is wrapped, in a column of so many centimetres.
LONG_CELL, WRAPPED_CM = 48, 6
LATEX_ESCAPES = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    # After a row's closing \\, LaTeX would take these as its arguments.
    | {sign: f"{{{sign}}}" for sign in "[*"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
)


@dataclass(frozen=True)
class PaperTable:
    headings: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    # The first so many columns hold words, and the rest are aligned as numbers.
    labels: int = 1

    @property
    def heading_texts(self) -> list[str]:
        return list(map(_text, self.headings))

    @property
    def texts(self) -> list[list[str]]:
        return [list(map(_text, row)) for row in self.rows]


def write_table(table: PaperTable, folder: Path, name: str) -> None:
    rows = (dict(zip(table.headings, row, strict=True)) for row in table.rows)
    write_csv(folder / f"{name}.csv", table.headings, rows)
    write_typeset(table, folder, name)


def write_typeset(table: PaperTable, folder: Path, name: str) -> None:
    for suffix, text in (("md", markdown(table)), ("tex", latex(table))):
        with replacing(folder / f"{name}.{suffix}") as path:
            path.write_text(text, encoding="utf-8")


def markdown(table: PaperTable) -> str:
    head, *body = (
        [re.sub(r"([\\`*_\[\]<>|&$~])", r"\\\1", cell) for cell in row]
        for row in [table.heading_texts, *table.texts]
    )
    rule = ["---" if at < table.labels else "---:" for at in range(len(head))]
    return "".join(f"| {' | '.join(row)} |\n" for row in [head, rule, *body])


def latex(table: PaperTable) -> str:
    head, *body = (
        " & ".join(re.sub("-(?=-)", "-{}", cell.translate(LATEX_ESCAPES)) for cell in row) + r" \\"
        for row in [table.heading_texts, *table.texts]
    )
    is_long = len(body) > LONG_TABLE
    kind = "longtable" if is_long else "tabular"
    longest = [max((len(row[at]) for row in table.texts), default=0) for at in range(table.labels)]
    columns = "".join(f"p{{{WRAPPED_CM}cm}}" if length > LONG_CELL else "l" for length in longest)
    columns += "r" * (len(table.headings) - table.labels)
    top = [rf"\begin{{{kind}}}{{{columns}}}", r"\hline", head, r"\hline"]
    if is_long:
        top = [r"% Needs \usepackage{longtable}", *top, r"\endhead"]
    return "\n".join([*top, *body, r"\hline", rf"\end{{{kind}}}", ""])


def _text(cell: Cell) -> str:
    if isinstance(cell, str):
        return "".join(letter if letter.isprintable() else " " for letter in cell)
    return "-" if cell is None else f"{cell:,}" if isinstance(cell, int) else f"{cell:.3g}"
