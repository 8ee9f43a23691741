"""Several runs on the same questions: one table, a paired test, and where each drops out."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pipeline.errors import UsageError
from pipeline.evaluation.conversation import Conversation
from pipeline.evaluation.metrics.turns import all_right, is_right
from pipeline.evaluation.protocol import BRANCHING_SUITE, passed
from pipeline.evaluation.scoring import Scores, read_scores, suite_metrics
from pipeline.spreadsheets import write_csv
from pipeline.tables.schema import Row

PERMUTATIONS = 10_000
COLUMNS = ("run", "suite", "metric", "value", "low", "high", "n", "p_value")
PAIRED = "cases_right_to_the_end"
PATH1_STAGES = ("1", "2", "3", "4")


@dataclass(frozen=True)
class Comparison:
    runs: dict[str, Scores]
    rows: list[Row]


def compare(folders: list[Path], out: Path | None) -> Comparison:
    if len(folders) < 2:
        raise UsageError("Name two or more folders that `evaluate` wrote.")
    scored = list(map(read_scores, folders))
    for other in scored[1:]:
        if other.summary["questions"] != scored[0].summary["questions"]:
            raise UsageError(
                f"{other.folder} and {folders[0]} were asked different questions. Evaluate both on "
                "one release, with the same --suites, --split and --limit."
            )
    names = [each.summary["model"] + " (blind)" * each.summary["blind"] for each in scored]
    labels = (
        names if len(set(names)) == len(names) else [f"{n} [{at}]" for at, n in enumerate(names, 1)]
    )
    runs = dict(zip(labels, scored, strict=True))
    rows = [row | {"run": name} for name, each in runs.items() for row in _rows(each, scored[0])]
    if out:
        write_csv(out / "comparison.csv", COLUMNS, rows)
        _plot(runs, out / "dropout.png")
    return Comparison(runs, rows)


def paired_p_value(differences: dict[str, float]) -> float:
    """Two-sided, by flipping the sign of each patient's summed difference at random."""
    sums = np.array([value for _, value in sorted(differences.items()) if value])
    signs = (
        np.random.RandomState(0).randint(2, size=(PERMUTATIONS, len(sums)), dtype=np.int8) * 2 - 1
    )
    as_extreme = np.abs(signs @ sums) >= abs(sums.sum())
    return float((1 + as_extreme.sum()) / (1 + PERMUTATIONS))


def _rows(scores: Scores, reference: Scores) -> list[Row]:
    rows = []
    for suite, metrics in suite_metrics().items():
        overall = {
            r["metric"]: r for r in scores.rows if (r["suite"], r["by"]) == (suite, "overall")
        }
        rows += [overall[name] | {"p_value": None} for name in metrics.headlines if name in overall]
        pairs = [
            (own, other)
            for own, other in zip(scores.conversations, reference.conversations, strict=True)
            if own.first["suite"] == suite and not own.is_waiting and not other.is_waiting
        ]
        if pairs:
            differences: dict[str, float] = defaultdict(float)
            for own, other in pairs:
                differences[own.first["patient_id"]] += _succeeded(own) - _succeeded(other)
            share = round(100 * sum(_succeeded(own) for own, _ in pairs) / len(pairs), 2)
            p_value = None if scores is reference else round(paired_p_value(differences), 4)
            figure = {
                "value": share,
                "low": None,
                "high": None,
                "n": len(pairs),
                "p_value": p_value,
            }
            rows.append({"suite": suite, "metric": PAIRED} | figure)
    return rows


def _succeeded(case: Conversation) -> bool:
    return passed(case, "path1", "4") if case.first["suite"] == BRANCHING_SUITE else all_right(case)


def still_in(scores: Scores) -> dict[str, list[float]]:
    """For each kind of chain, the percentage of cases that are right at every stage so far."""
    chains = defaultdict(list)
    for case in (each for each in scores.conversations if not each.is_waiting):
        if case.first["suite"] == BRANCHING_SUITE:
            chains["CXReasonBench, Path 1"].append([passed(case, "path1", s) for s in PATH1_STAGES])
        elif len(case.items) > 1:
            name = f"{case.first['suite']}, {case.first['path'] or case.first['task']}"
            chains[name].append(list(map(is_right, case.verdicts)))
    return {
        name: [100, *100 * np.cumprod(rows, axis=1).mean(axis=0)] for name, rows in chains.items()
    }


def _plot(runs: dict[str, Scores], path: Path) -> None:
    from matplotlib.figure import Figure

    curves = {name: still_in(scores) for name, scores in runs.items()}
    titles = sorted({title for each in curves.values() for title in each})
    if not titles:
        return
    figure = Figure(figsize=(4.2 * len(titles), 3.8), layout="constrained")
    for at, title in enumerate(titles, start=1):
        axes = figure.add_subplot(1, len(titles), at)
        for number, (name, each) in enumerate(curves.items()):
            if shares := each.get(title):
                stages = ["start", *map(str, range(1, len(shares)))]
                axes.plot(stages, shares, f"C{number % 10}o-", label=name.replace("$", r"\$"))
        axes.set(title=title, xlabel="Stage", ylabel="Cases right so far (%)", ylim=(-3, 103))
    figure.axes[0].legend()
    figure.savefig(path, dpi=130)
