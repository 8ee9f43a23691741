"""Gathers the shards into the tables that users open."""

from collections.abc import Iterator

import pyarrow as pa

from pipeline.build.plan import STAGE_OF_TABLE, Plan
from pipeline.build.shard import ShardReport
from pipeline.fingerprint import digest
from pipeline.sources.images_table import fit_boxes, order_visits
from pipeline.sources.listing import Record
from pipeline.tables.published import Tables
from pipeline.tables.schema import SCHEMAS, Row


def publish_tables(plan: Plan, reports: list[ShardReport]) -> list[str]:
    """Returns notes for the summary."""
    reports = sorted(reports, key=lambda report: report.shard)
    images = sorted((row for r in reports for row in r.images), key=lambda row: row["image_id"])
    by_id = {row["image_id"]: row for row in images}
    records = [record for record in plan.listing.records if record.image_id in by_id]
    failed = [record for record in plan.listing.records if record.image_id not in by_id]
    order_visits(images, plan.listing.unread + failed)
    boxes, dropped = fit_boxes(plan.listing.boxes, by_id)
    whole_tables = {"images": images, "boxes": boxes} | _listed_rows(records)

    tables, changed = Tables(plan.out), False
    for name, stage in STAGE_OF_TABLE.items():
        if name in whole_tables:
            changed |= tables.publish_rows(name, whole_tables[name])
        elif stage in plan.stores:
            fingerprint = digest([(r.shard, r.fingerprints[stage]) for r in reports])
            changed |= tables.publish(name, fingerprint, _shard_rows(plan, stage, name))
        elif changed and name in SCHEMAS:
            # A build that stops early must not leave later tables that describe other inputs.
            tables.withdraw(name)
    publish_errors(plan, reports)
    for store in plan.stores.values():
        store.keep_only(plan.shards)

    clipped = sum(box["clipped"] for box in boxes)
    note = f"Boxes past the edge of their image: {clipped} clipped, {dropped} dropped as empty."
    return [note] if clipped or dropped else []


def _listed_rows(records: list[Record]) -> dict[str, list[Row]]:
    return {
        "labels": [
            {"image_id": r.image_id, "finding": finding, "status": status, "origin": r.labelled_by}
            for r in records
            for finding, status in r.labels
        ],
        "attributes": [
            {"image_id": r.image_id, "name": name, "value": value}
            for r in records
            for name, value in r.attributes
        ],
        "source_questions": [
            {"image_id": r.image_id, "question": question, "answer": answer}
            for r in records
            for question, answer in r.questions
        ],
    }


def publish_errors(plan: Plan, reports: list[ShardReport]) -> None:
    errors = sorted(
        (row for r in reports for row in r.errors + r.annotation_errors),
        key=lambda row: row["image_id"],
    )
    errors += [
        {
            "path": path,
            "stage": "annotations",
            "code": "broken_report",
            "message": f"{path}: {cause}. Fetch it again; its films are left out.",
        }
        for path, cause in plan.listing.broken
    ]
    Tables(plan.out).publish_rows("errors", errors)


def _shard_rows(plan: Plan, stage: str, table: str) -> Iterator[pa.Table]:
    for shard in plan.shards:
        yield plan.stores[stage].rows(shard, table)
