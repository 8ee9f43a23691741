"""What a trial shows, and how to say it. Finding nothing in a few questions shows nothing."""

from collections import Counter

import numpy as np
from scipy.special import bdtrc

from pipeline.tables.schema import Row

LEAK, NO_LEAK, TOO_FEW, BY_DESIGN = "leak", "no leak", "too few questions", "by design"
# A p-value under this is too low to call the cell clean, though among many it proves nothing.
SUSPICIOUS = 0.05


def p_value(right: int, questions: int, limit: float) -> float:
    """The probability of so many right answers, or more, from a guesser that is at the limit."""
    return float(bdtrc(right - 1, questions, min(1, limit)))


def judged(result: Row, margin: float, level: float) -> Row:
    """`level` is the p-value below which one trial fails."""
    chance, questions = result["chance"], result.get("effective_questions") or result["questions"]
    # bdtrc(k) is the probability of k + 1 right answers or more.
    failing = np.flatnonzero(
        bdtrc(np.arange(questions), questions, min(1, chance + margin)) < level
    )
    fails_from = round(float(failing[0] + 1) / questions, 4) if failing.size else None
    if chance >= 1:
        verdict = BY_DESIGN
    elif result["p_value"] < level:
        verdict = LEAK
    elif fails_from is None or fails_from > (chance + 1) / 2 or result["p_value"] < SUSPICIOUS:
        verdict = TOO_FEW
    else:
        verdict = NO_LEAK
    return result | {"leak": verdict == LEAK, "verdict": verdict, "fails_from": fails_from}


def verdict_of(result: Row, gate: Row) -> str:
    """`gate` is a manifest's section of that name. Older releases do not record verdicts."""
    if "verdict" not in result:
        result = judged(result, gate["margin"], gate["false_alarm_rate"] / len(gate["results"]))
    return str(result["verdict"])


def weak_tasks(gate: Row) -> dict[tuple[str, str], tuple[int, int]]:
    """By suite and task: how many trials had too few questions, and how many there were."""
    trials, weak = Counter[tuple[str, str]](), Counter[tuple[str, str]]()
    for result in gate["results"]:
        trials[result["suite"], result["task"]] += 1
        weak[result["suite"], result["task"]] += verdict_of(result, gate) == TOO_FEW
    return {task: (weak[task], trials[task]) for task in sorted(trials) if weak[task]}


def describe_gate(gate: Row) -> str:
    counts = Counter(verdict_of(result, gate) for result in gate["results"])
    meanings = {
        LEAK: "found a leak",
        NO_LEAK: "found no leak",
        TOO_FEW: "had too few questions to tell",
        BY_DESIGN: "tried a clue that the design gives on purpose",
    }
    parts = [f"{counts[name]:,} {meaning}" for name, meaning in meanings.items() if counts[name]]
    return f"Of {counts.total():,} trials, {', '.join(parts)}." if parts else "No trial was run."
