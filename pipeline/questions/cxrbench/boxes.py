"""From a finding to its boxes, and from a box to its finding."""

import json
from collections.abc import Iterator
from functools import partial

import numpy as np

from pipeline.imaging.boxes import area
from pipeline.imaging.drawing.overlay import Overlay, box_outline
from pipeline.questions.blocks import Candidate, draw_blocks
from pipeline.questions.cxrbench.diseases import label_evidence
from pipeline.questions.cxrbench.task import Bench, PerceptionTask, option_text
from pipeline.questions.labels import NORMAL, Labelled
from pipeline.questions.regions import region_box
from pipeline.tables.schema import Row

GROUNDING, DIAGNOSIS = "abnormality_grounding", "grounded_diagnosis"


def _boxed(bench: Bench, labelled: Labelled) -> list[str]:
    return [term for term in bench.labels.visible(labelled) if term in labelled.boxes]


def _grounding(bench: Bench) -> Iterator[Row]:
    """Each finding is absent as often as it is present."""
    labels = bench.labels
    findings = sorted({term for each in labels.films for term in _boxed(bench, each)})
    candidates = (
        Candidate(
            each.film, "present" if term in each.boxes else "absent", term, about={"labelled": each}
        )
        for each in labels.films
        # It is shown stretched, while boxes are scored at one scale.
        if not each.film["pixel_aspect"]
        for boxed in [_boxed(bench, each)]
        for term in findings
        if term in boxed or labels.rules_out(each, term)
    )
    for block in draw_blocks(GROUNDING, candidates, (2,), bench.material):
        for member in block:
            labelled, term = member.about["labelled"], str(member.group)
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
    labels = bench.labels
    candidates = (
        Candidate(each.film, answer, None, partial(labels.rules_out, each), {"labelled": each})
        for each in labels.films
        for answer in ([NORMAL] if each.is_normal else _boxed(bench, each))
    )
    # "No disease detected" is in most blocks, as a reader must always reckon with it.
    blocks = draw_blocks(
        DIAGNOSIS, candidates, (4, 3, 2), bench.material, lambda _, other: 1 + 9 * (other == NORMAL)
    )
    masks = bench.material.tables.by_image(
        "masks", [m.film["image_id"] for block in blocks for m in block]
    )
    for block in blocks:
        options = {member.answer: option_text(member.answer) for member in block}
        donor = next(member for member in block if member.answer != NORMAL)
        for member in block:
            labelled, is_normal = member.about["labelled"], member.answer == NORMAL
            box = _transplanted(donor, member.film, masks) if is_normal else _largest_box(member)
            picture = bench.draft.picture(member.film, "box", Overlay(segments=box_outline(*box)))
            columns = {
                "basis": labelled.origin if is_normal else "person",
                "finding": member.answer,
                "slice": labels.slices[member.answer],
                "details": json.dumps({"box": box}),
            }
            yield bench.item(
                DIAGNOSIS, member, options, _evidence(labelled, member.answer), [picture], **columns
            )


def _largest_box(member: Candidate) -> list[float]:
    boxes: list[list[float]] = member.about["labelled"].boxes[member.answer]
    return max(boxes, key=area)


def _transplanted(donor: Candidate, film: Row, masks: dict[str, list[Row]]) -> list[float]:
    """A real finding's box, at the same place in a normal chest."""
    (donor_corner, donor_end), (corner, end) = (
        np.reshape(
            region_box("both lungs", each, masks.get(each["image_id"], []))
            or [0, 0, each["width"], each["height"]],
            (2, 2),
        )
        for each in (donor.film, film)
    )
    shares = (np.reshape(_largest_box(donor), (2, 2)) - donor_corner) / (donor_end - donor_corner)
    moved = (corner + shares * (end - corner)).clip(0, (film["width"], film["height"]))
    return [round(float(edge), 1) for edge in moved.ravel()]


def _evidence(labelled: Labelled, term: str) -> list[Row]:
    owner = {"table": "boxes", "image_id": labelled.film["image_id"], "finding": term}
    return label_evidence(labelled) + [owner | {"box": box} for box in labelled.boxes.get(term, [])]


ABNORMALITY_GROUNDING = PerceptionTask(
    GROUNDING, "boxes, and films without that finding", _grounding
)
GROUNDED_DIAGNOSIS = PerceptionTask(
    DIAGNOSIS, "boxes of two findings, or of one and normal films", _diagnosis
)
