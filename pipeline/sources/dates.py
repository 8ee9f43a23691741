"""A column of dates as people type them. The order of day and month is never guessed."""

import re
from datetime import date, datetime

from pipeline.sources.csv_table import CsvRow

TIME = re.compile(
    r"[T ,]+(\d{1,2}):(\d\d)(?::(\d\d(?:\.\d+)?))? ?([AP]M)?"
    r" ?(?:Z|UTC|GMT)?(?:([-+])(\d\d):?(\d\d)?)?$",
    re.IGNORECASE,
)
YEAR_FIRST = re.compile(r"(\d{4})[-/.](\d{1,2})[-/.](\d{1,2})|(\d{4})(\d\d)(\d\d)(?:\.0)?")
YEAR_LAST = re.compile(r"(\d{1,2})[-/.] ?(\d{1,2})[-/.] ?(\d{4})")
NAMED_MONTH = ("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")
REMEDY = "Write dates as YYYY-MM-DD."


def read_dates(rows: list[CsvRow], column: str) -> list[tuple[int | None, float | None]]:
    """For each row, its day number and its seconds from midnight."""
    texts = [TIME.sub("", row[column]) for row in rows]
    day_first = _day_comes_first(rows, texts)
    dates: list[tuple[int | None, float | None]] = []
    for row, text in zip(rows, texts, strict=True):
        try:
            day = _date(text, day_first).toordinal() if text else None
            seconds = _seconds(row[column])
            # A time zone may carry the moment into another day.
            if day is not None and seconds is not None:
                day, seconds = day + int(seconds // 86400), seconds % 86400
            dates.append((day, seconds))
        except ValueError:
            short_year = re.fullmatch(r"\d\d?[-/.]\d\d?[-/.]\d\d", text)
            cause = "is ambiguous: its year has two digits" if short_year else "is not a date"
            raise row.fault(f"'{row[column]}' {cause}. {REMEDY}") from None
    return dates


def _day_comes_first(rows: list[CsvRow], texts: list[str]) -> bool:
    """One date that can be read only one way settles it for the column."""
    pairs = [
        (row, int(match[1]), int(match[2]), text)
        for row, text in zip(rows, texts, strict=True)
        if (match := YEAR_LAST.fullmatch(text))
    ]
    day_first = [text for _, first, second, text in pairs if first > 12 >= second]
    month_first = [text for _, first, second, text in pairs if second > 12 >= first]
    if day_first and month_first:
        raise pairs[0][0].fault(
            f"the dates are ambiguous: '{day_first[0]}' has the day first and "
            f"'{month_first[0]}' the month. {REMEDY}"
        )
    for row, first, second, text in pairs:
        if not (day_first or month_first) and first != second and max(first, second) <= 12:
            raise row.fault(f"'{text}' is ambiguous: the day or the month may come first. {REMEDY}")
    return bool(day_first)


def _date(text: str, day_first: bool) -> date:
    if match := YEAR_FIRST.fullmatch(text):
        return date(*(int(part) for part in match.groups() if part))
    if match := YEAR_LAST.fullmatch(text):
        first, second, year = map(int, match.groups())
        return date(year, second, first) if day_first else date(year, first, second)
    for pattern in NAMED_MONTH:
        try:
            return datetime.strptime(re.sub(r"[-/,. ]+", " ", text), pattern).date()
        except ValueError:
            continue
    raise ValueError(text)


def _seconds(text: str) -> float | None:
    match = TIME.search(text)
    if match is None:
        return None
    hours, minutes = int(match[1]), int(match[2])
    if hours > 23 or minutes > 59:
        raise ValueError(text)
    if match[4]:
        hours = hours % 12 + (12 if match[4].upper() == "PM" else 0)
    ahead = 3600 * int(match[6] or 0) + 60 * int(match[7] or 0)
    return (
        3600 * hours + 60 * minutes + float(match[3] or 0) + (ahead if match[5] == "-" else -ahead)
    )
