"""Tables as datasets publish them and as people save them. Every cell stays text."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from pipeline.common.errors import CxrforgeError
from pipeline.common.text_files import read_text
from pipeline.sources import workbook

DELIMITERS = ",;\t|"
MAX_TITLE_ROWS = 30
SUFFIXES = (".csv", ".tsv", *workbook.SUFFIXES)
# Read after the last line. If it turns up inside a cell, a quotation was left open.
END = "\0end"
UNCLOSED = "a quotation mark is never closed. Close or remove it."

# A report may be longer than the default allows.
csv.field_size_limit(2**31 - 1)


class NoHeaderError(CxrforgeError):
    """The table lacks a column that it must have."""


class CsvRow(dict[str, str]):
    """Cells by normalised column name. A column that the table lacks reads as empty."""

    path: Path
    line: int
    # As typed, by column.
    headings: dict[str, str]
    # The sheets of its workbook that were not read.
    other_sheets: list[str]

    def __missing__(self, column: str) -> str:
        return ""

    def fault(self, cause_and_remedy: str) -> CxrforgeError:
        return CxrforgeError(f"{self.path}, line {self.line}: {cause_and_remedy}")

    def number(self, column: str) -> float | None:
        text = self[column].replace("\N{MINUS SIGN}", "-")
        if not text:
            return None
        if not re.fullmatch(r"[-+]?\d{1,9}([.,]\d*)?([eE][-+]?0?\d)?", text):
            raise self.fault(f"{column} is '{text}'. Give a number, or leave the cell empty.")
        return float(text.replace(",", "."))


def column_name(heading: str) -> str:
    """`Patient ID`, `patient-id` and `PatientID` all become `patient_id`."""
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", "_", heading)
    return re.sub(r"[\W_]+", "_", spaced.lower()).strip("_")


def read_rows(path: Path, *required: str) -> Iterator[CsvRow]:
    """The header is the first row that has every required column."""
    is_workbook = path.suffix.lower() in workbook.SUFFIXES
    header, lines, other_sheets = (_sheet if is_workbook else _text)(path, required)
    columns = [column_name(cell) for cell in header]
    if repeated := [name for name in columns if name and columns.count(name) > 1]:
        raise CxrforgeError(f"{path} has two columns named '{repeated[0]}'. Remove one.")
    headings = {column: cell.strip() for column, cell in zip(columns, header, strict=True)}
    for line, typed in lines:
        cells = [cell.strip() for cell in typed]
        if not any(cells):
            continue
        row = CsvRow(zip(columns, cells, strict=False))
        row.path, row.line, row.headings, row.other_sheets = path, line, headings, other_sheets
        if cells[-1].endswith(END) or "\n" in row[required[0]]:
            raise row.fault(UNCLOSED)
        if any(cells[len(columns) :]):
            raise row.fault("there are more cells than columns. Quote text that holds a separator.")
        # Tables pasted together repeat their header.
        if column_name(row[required[0]]) != required[0]:
            yield row


# The header's cells; the number and cells of each later line; the sheets passed over.
Parsed = tuple[list[str], Iterable[tuple[int, list[str]]], list[str]]


def _sheet(path: Path, required: tuple[str, ...]) -> Parsed:
    sheets = workbook.read_sheets(path)
    for name, rows in sheets.items():
        for number, cells in enumerate(rows[:MAX_TITLE_ROWS], start=1):
            if set(required) <= set(map(column_name, cells)):
                others = [other for other in sheets if other != name]
                return cells, enumerate(rows[number:], start=number + 1), others
    raise _no_header(path, required)


def _text(path: Path, required: tuple[str, ...]) -> Parsed:
    file = io.StringIO(f"{read_text(path)}\n{END}")
    for number in range(1, MAX_TITLE_ROWS + 1):
        line = file.readline()
        delimiter = max(DELIMITERS, key=line.count)
        cells = next(csv.reader([line[:20_000]], delimiter=delimiter, skipinitialspace=True), [])
        if set(required) <= set(map(column_name, cells)):
            return cells, _lines(file, delimiter, number), []
    raise _no_header(path, required)


def _lines(file: io.StringIO, delimiter: str, header_line: int) -> Iterator[tuple[int, list[str]]]:
    """A row that spans several lines has the number of its first."""
    reader, done = csv.reader(file, delimiter=delimiter, skipinitialspace=True), 0
    for cells in reader:
        if cells != [END]:
            yield header_line + done + 1, cells
        done = reader.line_num


def _no_header(path: Path, required: tuple[str, ...]) -> NoHeaderError:
    return NoHeaderError(
        f"{path} has no header row with {', '.join(map(repr, required))}. Add one."
    )
