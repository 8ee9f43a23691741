"""The sheets of an Excel or OpenDocument file, with every cell as text."""

from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook

from pipeline.common.errors import CxrforgeError

SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
# From here up, a spreadsheet has dropped digits of a whole number.
INEXACT = 1e15


def read_sheets(path: Path) -> dict[str, list[list[str]]]:
    """Those that hold anything, by name."""
    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        sheets = {
            name: book.get_sheet_by_name(name).to_python(skip_empty_area=False)
            for name in book.sheet_names
        }
    except (CalamineError, OSError) as error:
        raise CxrforgeError(
            f"{path} cannot be read as a workbook ({error}). Save it again without a password, "
            "or as CSV."
        ) from None
    return {name: [list(map(_text, row)) for row in rows] for name, rows in sheets.items() if rows}


def _text(cell: object) -> str:
    if isinstance(cell, float | int) and abs(cell) >= INEXACT:
        return f"{cell:.5E}"
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
