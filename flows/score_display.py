"""Metrics as tables for the terminal."""

from collections.abc import Iterator

from flows.tables import table_text
from pipeline.evaluation.comparison import Comparison
from pipeline.evaluation.scoring import Scores, suite_metrics
from pipeline.evaluation.usage import LOST_CONTEXT
from pipeline.tables.schema import Row

ADJUSTED = "Adjusted figures are in the form that CXReasonBench's paper prints. The rest are plain."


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
        if any(name.endswith("_adjusted") for name in names):
            lines.append(f"{ADJUSTED}\n")
    lines += _reply_lines(summary)
    lines += [f"Note: {note}" for note in scores.notes]
    return "\n".join([*lines, f"Metrics: {scores.folder / 'metrics.json'}"])


def _reply_lines(summary: Row) -> Iterator[str]:
    yield (
        f"Replies: {summary['replies']:,}, of which {summary['unreadable']:,} "
        "could not be read and count as wrong."
    )
    if summary["cut_off"]:
        yield (
            f"Cut off: {summary['cut_off']:,} replies reached the limit of "
            f"{summary['cut_off_at']:,} tokens, and count as wrong unless they had answered. Run "
            "`evaluate` again with a higher --max-tokens to ask for those again."
        )
    if summary["blocked"]:
        yield (
            f"Blocked: a content filter stopped {summary['blocked']:,} replies, which count as "
            "wrong unless they had answered."
        )
    if summary["prompt_tokens"] is not None:
        yield f"Tokens: {summary['prompt_tokens']:,} in, {summary['completion_tokens'] or 0:,} out."
    if dropped := " and ".join(summary["dropped_parameters"]):
        yield f"The server refused {dropped}, so its own default was used."
    if summary["max_images"]:
        yield f"With --max-images {summary['max_images']}, the model saw less than in a full run."
    if summary["lost_context"]:
        yield f"Warning: in {summary['lost_context']:,} conversations {LOST_CONTEXT}"
    if summary["missing"]:
        yield (
            f"Missing: {summary['missing']:,} of {summary['cases']:,} cases lack a reply and are "
            "left out of the figures. Run the same `evaluate` command again to ask for them."
        )
    if summary["missing_midway"]:
        yield (
            f"Warning: {summary['missing_midway']:,} of those stopped partway. Conversations last "
            "longer when the model is right, so these figures may be too low. If long requests "
            "keep failing, use --max-images."
        )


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
