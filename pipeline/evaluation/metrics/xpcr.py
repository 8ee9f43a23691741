"""Stage-wise accuracy, chain completion, accuracy by tier, calibration, and a score of our own."""

import math

import numpy as np

from pipeline.evaluation.conversation import Conversation
from pipeline.evaluation.judge.verdict import Verdict
from pipeline.evaluation.metrics.sample import (
    OVERALL,
    Estimate,
    Figures,
    Sample,
    SuiteMetrics,
    Table,
    ratio,
)
from pipeline.evaluation.metrics.turns import all_right, broken_down, is_right, merged, turns_of

BINS = 10
CONFIDENT_FROM = 0.7
# By whether the answer was right, and whether it was confident.
CREDIT = {(True, True): 1, (True, False): 0.7, (False, False): 0.3, (False, True): 0}
TIER_WEIGHTS = {"resident": 1, "attending": 2, "specialist": 3}


def _compute(cases: Sample[Conversation]) -> Table:
    chains = cases.where(lambda case: case.first["stage"] and not case.is_waiting)
    groups = {OVERALL: chains} | {
        ("task", n): g for n, g in chains.by(lambda c: c.first["task"]).items()
    }
    completion = {
        key: {"chain_completion": g.percent(all_right)} for key, g in groups.items() if g.results
    }
    return merged(completion, broken_down(turns_of(cases), _figures, "task", "stage", "tier"))


def _figures(turns: Sample[Verdict]) -> Figures:
    earned = turns.total(lambda verdict: TIER_WEIGHTS[verdict.item["tier"]] * _credit(verdict))
    possible = turns.total(lambda verdict: TIER_WEIGHTS[verdict.item["tier"]])
    return {
        "accuracy": turns.percent(is_right),
        "ece": calibration_error(turns.where(lambda verdict: verdict.confidence is not None)),
        "uncertainty_aware_score": turns.estimate(100 * ratio(earned, possible)),
    }


def _credit(verdict: Verdict) -> float:
    """A reply that states no confidence gets the worse of the two that it could have."""
    right = is_right(verdict)
    if verdict.confidence is None or not verdict.readable:
        return min(CREDIT[right, True], CREDIT[right, False])
    return CREDIT[right, verdict.confidence >= CONFIDENT_FROM]


def calibration_error(turns: Sample[Verdict]) -> Estimate:
    """From 0 to 1, over ten bins of equal width that include their upper edge."""
    bins = turns.by(
        lambda verdict: str(max(1, math.ceil(round(BINS * (verdict.confidence or 0), 9))))
    )
    gaps = [
        np.abs(each.total(lambda v: is_right(v) - (v.confidence or 0))) for each in bins.values()
    ]
    return turns.estimate(ratio(np.sum(gaps, axis=0), turns.total()))


XPCR = SuiteMetrics(
    "xpcr", _compute, ("chain_completion", "accuracy", "ece", "uncertainty_aware_score")
)
