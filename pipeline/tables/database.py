"""A build's tables and releases as DuckDB views. The connection can reach no other file."""

from pathlib import Path

import duckdb
from pyarrow.dataset import dataset

from pipeline.common.errors import UsageError
from pipeline.tables.schema import SCHEMAS


def open_tables(folder: Path, releases: dict[str, Path] | None = None) -> duckdb.DuckDBPyConnection:
    """`releases` gives each version's items file, the latest last."""
    files = {
        name: path for name in SCHEMAS for path in (folder / "tables" / name).glob("*.parquet")
    }
    if not files:
        raise UsageError(f"{folder} has no tables. Name a folder that `cxrforge build` wrote.")
    database = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
            "temp_directory": "",
        }
    )
    # Datasets and not paths, since DuckDB would read a bracket in a path as a pattern.
    for name, path in files.items():
        database.register(name, dataset(str(path)))
    for number, path in enumerate((releases or {}).values()):
        database.register(f"_release_{number}", dataset(str(path)))
    if releases:
        selects = [
            f"select {duckdb.ConstantExpression(version)} as version, * from _release_{number}"
            for number, version in enumerate(releases)
        ]
        database.execute(f"create view all_items as {' union all by name '.join(selects)}")
        database.execute(f"create view items as {selects[-1]}")
    database.execute("set enable_external_access = false; set lock_configuration = true")
    return database
