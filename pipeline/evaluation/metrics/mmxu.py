"""Accuracy by change type and region, and the staged form by stage."""

from pipeline.evaluation.conversation import Conversation
from pipeline.evaluation.metrics.sample import OVERALL, Sample, SuiteMetrics, Table
from pipeline.evaluation.metrics.turns import (
    accuracy,
    all_right,
    broken_down,
    is_right,
    merged,
    turns_of,
)


def _compute(cases: Sample[Conversation]) -> Table:
    plain = turns_of(cases.where(lambda case: case.first["path"] != "staged"))
    staged = cases.where(lambda case: case.first["path"] == "staged" and not case.is_waiting)
    by_stage = broken_down(
        turns_of(staged),
        lambda turns: {"staged_accuracy": turns.percent(is_right)},
        "task",
        "stage",
    )
    completion = (
        {OVERALL: {"staged_completion": staged.percent(all_right)}} if staged.results else {}
    )
    return merged(
        broken_down(plain, accuracy, "task", "change", "region", "basis"), by_stage, completion
    )


MMXU = SuiteMetrics("mmxu", _compute, ("accuracy", "staged_accuracy", "staged_completion"))
