"""The `items` stage: from the published tables to a release, unless nothing has changed."""

import contextlib
import json
from dataclasses import dataclass, field
from functools import partial
from itertools import chain

from pipeline.common.errors import CxrforgeError
from pipeline.common.fingerprint import code_digest, digest, package_digest
from pipeline.common.steps import RunStep, run_directly
from pipeline.common.text_files import read_text
from pipeline.engine.plan import Plan
from pipeline.engine.stages import STAGE_OF_TABLE
from pipeline.qc.header import rejected_by_header
from pipeline.questions.pool import NOTHING_RELEASED, Released, film_pool
from pipeline.questions.suite import Material
from pipeline.readings.agreement import agreement
from pipeline.readings.table import left_out_cases, read_reviews, verified_cases
from pipeline.release.carrying import write_suite
from pipeline.release.contents import Contents, Provenance
from pipeline.release.drift import drift
from pipeline.release.parent import Lineage, find_parent, released_splits
from pipeline.release.stored import StoredRelease
from pipeline.release.writer import Release, is_whole, stored_releases, write_release
from pipeline.tables.files import replacing
from pipeline.tables.published import Tables
from pipeline.tables.schema import SCHEMAS
from pipeline.tasks.own import own_tasks_digest

ANNOTATIONS = ("boxes", "attributes", "source_questions", "reports", "statements")
OWN_TABLES = [name for name in SCHEMAS if STAGE_OF_TABLE.get(name) == "items"]


@dataclass
class Outcome:
    # None if there was nothing to ask, or if it was withheld.
    release: Release | None = None
    notes: list[str] = field(default_factory=list)
    drift: list[str] = field(default_factory=list)
    withheld: bool = False


def release_stage(plan: Plan, step: RunStep = run_directly) -> Outcome:
    """Each suite, the key check, the gate and the writing of the release is a `step`."""
    tables, stamp = Tables(plan.out), plan.work / "release.json"
    provenance = _provenance(plan, tables)
    inputs = digest(
        [tables.fingerprint(name) for name in SCHEMAS if name not in OWN_TABLES],
        [plan.rules.model_dump(), plan.settings.model_dump(include={"release", "drift"})],
        [provenance.reviews, provenance.agreement],
        [read_text(path) for path in plan.settings.release.chains],
        [provenance.fingerprints, provenance.restricted, package_digest()],
    )
    with contextlib.suppress(OSError, ValueError, KeyError, CxrforgeError):
        last = json.loads(stamp.read_bytes())
        stored = StoredRelease(plan.out / "releases" / last["version"])
        if (
            last["inputs"] == inputs
            and is_whole(stored)
            and all(map(tables.fingerprint, OWN_TABLES))
        ):
            return Outcome(
                Release(stored.folder, False, stored.manifest["counts"]),
                last["notes"],
                last["drift"],
            )

    stamp.unlink(missing_ok=True)
    history = stored_releases(plan.out)
    contents = _contents(plan, tables, provenance, history, step)
    outcome = Outcome(notes=[*contents.notes, *_moved_patients(contents, history)])
    for previous in history[-1:]:
        moved = drift(previous.manifest["profile"], contents.profile, plan.settings.drift)
        outcome.drift = [f"since {previous.version}, {each}" for each in moved]
    outcome.withheld = bool(outcome.drift) and plan.settings.drift.withhold
    if not outcome.withheld:
        outcome.release = write_release(plan.out, contents, outcome.drift, step)
    if release := outcome.release:
        # Once a release holds the new figures, they are what later builds are compared with.
        kept = {"notes": outcome.notes, "drift": [] if release.is_new else outcome.drift}
        with replacing(stamp) as path:
            path.write_text(json.dumps({"inputs": inputs, "version": release.path.name} | kept))
    return outcome


def _provenance(plan: Plan, tables: Tables) -> Provenance:
    fingerprints = {
        "weights": plan.mask_stage.segmenter.fingerprint,
        "annotations": digest([tables.fingerprint(name) for name in ANNOTATIONS]),
        "drawing": code_digest("imaging/drawing/*.py"),
        "suites": ", ".join(suite.name for suite in plan.suites),
    }
    corrections, reviews = plan.readers.corrections, read_reviews(tables, plan.readers)
    if plan.settings.tasks_dir:
        fingerprints["own_tasks"] = own_tasks_digest("*")
    if corrections:
        fingerprints["corrections"] = digest(corrections)
    if verified := verified_cases(reviews):
        fingerprints["verifications"] = digest(sorted(verified))
    return Provenance(
        plan.source,
        plan.listing,
        plan.settings,
        plan.fingerprints | fingerprints,
        reviews,
        agreement(reviews, corrections),
    )


def _moved_patients(contents: Contents, history: list[StoredRelease]) -> list[str]:
    """Only a release that starts anew can move any. The card leaves this out, as it is history."""
    before = {} if contents.parent else released_splits(history)
    moved = sum(before.get(name, now) != now for name, now in contents.lineage.splits.items())
    warning = (
        f"Patients in another split than in earlier releases: {moved:,}. A model that was "
        "trained on an earlier release must not be tested on this one."
    )
    return [warning] if moved else []


def _contents(
    plan: Plan, tables: Tables, provenance: Provenance, history: list[StoredRelease], step: RunStep
) -> Contents:
    images = tables.read("images").to_pylist()
    unfit = {image["image_id"] for image in images if rejected_by_header(image, plan.rules)}
    parent, reviews = find_parent(history, plan.settings.release), provenance.reviews
    released = NOTHING_RELEASED
    if parent:
        released = Released(released_splits(history, plan.settings.release), parent.films)
    pool = film_pool(images, plan.settings.release, unfit, released)
    rejected, lineage = left_out_cases(reviews), Lineage(splits=dict(released.splits))
    material = Material(
        tables,
        plan.rules,
        plan.settings.release,
        pool.films,
        provenance.restricted,
        frozenset(rejected),
        verified=frozenset(verified_cases(reviews)),
    )
    drafts = [
        step(f"suite-{suite.name}", partial(write_suite, suite, material, parent, lineage))
        for suite in plan.suites
    ]
    tables.publish_rows("reviews", reviews)
    tables.publish_rows("comparisons", chain(*(draft.comparisons for draft in drafts)))
    tables.publish_rows("sampling", chain(pool.left_out, *(draft.sampling for draft in drafts)))
    contents = Contents(drafts, material, provenance, lineage, parent.version if parent else None)
    contents.notes[:0] = pool.notes
    if reviews:
        lapsed = sum(row["lapsed"] for row in reviews)
        contents.notes.append(
            f"Reviews: {len(reviews):,} verdicts, of which {lapsed:,} have lapsed. Cases verified: "
            f"{len(material.verified):,}. Left out as rejected or disputed: {len(rejected):,}."
        )
    return contents
