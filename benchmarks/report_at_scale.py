"""Times the report on a build whose rows are repeated to the size of MIMIC-CXR.

python benchmarks/report_at_scale.py BUILD SCRATCH
"""

import math
import shutil
import time
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import typer

from pipeline.audit.built import Built
from pipeline.audit.report import write_report
from pipeline.tables.published import Tables
from pipeline.tables.schema import SCHEMAS


def repeated(table: pa.Table, times: int) -> Iterator[pa.Table]:
    """The first copy keeps its ids, so that the release still finds its films."""
    yield table
    at = table.schema.get_field_index("image_id")
    for copy in range(1, times if at >= 0 else 0):
        ids = pc.binary_join_element_wise(table["image_id"], str(copy), "-")
        yield table.set_column(at, table.schema.field(at), ids)


def main(build: Path, scratch: Path, images: int = 377_000) -> None:
    shutil.copytree(build, scratch, ignore=shutil.ignore_patterns("report"))
    original, copy = Tables(build), Tables(scratch)
    times = math.ceil(images / len(original.read("images")))
    for name in filter(original.fingerprint, SCHEMAS):
        copy.publish(name, f"{times} times", repeated(original.read(name), times))
    started = time.perf_counter()
    page, _ = write_report(Built(scratch))
    seconds = time.perf_counter() - started
    size = sum(path.stat().st_size for path in page.parent.rglob("*"))
    print(f"{len(copy.read('images')):,} images: {seconds:.0f} s, {size / 1e6:.0f} MB")


if __name__ == "__main__":
    typer.run(main)
