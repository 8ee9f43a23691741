"""Metrics as tables for the terminal."""

from collections.abc import Iterator, Sequence

from flows.terminal.tables import table_text
from pipeline.evaluation.audit.figures import AUDIT, AUDIT_HEADLINES
from pipeline.evaluation.comparison import Comparison
from pipeline.evaluation.groups import SOURCE
from pipeline.evaluation.scoring import Scores, suite_metrics
from pipeline.evaluation.usage import LOST_CONTEXT
from pipeline.paper.comparison import comparison_table, figure_text, interval_text
from pipeline.tables.schema import Row

ADJUSTED = "Adjusted figures are in the form that CXReasonBench's paper prints. The rest are plain."
AUDITED = (
    "Follows film: right on the case's own film and on another patient's with the opposite answer. "
    "A guess between two options scores 25, and a memorised key 0."
)
CAVEATS = {
    "missing": "lacks replies for {:,} cases.",
    "cut_off": "had {:,} replies cut off by --max-tokens.",
    "blocked": "had {:,} replies blocked by a content filter.",
    "lost_context": "seems to have lost earlier turns in {:,} conversations.",
    "max_images": "was run with --max-images {}.",
    "read_by_judge": "had {:,} replies read by a language-model judge.",
}


def scores_text(scores: Scores, by_task: bool = True) -> str:
    summary = scores.summary
    lines = [f"Model: {summary['model']}{' (blind)' * summary['blind']}, on {summary['release']}"]
    headlines = {suite: metrics.headlines for suite, metrics in suite_metrics().items()}
    for suite, wanted in (headlines | {AUDIT: AUDIT_HEADLINES}).items():
        cells = {(r["by"], r["group"], r["metric"]): r for r in scores.rows if r["suite"] == suite}
        names = [n for n in wanted if cells.get(("overall", "all", n), {}).get("n")]
        if not names:
            continue
        groups = dict.fromkeys(key[:2] for key in cells if by_task and key[0] in ("task", SOURCE))
        rows = [
            [
                group if by == "task" else f"{by}: {group}",
                *(figure_text(cells.get((by, group, name))) for name in names),
            ]
            for by, group in sorted(groups, key=lambda key: key[0] == SOURCE)
        ]
        overall = [cells["overall", "all", name] for name in names]
        rows += [
            ["overall", *map(figure_text, overall)],
            ["95% interval", *map(interval_text, overall)],
        ]
        lines.append(
            table_text([suite, *(n.replace(".", "\n").replace("_", "\n") for n in names)], rows)
        )
        if any(name.endswith("_adjusted") for name in names):
            lines.append(f"{ADJUSTED}\n")
        if suite == AUDIT:
            lines.append(f"{AUDITED}\n")
    lines += _reply_lines(summary)
    lines += [f"Note: {note}" for note in scores.notes]
    return "\n".join([*lines, f"Metrics: {scores.folder / 'metrics.json'}"])


def _reply_lines(summary: Row) -> Iterator[str]:
    yield (
        f"Replies: {summary['replies']:,}, of which {summary['unreadable']:,} "
        "could not be read and count as wrong."
    )
    if summary["carried_over"]:
        yield f"Carried over: {summary['carried_over']:,} replies came from an earlier run."
    if summary["judge"]:
        yield f"Judge: {summary['judge']} read {summary['read_by_judge']:,} unclear replies."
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
    if summary["audit_missing"]:
        yield (
            f"Missing: {summary['audit_missing']:,} of the audit's conversations lack a reply. Run "
            "`evaluate` with --audit again to ask for them."
        )
    if summary["missing_midway"]:
        yield (
            f"Warning: {summary['missing_midway']:,} of those stopped partway. Conversations last "
            "longer when the model is right, so these figures may be too low. If long requests "
            "keep failing, use --max-images."
        )


def comparison_text(comparison: Comparison, breakdowns: Sequence[str] = ()) -> str:
    lines = []
    for by in ("overall", *breakdowns):
        table = comparison_table(comparison, by)
        lines.append(
            table_text(table.headings, table.texts, range(table.labels))
            if table.rows
            else f"The runs' cases have no {by} to be broken down by."
        )
    first, common = next(iter(comparison.cases.items()))
    lines.append(f"In brackets: the 95% interval, or p from a paired test against {first}.")
    if any(row["metric"].endswith("_adjusted") for row in comparison.rows):
        lines.append(ADJUSTED)
    lines.append(f"Every figure is on the {len(common):,} cases that all the runs finished.")
    for name, scores in comparison.runs.items():
        if scores.summary["cases"] > len(common):
            lines.append(f"{name} has {scores.summary['cases'] - len(common):,} other cases.")
        lines += [
            f"{name} {words.format(scores.summary[key])}"
            for key, words in CAVEATS.items()
            if scores.summary[key]
        ]
    return "\n".join(lines)
