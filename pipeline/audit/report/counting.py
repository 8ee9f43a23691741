"""Counts that open examples. DuckDB counts them, so their memory does not grow with the build."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import duckdb

from pipeline.audit.report.examples import Example, Examples
from pipeline.tables.schema import Row

VIEW = "coalesce(view, 'unknown')"
FRONTAL = """(select * from findings join images using (image_id)
    where view is distinct from 'LATERAL' and modality is null)"""


@dataclass(frozen=True)
class Counting:
    database: duckdb.DuckDBPyConnection
    examples: Examples

    def rows(self, sql: str, *parameters: object) -> list[tuple[Any, ...]]:
        return self.database.execute(sql, list(parameters)).fetchall()

    def cell(
        self, title: str, task: str | None, count: int, offered: Iterable[Example] | None
    ) -> Row:
        """A number on the page, and the set of examples that it opens."""
        return {"count": count, "set": self.examples.add(title, task, offered)}
