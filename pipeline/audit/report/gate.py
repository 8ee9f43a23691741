"""What the page says of the shortcut gate."""

from collections import Counter, defaultdict

from pipeline.audit.built import Built
from pipeline.release.gate.verdicts import (
    BY_DESIGN,
    LEAK,
    NO_LEAK,
    TOO_FEW,
    describe_gate,
    verdict_of,
)
from pipeline.tables.schema import Row

MOST_LEAKS_SHOWN = 100


def gate_section(built: Built) -> Row | None:
    """The gate that refused this build's items if one did, or else the release's."""
    refused = (built.record.get("refusal") or {}).get("gate")
    gate = refused or (built.release and built.release.manifest["gate"])
    if not gate or not gate["results"]:
        return None
    results = [
        {"fails_from": None}
        | result
        | {
            "verdict": verdict_of(result, gate),
            "allowed": min(1, result["chance"] + gate["margin"]),
        }
        for result in gate["results"]
    ]
    results.sort(key=_distance_from_a_leak)
    leaks = [result for result in results if result["verdict"] == LEAK]
    by_task = defaultdict(list)
    for result in results:
        by_task[result["suite"], result["task"]].append(result)
    return {
        "refused": bool(refused),
        "margin": gate["margin"],
        "false_alarm_rate": gate["false_alarm_rate"],
        "summary": describe_gate(gate),
        "guessers": sorted({result["guesser"] for result in results}),
        "leaks": leaks[:MOST_LEAKS_SHOWN],
        "sound_suites": sorted({r["suite"] for r in results} - {r["suite"] for r in leaks}),
        "tasks": [_task_row(own) for _, own in sorted(by_task.items())],
    }


def _distance_from_a_leak(result: Row) -> tuple[bool, bool, float, float]:
    verdict, excess = result["verdict"], result["accuracy"] - result["chance"]
    return verdict != LEAK, verdict == BY_DESIGN, result["p_value"], -excess


def _task_row(results: list[Row]) -> Row:
    """The task's trial that came nearest to a leak, and what all its trials come to."""
    counts = Counter(result["verdict"] for result in results)
    if counts[LEAK]:
        outcome = LEAK
    elif counts[TOO_FEW]:
        outcome = "no leak where it could tell" if counts[NO_LEAK] else "too few to tell"
    else:
        outcome = NO_LEAK if counts[NO_LEAK] else BY_DESIGN
    return results[0] | {"outcome": outcome, "trials": len(results), "too_few": counts[TOO_FEW]}
