"""Writes a release's training cases as a folder that `datasets.load_dataset` opens."""

import json
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import chain, count, groupby, islice
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import yaml

from pipeline.common.errors import UsageError
from pipeline.release.exports import Request
from pipeline.release.exports.images import ExportedImages
from pipeline.release.exports.parquet_with_images import FEATURES, IMAGE, ROWS_PER_GROUP
from pipeline.release.exports.training.cases import example_of
from pipeline.release.exports.training.example import Example, LeftOutError
from pipeline.release.exports.training.lookup import TRAIN, Lookup, open_lookup, training_items
from pipeline.release.manifest import dataset_card
from pipeline.tables.schema import TEXT, Row

GROUPS_PER_FILE = 50
ABOUT = ("item_id", "case_id", "patient_id", "image_id", "suite", "task")


def write_dataset(
    request: Request, folder: Path, own_columns: pa.Schema, own_cells: Callable[[Example], Row]
) -> list[str]:
    release, left_out = request.release, Counter[str]()
    if not release.manifest["counts"]["items_by_split"].get(TRAIN):
        raise UsageError(
            f"{release.folder} has no training items, and test and validation patients are never "
            "exported for training. Set release.train_share in the settings, and build again."
        )
    schema = pa.schema(
        [*own_columns, ("images", pa.list_(IMAGE)), *((name, TEXT) for name in ABOUT)],
        {"huggingface": json.dumps({"info": {"features": FEATURES}})},
    )
    with open_lookup(release, folder) as lookup:
        rows = (
            own_cells(example)
            | {"images": [image.cell for image in example.images]}
            | {name: example.item[name] for name in ABOUT}
            for example in _examples(request, lookup, left_out)
        )
        written = _write_files(folder / "data", schema, rows)
    notes = [f"Cases left out because {why}: {n:,}." for why, n in sorted(left_out.items())]
    if not written:
        raise UsageError(f"No training case of {release.folder} can be exported. {' '.join(notes)}")
    files = [{"split": TRAIN, "path": "data/*.parquet"}]
    front_matter = yaml.safe_dump({"configs": [{"config_name": "default", "data_files": files}]})
    card = dataset_card(release.manifest, with_files=False)
    (folder / "README.md").write_text(f"---\n{front_matter}---\n\n{card}", encoding="utf-8")
    return [f"{request.out}: {written:,} examples", *notes, *ExportedImages(request).notes()]


def _examples(request: Request, lookup: Lookup, left_out: Counter[str]) -> Iterator[Example]:
    for _, turns in groupby(training_items(request.release), lambda item: item["case_id"]):
        try:
            yield example_of(list(turns), request, lookup)
        except LeftOutError as reason:
            left_out[str(reason)] += 1


def _write_files(folder: Path, schema: pa.Schema, rows: Iterator[Row]) -> int:
    """Returns the number of rows. A writer remembers each row group, so files are kept small."""
    folder.mkdir()
    groups, written = iter(lambda: list(islice(rows, ROWS_PER_GROUP)), []), 0
    for number, first in zip(count(), groups):
        with pq.ParquetWriter(folder / f"{TRAIN}-{number:05}.parquet", schema) as writer:
            for group in chain([first], islice(groups, GROUPS_PER_FILE - 1)):
                writer.write_table(pa.Table.from_pylist(group, schema))
                written += len(group)
    return written
