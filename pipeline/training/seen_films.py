"""The list, kept beside the networks, of every film that they were trained or tried on."""

import csv
from collections.abc import Iterable
from pathlib import Path

from pipeline.sources.csv_table import read_rows
from pipeline.training.films import Film

FILE = "seen_films.csv"
COLUMNS = ("collection", "image_id", "patient_id")
# The use, `train` or `tune`, by the values of `COLUMNS`.
Uses = dict[tuple[str, ...], str]


def read_uses(folder: Path | None) -> Uses:
    if folder is None or not (folder / FILE).is_file():
        return {}
    rows = read_rows(folder / FILE, *COLUMNS, "use")
    return {tuple(row[column] for column in COLUMNS): row["use"] for row in rows}


def ids_trained_on(folder: Path | None) -> set[str]:
    return {image_id for (_, image_id, _), use in read_uses(folder).items() if use == "train"}


def write_uses(
    folder: Path, inherited: Uses, trained_on: Iterable[Film], held_out: Iterable[Film]
) -> None:
    """Networks keep what their starting ones learnt, so a film once trained on stays so."""
    uses = dict(inherited)
    for film in trained_on:
        uses[film.collection, film.name, film.patient] = "train"
    for film in held_out:
        uses.setdefault((film.collection, film.name, film.patient), "tune")
    with (folder / FILE).open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file, lineterminator="\n")
        table.writerow([*COLUMNS, "use"])
        table.writerows([*film, use] for film, use in uses.items())
