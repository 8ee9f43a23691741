"""One read-only SQL statement over a build's tables and releases."""

import json
from pathlib import Path

import duckdb
import pyarrow as pa

from pipeline.common.errors import UsageError
from pipeline.common.spreadsheets import write_csv
from pipeline.release.writer import stored_releases
from pipeline.tables.database import open_tables
from pipeline.tables.files import write_parquet

READING = (duckdb.StatementType.SELECT,)


def query(folder: Path, sql: str) -> pa.Table:
    releases = {each.version: each.folder / "items.parquet" for each in stored_releases(folder)}
    with open_tables(
        folder, {name: path for name, path in releases.items() if path.exists()}
    ) as database:
        try:
            statements = database.extract_statements(sql)
            if len(statements) != 1 or statements[0].type not in READING:
                raise UsageError("A query only reads. Give one SELECT, DESCRIBE or SUMMARIZE.")
            return pa.table(database.sql(sql))
        except duckdb.Error as error:
            raise UsageError(
                f"The query failed. {error}\n`show tables` and `describe TABLE` list the names."
            ) from None


def save(result: pa.Table, path: Path, folder: Path) -> None:
    if any(
        path.resolve().is_relative_to((folder / own).resolve())
        for own in ("tables", "releases", "reviews", ".cxrforge")
    ):
        raise UsageError(f"{path} is among the build's own files. Give --out another place.")
    if path.suffix.lower() == ".parquet":
        write_parquet(path, result.schema, [result])
    elif path.suffix.lower() == ".csv":
        names = [
            f"{n}_{at}" if n in result.column_names[:at] else n
            for at, n in enumerate(result.column_names)
        ]
        write_csv(
            path,
            names,
            (
                {name: _cell(value) for name, value in row.items()}
                for batch in result.rename_columns(names).to_batches(10_000)
                for row in batch.to_pylist()
            ),
        )
    else:
        raise UsageError(f"{path} must end in .csv or .parquet.")


def _cell(value: object) -> object:
    nested = isinstance(value, list | dict)
    return json.dumps(value, ensure_ascii=False, default=str) if nested else value
