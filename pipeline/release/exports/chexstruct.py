"""CheXStruct's per-task CSVs, with its column names. As there, only labelled films get a row."""

import csv
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import pyarrow.compute as pc

from pipeline.common.errors import UsageError
from pipeline.common.spreadsheets import as_text
from pipeline.release.exports import Format, Request
from pipeline.release.exports.chexstruct_columns import COLUMNS, Film
from pipeline.tables.published import Tables
from pipeline.tables.schema import Row


def _write(request: Request, folder: Path) -> list[str]:
    origin = request.origin
    if (origin.resolve().parent.parent / "tables").is_dir() and (
        origin / "manifest.json"
    ).is_file():
        origin = origin.resolve().parent.parent
    if not (origin / "tables").is_dir():
        raise UsageError(
            f"{origin} has no tables. The chexstruct format takes the folder that `cxrforge "
            "build` wrote, since it covers every film and not only a release's cases."
        )
    tables, lines = Tables(origin), []
    images = {row["image_id"]: row for row in tables.read("images").to_pylist()}
    for task, columns in COLUMNS.items():
        count, status = 0, None
        with (folder / f"{task}.csv").open("w", newline="", encoding="utf-8") as file:
            writer = csv.writer(file)
            writer.writerow(["image_file", "viewposition", *columns])
            for film in _films(tables, task, images):
                cells = [value_of(film) for value_of in columns.values()]
                writer.writerow(
                    [as_text(film.image["image_id"]), film.image["view"] or "N/A", *cells]
                )
                count, status = count + 1, film.finding["status"]
        lines.append(
            f"{request.out / task}.csv, rows: {count:,}"
            + (" (experimental)" if status == "experimental" else "")
        )
    return lines


def _films(tables: Tables, task: str, images: dict[str, Row]) -> Iterator[Film]:
    of_task = pc.field("task") == task
    values: dict[str, dict[str, float]] = defaultdict(dict)
    points: dict[str, dict[str, tuple[int, int]]] = defaultdict(dict)
    for row in tables.read("measurements", where=of_task).to_pylist():
        values[row["image_id"]][row["name"]] = row["value"]
    for row in tables.read("landmarks", where=of_task).to_pylist():
        points[row["image_id"]][row["name"]] = int(row["x"]), int(row["y"])
    findings = tables.read("findings", where=of_task & pc.field("qc_passed")).sort_by("image_id")
    for finding in findings.to_pylist():
        image = images[finding["image_id"]]
        # The original keeps a film without a label only where an unknown view is the cause.
        if finding["label"] is not None or task in ("cardiomegaly", "mediastinal_widening"):
            yield Film(image, finding, values[image["image_id"]], points[image["image_id"]])


CHEXSTRUCT = Format("chexstruct", _write)
