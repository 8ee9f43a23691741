"""Gathers the shards into the tables that users open."""

from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.common.fingerprint import digest
from pipeline.engine.plan import Plan
from pipeline.engine.shard import ShardReport
from pipeline.engine.stages import STAGE_OF_TABLE
from pipeline.sources.images_table import fit_boxes, order_visits
from pipeline.sources.listing import Record
from pipeline.sources.patients import shared_ids
from pipeline.tables.published import Tables
from pipeline.tables.schema import SCHEMAS, Row

VISIT_COLUMNS = ("patient_id", "study_id", "visit_order", "day", "seconds", "sex", "age_years")


def publish_tables(plan: Plan, reports: list[ShardReport]) -> list[str]:
    """Returns notes for the summary."""
    reports = sorted(reports, key=lambda report: report.shard)
    images = pa.concat_tables(report.images for report in reports).sort_by("image_id")
    read = set(images["image_id"].to_pylist())
    records = [record for record in plan.listing.records if record.image_id in read]
    failed = [record for record in plan.listing.records if record.image_id not in read]
    images, notes = _with_visits(images, plan.listing.unread + failed)
    boxed = pa.array({box["image_id"] for box in plan.listing.boxes}, pa.string())
    sizes = images.filter(pc.field("image_id").isin(boxed)).select(
        ["image_id", "width", "height", "orientation"]
    )
    boxes, dropped = fit_boxes(plan.listing.boxes, {r["image_id"]: r for r in sizes.to_pylist()})
    listed = {"boxes": boxes} | _listed_rows(records)

    tables, changed = Tables(plan.out), False
    with tables.together():
        for name, stage in STAGE_OF_TABLE.items():
            if name == "images":
                changed |= tables.publish_table(name, images)
            elif name in listed:
                changed |= tables.publish_rows(name, listed[name])
            elif stage in plan.stores:
                saved = [(report.shard, report.fingerprints[stage]) for report in reports]
                parts = (plan.stores[stage].rows(shard, name, own) for shard, own in saved)
                changed |= tables.publish(name, digest(saved), parts)
            elif changed and name in SCHEMAS:
                # A build that stops early must not leave later tables that describe other inputs.
                tables.withdraw(name)
        tables.publish_rows("errors", error_rows(plan, reports))
    for store in plan.stores.values():
        store.keep_only(plan.shards)

    clipped = sum(box["clipped"] for box in boxes)
    note = f"Boxes past the edge of their image: {clipped} clipped, {dropped} dropped as empty."
    return [*notes, note] if clipped or dropped else notes


def _with_visits(images: pa.Table, unread: list[Record]) -> tuple[pa.Table, list[str]]:
    rows = images.select(VISIT_COLUMNS).to_pylist()
    shared = shared_ids(rows)
    order_visits(rows, unread)
    for row in rows:
        # Films with no order are never paired.
        if row["patient_id"] in shared:
            row["visit_order"] = row["previous_study_id"] = None
    for name in ("visit_order", "previous_study_id"):
        at = images.schema.get_field_index(name)
        field = images.schema.field(at)
        images = images.set_column(at, field, pa.array([row[name] for row in rows], field.type))
    if not shared:
        return images, []
    examples = "; ".join(f"'{patient}' has {why}" for patient, why in list(shared.items())[:3])
    return images, [
        f"Patient ids that seem to be shared by different people: {len(shared):,} ({examples}). "
        "Their visits get no order and no two-visit questions. A manifest can give the right ids."
    ]


def _listed_rows(records: list[Record]) -> dict[str, Iterable[Row]]:
    return {
        "labels": (
            {"image_id": r.image_id, "finding": finding, "status": status, "origin": r.labelled_by}
            for r in records
            for finding, status in r.labels
        ),
        "attributes": (
            {"image_id": r.image_id, "name": name, "value": value}
            for r in records
            for name, value in r.attributes
        ),
        "source_questions": (
            {"image_id": r.image_id, "question": question, "answer": answer}
            for r in records
            for question, answer in r.questions
        ),
    }


def error_rows(plan: Plan, reports: list[ShardReport]) -> list[Row]:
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
    return errors
