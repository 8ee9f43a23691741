"""Metrics as tables for the terminal."""

from flows.tables import table_text
from pipeline.evaluation.comparison import Comparison
from pipeline.evaluation.scoring import Scores, suite_metrics
from pipeline.tables.schema import Row


def scores_text(scores: Scores, by_task: bool = True) -> str:
    summary = scores.summary
    lines = [f"Model: {summary['model']}{' (blind)' * summary['blind']}, on {summary['release']}"]
    for suite, metrics in suite_metrics().items():
        cells = {(r["by"], r["group"], r["metric"]): r for r in scores.rows if r["suite"] == suite}
        names = [n for n in metrics.headlines if cells.get(("overall", "all", n), {}).get("n")]
        if not names:
            continue
        tasks = dict.fromkeys(group for by, group, _ in cells if by == "task" and by_task)
        rows = [[task, *(_figure(cells.get(("task", task, n))) for n in names)] for task in tasks]
        overall = [cells["overall", "all", name] for name in names]
        rows += [["overall", *map(_figure, overall)], ["95% interval", *map(_interval, overall)]]
        lines.append(
            table_text([suite, *(n.replace(".", "\n").replace("_", "\n") for n in names)], rows)
        )
    lines.append(
        f"Replies: {summary['replies']:,}, of which {summary['unreadable']:,} "
        "could not be read and count as wrong."
    )
    if summary["missing"]:
        lines.append(
            f"Missing: {summary['missing']:,} of {summary['cases']:,} cases lack a reply and are "
            "left out of the figures. Run the same `evaluate` command again to ask for them."
        )
    lines += [f"Note: {note}" for note in scores.notes]
    return "\n".join([*lines, f"Metrics: {scores.folder / 'metrics.json'}"])


def comparison_text(comparison: Comparison) -> str:
    cells = {(row["suite"], row["metric"], row["run"]): row for row in comparison.rows}
    figures = dict.fromkeys(key[:2] for key, row in cells.items() if row["value"] is not None)
    rows = [
        [
            f"{suite} {metric}",
            *(_with_spread(cells.get((suite, metric, run))) for run in comparison.runs),
        ]
        for suite, metric in sorted(figures, key=lambda key: key[0])
    ]
    missing = [
        f"{name} lacks replies for {s.summary['missing']:,} cases."
        for name, s in comparison.runs.items()
        if s.summary["missing"]
    ]
    first = next(iter(comparison.runs))
    legend = f"In brackets: the 95% interval, or p from a paired test against {first}."
    return "\n".join([table_text(["Metric", *comparison.runs], rows), legend, *missing])


def _figure(row: Row | None) -> str:
    if row is None or row["value"] is None:
        return "-"
    return f"{row['value']:.{3 if row['metric'] == 'ece' else 2}f}"


def _interval(row: Row) -> str:
    decimals = 2 if row["metric"] == "ece" else 1 if "depth" in row["metric"] else 0
    return "" if row["low"] is None else f"{row['low']:.{decimals}f}-{row['high']:.{decimals}f}"


def _with_spread(row: Row | None) -> str:
    spread = row and (_interval(row) if row["p_value"] is None else f"p = {row['p_value']:.2g}")
    return f"{_figure(row)} ({spread})" if spread else _figure(row)
