"""The `items` stage: from the published tables to a release, unless nothing has changed."""

import contextlib
import json

from pipeline.build.plan import Plan
from pipeline.errors import CxrforgeError
from pipeline.fingerprint import digest, package_digest
from pipeline.questions.pool import film_pool
from pipeline.questions.suite import Material
from pipeline.release.contents import Contents, Provenance
from pipeline.release.stored import StoredRelease
from pipeline.release.writer import Release, is_whole, write_release
from pipeline.tables.files import replacing
from pipeline.tables.published import Tables
from pipeline.tables.schema import SCHEMAS
from pipeline.text_files import read_text

ANNOTATIONS = ("boxes", "attributes", "source_questions", "reports", "statements")


def release_stage(plan: Plan) -> tuple[Release | None, list[str]]:
    """The release, if there is anything to ask, and notes for the summary."""
    tables, stamp = Tables(plan.out), plan.work / "release.json"
    provenance = Provenance(
        plan.source,
        plan.listing,
        plan.settings,
        plan.fingerprints
        | {
            "weights": plan.mask_stage.segmenter.fingerprint,
            "annotations": digest([tables.fingerprint(name) for name in ANNOTATIONS]),
            "suites": ", ".join(suite.name for suite in plan.suites),
        },
    )
    inputs = digest(
        [tables.fingerprint(name) for name in SCHEMAS if name != "comparisons"],
        plan.rules.model_dump(),
        [read_text(path) for path in plan.settings.release.chains],
        provenance.fingerprints,
        provenance.restricted,
        plan.settings.release.model_dump(),
        package_digest(),
    )
    with contextlib.suppress(OSError, ValueError, KeyError, CxrforgeError):
        last = json.loads(stamp.read_bytes())
        stored = StoredRelease(plan.out / "releases" / last["version"])
        if last["inputs"] == inputs and is_whole(stored) and tables.fingerprint("comparisons"):
            return Release(stored.folder, False, stored.manifest["counts"]), last["notes"]

    films, notes = film_pool(tables.read("images").to_pylist(), plan.settings.release)
    material = Material(tables, plan.rules, plan.settings.release, films, provenance.restricted)
    drafts = [suite.write(material) for suite in plan.suites]
    stamp.unlink(missing_ok=True)
    tables.publish_rows("comparisons", [row for draft in drafts for row in draft.comparisons])
    contents = Contents(drafts, material, provenance)
    release = write_release(plan.out, contents)
    notes += contents.notes
    if release:
        with replacing(stamp) as path:
            path.write_text(
                json.dumps({"inputs": inputs, "version": release.path.name, "notes": notes})
            )
    return release, notes
