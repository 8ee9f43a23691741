"""A token names a film, a task and what was measured, so a verdict lapses when that changes.

A spreadsheet may mangle an id such as 00000013, but leaves a token alone.
"""

import re
from collections.abc import Iterable

from pipeline.common.fingerprint import digest
from pipeline.tables.published import Tables
from pipeline.tables.schema import Row

TOKEN = re.compile(r"film([0-9a-f]{20})-(\w+)-state([0-9a-f]{10})")
STATED = ("labels", "boxes", "statements", "mentions", "attributes", "source_questions")


def finding_token(image: Row, finding: Row) -> str:
    # A finding that failed QC gains its label by being verified, which must not change the token.
    key = (None, None) if finding["qc_passed"] is False else (finding["label"], finding["detail"])
    return _token(image, finding["task"], [(finding["value"], *key)])


def tokens(tables: Tables, cases: Iterable[tuple[str, str]]) -> dict[tuple[str, str], str]:
    """Today's token for each task and image id. A film that has left the source has none."""
    cases = set(cases)
    ids = {image_id for _, image_id in cases}
    rows = {name: tables.by_image(name, ids) for name in ("images", "findings", *STATED)}
    found = {}
    for task, image_id in cases:
        findings = {row["task"]: row for row in rows["findings"].get(image_id, [])}
        for image in rows["images"].get(image_id, []):
            if task in findings:
                found[task, image_id] = finding_token(image, findings[task])
            else:
                # A task of another suite may rest on any of the film's values or labels.
                values = [row["value"] for row in findings.values()]
                stated = (rows[name].get(image_id) for name in STATED)
                found[task, image_id] = _token(image, task, [values, *stated])
    return found


def _token(image: Row, task: str, rests_on: list[object]) -> str:
    state = digest(image["pixel_digest"], rests_on)[:10]
    return f"film{digest(image['image_id'])}-{task}-state{state}"
