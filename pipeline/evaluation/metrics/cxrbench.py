"""Accuracy overall and by slice; IoU and average precision for boxes."""

import numpy as np

from pipeline.evaluation.conversation import Conversation
from pipeline.evaluation.judge.verdict import MATCHING_IOU, Verdict
from pipeline.evaluation.metrics.sample import (
    Estimate,
    Figures,
    Sample,
    SuiteMetrics,
    Table,
    mean_over_tasks,
    ratio,
)
from pipeline.evaluation.metrics.turns import accuracy, broken_down, is_right, merged, turns_of


def _compute(cases: Sample[Conversation]) -> Table:
    turns = turns_of(cases)
    choices = turns.where(lambda verdict: verdict.item["options"])
    boxes = turns.where(lambda verdict: not verdict.item["options"])
    return merged(
        broken_down(choices, accuracy, "task", "slice", "basis"),
        broken_down(boxes, _box_figures, "task", "slice", "finding"),
    )


def _box_figures(turns: Sample[Verdict]) -> Figures:
    present = turns.where(lambda verdict: verdict.item["answer_boxes"])
    absent = turns.where(lambda verdict: not verdict.item["answer_boxes"])
    findings = turns.by(lambda verdict: verdict.item["finding"]).values()
    return {
        "iou": turns.percent(_iou),
        "iou_when_present": present.percent(_iou),
        "accuracy_when_absent": absent.percent(is_right),
        "average_precision": mean_over_tasks(list(map(average_precision, findings))),
    }


def _iou(verdict: Verdict) -> float:
    """A missed or a spare box scores nothing. An absent finding scores 1 if it is called absent."""
    most = max(len(verdict.overlaps), len(verdict.item["answer_boxes"]))
    return sum(verdict.overlaps) / most if most else float(is_right(verdict))


def average_precision(turns: Sample[Verdict]) -> Estimate:
    """At an IoU of 0.5. Boxes are ranked by their reply's confidence, and equals go together."""
    truths = turns.total(lambda verdict: len(verdict.item["answer_boxes"]))
    drawn, found, total = (np.zeros_like(truths) for _ in range(3))
    levels = turns.by(
        lambda v: f"{1 - (1 if v.confidence is None else v.confidence):.4f}" if v.overlaps else None
    )
    for level in levels.values():
        hits = level.total(lambda verdict: sum(each >= MATCHING_IOU for each in verdict.overlaps))
        drawn, found = drawn + level.total(lambda verdict: len(verdict.overlaps)), found + hits
        total = total + hits * np.nan_to_num(ratio(found, drawn))
    return turns.estimate(100 * ratio(total, truths))


CXRBENCH = SuiteMetrics(
    "cxrbench",
    _compute,
    ("accuracy", "iou_when_present", "accuracy_when_absent", "average_precision"),
)
