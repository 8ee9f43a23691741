"""A release's `landmarks.parquet`: the points behind each measured key."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.release.stored import StoredRelease
from pipeline.release.streaming import streamed_rows
from pipeline.tables.files import write_parquet
from pipeline.tables.published import Tables
from pipeline.tables.schema import REAL, SCHEMAS, Row, column, table
from pipeline.tasks.stage import pixel_stretch

LANDMARKS_FILE = "landmarks.parquet"
COLUMNS = ["image_id", "task", "name", "x", "y"]
LANDMARKS = table(
    *(SCHEMAS["landmarks"].field(name) for name in COLUMNS),
    column("stretch", REAL, "A pixel's height over its width in the patient, for angles"),
)
ROWS_AT_ONCE = 5000


def measured_tasks(item: Row, rules: Row) -> list[tuple[str, str]]:
    """The image id and task of each measurement that the item's evidence cites."""
    found = []
    for row in json.loads(item["evidence"]):
        if row["table"] == "findings":
            found.append((row["image_id"], row["task"]))
        elif row["table"] == "comparisons" and row["basis"] == "measurement":
            task = rules["change"]["measures"][row["finding"]]["task"]
            found += [(row["prior_image_id"], task), (row["image_id"], task)]
    return found


def write_landmarks(folder: Path, items: Iterable[Row], rules: Row, tables: Tables) -> None:
    """`rules` are as the manifest holds them."""
    write_parquet(folder / LANDMARKS_FILE, LANDMARKS, _from_tables(items, rules, tables))


def release_landmarks(release: StoredRelease, items: Iterable[Row]) -> Iterator[Row]:
    """At least those of `items`. An older release has none, so its build's tables are read."""
    tables = Tables(release.folder.resolve().parent.parent)
    if LANDMARKS_FILE in release.manifest["checksums"]:
        yield from streamed_rows(release, LANDMARKS_FILE)
    elif tables.fingerprint("landmarks"):
        for part in _from_tables(items, release.manifest["rules"], tables):
            yield from part.to_pylist()


def _from_tables(items: Iterable[Row], rules: Row, tables: Tables) -> Iterator[pa.Table]:
    films = defaultdict(set)
    for item in (item for item in items if item["turn"] == 0):
        for image_id, task in measured_tasks(item, rules):
            films[task].add(image_id)
    if not films:
        return
    used = pc.field("image_id").isin(sorted(set().union(*films.values())))
    stretches = {row["image_id"]: pixel_stretch(row) for row in tables.rows("images", where=used)}
    for task, ids in sorted(films.items()):
        wanted = (pc.field("task") == task) & pc.field("image_id").isin(sorted(ids))
        for batch in tables.read("landmarks", COLUMNS, wanted).to_batches(ROWS_AT_ONCE):
            own = [stretches[image_id] for image_id in batch["image_id"].to_pylist()]
            yield pa.Table.from_arrays([*batch.columns, pa.array(own, REAL)], schema=LANDMARKS)
