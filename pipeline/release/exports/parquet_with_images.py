"""Parquet in which Hugging Face's `datasets` decodes the images."""

import json
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from pipeline.release.exports.images import ExportedImages
from pipeline.tables.release_schema import ITEMS
from pipeline.tables.schema import Row

IMAGE = pa.struct([("bytes", pa.binary()), ("path", pa.string())])
# `Sequence` loads in every version of datasets; `List` only from the fourth.
FEATURES = {"images": {"feature": {"_type": "Image"}, "_type": "Sequence"}}
SCHEMA = ITEMS.set(
    ITEMS.get_field_index("images"), pa.field("images", pa.list_(IMAGE))
).with_metadata({"huggingface": json.dumps({"info": {"features": FEATURES}})})
ROWS_PER_GROUP = 100


def write_with_images(path: Path, items: list[Row], images: ExportedImages) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with pq.ParquetWriter(path, SCHEMA) as writer:
        for start in range(0, len(items), ROWS_PER_GROUP):
            rows = list(_with_images(items[start : start + ROWS_PER_GROUP], images))
            writer.write_table(pa.Table.from_pylist(rows, SCHEMA))


def _with_images(items: list[Row], images: ExportedImages) -> Iterator[Row]:
    for item in items:
        cells = [
            {"bytes": images.content(path), "path": images.name(path)}
            if images.is_copied(path)
            else {"bytes": None, "path": str(images.in_place(path))}
            for path in item["images"]
        ]
        yield item | {"images": cells}
