"""The list, kept beside a pair of networks, of every film that they were trained or tried on."""

import csv
import re
from collections.abc import Iterable
from pathlib import Path

from pipeline.sources.csv_table import read_rows

FILE = "seen_films.csv"
COLUMNS = ("collection", "image_id", "patient_id")
NIH_FILM = re.compile(r"(\d{8})_\d{3}")
# A film, as the values of `COLUMNS`.
Entry = tuple[str, str, str]


def read_uses(folder: Path) -> dict[Entry, str]:
    """Each film's use: `train` or `tune`."""
    rows = read_rows(folder / FILE, *COLUMNS, "use")
    return {(row["collection"], row["image_id"], row["patient_id"]): row["use"] for row in rows}


def write_uses(
    folder: Path,
    inherited: dict[Entry, str],
    trained_on: Iterable[Entry],
    tried_on: Iterable[Entry],
) -> None:
    """Networks keep what their starting ones learnt, so a film once trained on stays so."""
    uses = inherited | dict.fromkeys(trained_on, "train")
    for film in tried_on:
        uses.setdefault(film, "tune")
    with (folder / FILE).open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file, lineterminator="\n")
        table.writerow([*COLUMNS, "use"])
        table.writerows([*film, use] for film, use in uses.items())


def owner(image_id: str) -> str:
    """An NIH film's name gives its patient, and so finds that patient's other films."""
    match = NIH_FILM.fullmatch(image_id)
    return f"NIH patient {match[1]}" if match else image_id
