"""CSV as datasets publish it and as people save it. Every cell stays text."""

import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path

from pipeline.errors import CxrforgeError
from pipeline.text_files import read_text

DELIMITERS = ",;\t|"
MAX_TITLE_ROWS = 30


class CsvRow(dict[str, str]):
    """Cells by normalised column name. A column that the table lacks reads as empty."""

    path: Path
    line: int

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
    text = read_text(path)
    delimiter, header_line, columns = _find_header(path, text, required)
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in reader:
            cells = [cell.strip() for cell in cells]
            if reader.line_num <= header_line or not any(cells):
                continue
            row = CsvRow(zip(columns, cells, strict=False))
            row.path, row.line = path, reader.line_num
            if any(cells[len(columns) :]):
                raise row.fault(
                    f"there are more cells than columns. Quote text that holds '{delimiter}'."
                )
            if "\n" in row[required[0]]:
                raise row.fault("a quotation mark above is never closed. Close or remove it.")
            # Tables pasted together repeat their header.
            if column_name(row[required[0]]) != required[0]:
                yield row
    except csv.Error as error:
        raise CxrforgeError(
            f"{path}, line {reader.line_num}: {error}. Save it again as CSV."
        ) from None


def _find_header(path: Path, text: str, required: tuple[str, ...]) -> tuple[str, int, list[str]]:
    for number, line in enumerate(text.split("\n", MAX_TITLE_ROWS)[:MAX_TITLE_ROWS], start=1):
        delimiter = max(DELIMITERS, key=line.count)
        cells = next(csv.reader([line[:20_000]], delimiter=delimiter, skipinitialspace=True), [])
        columns = [column_name(cell) for cell in cells]
        if set(required) <= set(columns):
            if repeated := [name for name in columns if name and columns.count(name) > 1]:
                raise CxrforgeError(f"{path} has two columns named '{repeated[0]}'. Remove one.")
            return delimiter, number, columns
    raise CxrforgeError(
        f"{path} has no header row with {', '.join(map(repr, required))}. "
        "Add one, and save the table as CSV."
    )
