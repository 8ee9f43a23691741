import json
import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from pipeline.common.fingerprint import file_digest


@pytest.fixture
def edited_release(release, tmp_path):
    """Makes a copy of the demo's release, with the columns that `change` gives each item."""

    def edit(change, keep=lambda _: True):
        copy = shutil.copytree(release, tmp_path / "edited")
        stored = pq.read_table(copy / "items.parquet").to_pylist()
        rows = [row | change(row) for row in stored if keep(row)]
        schema = pq.read_schema(copy / "items.parquet")
        for name in rows[0].keys() - set(schema.names):
            schema = schema.append(pa.field(name, pa.string()))
        pq.write_table(pa.Table.from_pylist(rows, schema), copy / "items.parquet")
        manifest = json.loads((copy / "manifest.json").read_text())
        manifest["checksums"]["items.parquet"] = file_digest(copy / "items.parquet")
        (copy / "manifest.json").write_text(json.dumps(manifest))
        return copy

    return edit
