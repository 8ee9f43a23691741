"""From a finding to its boxes, and from a box to its finding."""

import json
from collections.abc import Iterator

from pipeline.imaging.drawing.overlay import Overlay, box_outline
from pipeline.questions.blocks import Candidate, draw_blocks
from pipeline.questions.cxrbench.diseases import label_evidence
from pipeline.questions.cxrbench.shared_boxes import boxed_findings, draw_shared_boxes
from pipeline.questions.cxrbench.task import Bench, PerceptionTask, option_text
from pipeline.questions.labels import NORMAL, Labelled
from pipeline.tables.schema import Row

GROUNDING, DIAGNOSIS = "abnormality_grounding", "grounded_diagnosis"


def _grounding(bench: Bench) -> Iterator[Row]:
    """Each finding is absent as often as it is present."""
    labels = bench.labels
    findings = sorted({term for each in labels.films for term in boxed_findings(bench, each)})
    candidates = (
        Candidate(
            each.film,
            "present" if term in each.boxes else "absent",
            (term, bench.shape(each.film)),
            about={"labelled": each, "term": term},
        )
        for each in labels.films
        # It is shown stretched, while boxes are scored at one scale.
        if not each.film["pixel_aspect"]
        for boxed in [boxed_findings(bench, each)]
        for term in findings
        if term in boxed or labels.rules_out(each, term)
    )
    for block in draw_blocks(GROUNDING, candidates, (2,), bench.material):
        for member in block:
            labelled, term = member.about["labelled"], member.about["term"]
            boxes = labelled.boxes.get(term, [])
            columns = {
                "basis": "person" if boxes else labelled.origin,
                "finding": term,
                "slice": labels.slices[term],
            }
            yield bench.item(
                GROUNDING, member, {}, _evidence(labelled, term), answer_boxes=boxes, **columns
            )


def _diagnosis(bench: Bench) -> Iterator[Row]:
    for block, shares in draw_shared_boxes(DIAGNOSIS, bench):
        options = {member.answer: option_text(member.answer) for member in block}
        for member in block:
            labelled, film = member.about["labelled"], member.film
            sides = [film["width"], film["height"]] * 2
            box = [round(share * side, 1) for share, side in zip(shares, sides, strict=True)]
            picture = bench.draft.picture(film, "box", Overlay(segments=box_outline(*box)))
            columns = {
                "basis": labelled.origin if member.answer == NORMAL else "person",
                "finding": member.answer,
                "slice": bench.labels.slices[member.answer],
                "details": json.dumps({"box": box}),
            }
            yield bench.item(
                DIAGNOSIS, member, options, _evidence(labelled, member.answer), [picture], **columns
            )


def _evidence(labelled: Labelled, term: str) -> list[Row]:
    owner = {"table": "boxes", "image_id": labelled.film["image_id"], "finding": term}
    return label_evidence(labelled) + [owner | {"box": box} for box in labelled.boxes.get(term, [])]


ABNORMALITY_GROUNDING = PerceptionTask(
    GROUNDING, "boxes, and films without that finding", _grounding
)
GROUNDED_DIAGNOSIS = PerceptionTask(
    DIAGNOSIS, "like boxes of two findings, or boxes and normal films", _diagnosis
)
