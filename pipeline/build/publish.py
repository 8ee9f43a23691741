"""Gathers the shards into the tables that users open."""

from collections.abc import Iterator

import pyarrow as pa

from pipeline.build.plan import STAGE_OF_TABLE, Plan
from pipeline.build.shard import ShardReport
from pipeline.fingerprint import digest
from pipeline.sources.images_table import fit_boxes, number_visits
from pipeline.tables.published import Tables
from pipeline.tables.schema import SCHEMAS, Row


def publish_tables(plan: Plan, reports: list[ShardReport]) -> list[str]:
    """Returns notes for the summary."""
    reports = sorted(reports, key=lambda report: report.shard)
    images = sorted((row for r in reports for row in r.images), key=lambda row: row["image_id"])
    number_visits(images)
    by_id = {row["image_id"]: row for row in images}
    boxes, dropped = fit_boxes(plan.listing.boxes, by_id)
    labels = [
        {"image_id": record.image_id, "finding": finding, "status": status}
        for record in plan.listing.records
        if record.image_id in by_id
        for finding, status in record.labels
    ]
    whole_tables = {"images": images, "labels": labels, "boxes": boxes}

    tables, changed = Tables(plan.out), False
    for name, stage in STAGE_OF_TABLE.items():
        if name in whole_tables:
            changed |= _publish_rows(tables, name, whole_tables[name])
        elif stage in plan.stores:
            fingerprint = digest([(r.shard, r.fingerprints[stage]) for r in reports])
            changed |= tables.publish(name, fingerprint, _shard_rows(plan, stage, name))
        elif changed:
            # A build that stops early must not leave later tables that describe other inputs.
            tables.withdraw(name)
    publish_errors(plan, reports)
    for store in plan.stores.values():
        store.keep_only(plan.shards)

    clipped = sum(box["clipped"] for box in boxes)
    note = f"Boxes past the edge of their image: {clipped} clipped, {dropped} dropped as empty."
    return [note] if clipped or dropped else []


def publish_errors(plan: Plan, reports: list[ShardReport]) -> None:
    errors = sorted((row for r in reports for row in r.errors), key=lambda row: row["image_id"])
    _publish_rows(Tables(plan.out), "errors", errors)


def _publish_rows(tables: Tables, name: str, rows: list[Row]) -> bool:
    table = pa.Table.from_pylist(rows, SCHEMAS[name])
    return tables.publish(name, digest(table.to_pydict()), [table])


def _shard_rows(plan: Plan, stage: str, table: str) -> Iterator[pa.Table]:
    for shard in plan.shards:
        yield plan.stores[stage].rows(shard, table)
