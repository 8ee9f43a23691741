"""Several runs on the cases that they share: their figures, and a paired test."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pipeline.common.errors import UsageError
from pipeline.common.fingerprint import digest
from pipeline.evaluation.conversation import Conversation
from pipeline.evaluation.groups import FILM_GROUPS, SOURCE
from pipeline.evaluation.metrics.turns import all_right, is_right
from pipeline.evaluation.protocol import BRANCHING_SUITE, passed
from pipeline.evaluation.scoring import Scores, figures, read_scores, suite_metrics
from pipeline.tables.schema import Row

PERMUTATIONS = 10_000
BREAKDOWNS = ("task", "stage", *FILM_GROUPS, SOURCE)
PAIRED = "cases_right_to_the_end"
PATH1_STAGES = ("1", "2", "3", "4")
# Two runs share a case only if they agree on these, since an id outlasts a change of wording.
ASKED = ("item_id", "question", "options", "answer", "answer_boxes", "images")


@dataclass(frozen=True)
class Comparison:
    runs: dict[str, Scores]
    # For each run, the cases that every run finished, in one order.
    cases: dict[str, list[Conversation]]
    rows: list[Row]


def compare(folders: list[Path]) -> Comparison:
    if len(folders) < 2:
        raise UsageError("Name two or more folders that `evaluate` wrote.")
    scored = [read_scores(folder, with_figures=False) for folder in folders]
    names = [_run_name(each.summary) for each in scored]
    labels = (
        names if len(set(names)) == len(names) else [f"{n} [{at}]" for at, n in enumerate(names, 1)]
    )
    cases = dict(zip(labels, _common_cases(scored), strict=True))
    rows = [
        row | {"run": name} for name, own in cases.items() for row in _rows(own, cases[labels[0]])
    ]
    return Comparison(dict(zip(labels, scored, strict=True)), cases, rows)


def _run_name(summary: Row) -> str:
    """With what the model was not shown, so that no table leaves that out."""
    if summary["blind"]:
        return f"{summary['model']} (blind)"
    most = summary["max_images"]
    return f"{summary['model']} (at most {most} images)" if most else str(summary["model"])


def _common_cases(scored: list[Scores]) -> list[list[Conversation]]:
    finished = [
        {
            digest([[item[column] for column in ASKED] for item in case.items]): case
            for case in each.conversations
            if not case.is_waiting
        }
        for each in scored
    ]
    common = [key for key in finished[0] if all(key in cases for cases in finished)]
    if not common:
        counts = ", ".join(
            f"{s.folder} has {len(f):,}" for s, f in zip(scored, finished, strict=True)
        )
        raise UsageError(
            f"The runs have no finished case in common ({counts}). They were asked different "
            "questions: evaluate them on one release, with --suites and --split that overlap."
        )
    for key in common:
        # An older run, or one made away from the build's tables, lacks what another knows.
        firsts = [cases[key].first for cases in finished]
        for by in (*FILM_GROUPS, SOURCE):
            group = next((first[by] for first in firsts if first.get(by)), None)
            for first in firsts:
                first[by] = group
    return [[cases[key] for key in common] for cases in finished]


def paired_p_value(differences: dict[str, float]) -> float:
    """Two-sided, by flipping the sign of each patient's summed difference at random."""
    sums = np.array([value for _, value in sorted(differences.items()) if value])
    signs = (
        np.random.RandomState(0).randint(2, size=(PERMUTATIONS, len(sums)), dtype=np.int8) * 2 - 1
    )
    as_extreme = np.abs(signs @ sums) >= abs(sums.sum())
    return float((1 + as_extreme.sum()) / (1 + PERMUTATIONS))


def _rows(cases: list[Conversation], reference: list[Conversation]) -> list[Row]:
    every, rows = figures(cases, (*FILM_GROUPS, SOURCE)), []
    for suite, metrics in suite_metrics().items():
        order = {
            name: at for at, name in enumerate(dict.fromkeys([*metrics.headlines, "accuracy"]))
        }
        shown = [r for r in every if r["suite"] == suite and r["metric"] in order]
        rows += [
            row | {"p_value": None}
            for row in sorted(shown, key=lambda row: order[row["metric"]])
            if row["by"] in ("overall", *BREAKDOWNS)
        ]
        pairs = [p for p in zip(cases, reference, strict=True) if p[0].first["suite"] == suite]
        if pairs:
            differences: dict[str, float] = defaultdict(float)
            for own, other in pairs:
                differences[own.first["patient_id"]] += _succeeded(own) - _succeeded(other)
            figure = {
                "value": round(100 * sum(_succeeded(own) for own, _ in pairs) / len(pairs), 2),
                "low": None,
                "high": None,
                "n": len(pairs),
                "p_value": None if cases is reference else round(paired_p_value(differences), 4),
            }
            rows.append(
                {"suite": suite, "by": "overall", "group": "all", "metric": PAIRED} | figure
            )
    return rows


def _succeeded(case: Conversation) -> bool:
    return passed(case, "path1", "4") if case.first["suite"] == BRANCHING_SUITE else all_right(case)


def still_in(cases: list[Conversation]) -> dict[str, list[float]]:
    """For each kind of chain, the percentage of cases that are right at every stage so far."""
    chains = defaultdict(list)
    for case in cases:
        if case.first["suite"] == BRANCHING_SUITE:
            chains["CXReasonBench, Path 1"].append([passed(case, "path1", s) for s in PATH1_STAGES])
        elif len(case.items) > 1:
            name = f"{case.first['suite']}, {case.first['path'] or case.first['task']}"
            chains[name].append(list(map(is_right, case.verdicts)))
    return {
        name: [100, *100 * np.cumprod(rows, axis=1).mean(axis=0)] for name, rows in chains.items()
    }
