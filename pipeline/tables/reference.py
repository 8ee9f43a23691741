"""`python -m pipeline.tables.reference > docs/columns.md` writes the list of every column."""

import pyarrow as pa

from pipeline.tables.release_schema import RELEASE_SCHEMAS
from pipeline.tables.schema import SCHEMAS

HEADING = """# Columns

Generated from the schemas by `python -m pipeline.tables.reference`. [Tables](tables.md) says what a row of each table is.
"""  # noqa: E501


def column_reference() -> str:
    sections = [_section(name, schema) for name, schema in SCHEMAS.items()]
    sections += [_section(f"{name} (in a release)", s) for name, s in RELEASE_SCHEMAS.items()]
    return "\n".join([HEADING, *sections])


def _section(title: str, schema: pa.Schema) -> str:
    rows = [
        f"| `{each.name}` | {_type(each.type)} | {each.metadata[b'meaning'].decode()} |\n"
        for each in schema
    ]
    return f"## {title}\n\n| Column | Type | Meaning |\n|---|---|---|\n{''.join(rows)}"


def _type(kind: pa.DataType) -> str:
    return f"list of {_type(kind.value_type)}" if pa.types.is_list(kind) else str(kind)


if __name__ == "__main__":
    print(column_reference(), end="")
