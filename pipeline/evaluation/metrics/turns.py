"""What the suites that ask every turn have in common."""

from collections.abc import Callable

from pipeline.evaluation.conversation import Conversation
from pipeline.evaluation.judge.verdict import RIGHT, Verdict
from pipeline.evaluation.metrics.sample import OVERALL, Figures, Sample, Table


def turns_of(cases: Sample[Conversation]) -> Sample[Verdict]:
    verdicts = [
        verdict for case in cases.results if not case.is_waiting for verdict in case.verdicts
    ]
    return Sample(cases.patients, verdicts, lambda verdict: verdict.item["patient_id"])


def is_right(verdict: Verdict) -> bool:
    return verdict.score == RIGHT


def all_right(case: Conversation) -> bool:
    return all(map(is_right, case.verdicts))


def accuracy(turns: Sample[Verdict]) -> Figures:
    return {"accuracy": turns.percent(is_right)}


def broken_down(
    turns: Sample[Verdict], figures: Callable[[Sample[Verdict]], Figures], *columns: str
) -> Table:
    """Overall, and for each value of each of these columns of `items`."""
    table = {OVERALL: figures(turns)} if turns.results else {}
    for column in columns:
        groups = turns.by(lambda verdict: verdict.item[column])  # noqa: B023
        table |= {(column, name): figures(group) for name, group in groups.items()}
    return table


def merged(*tables: Table) -> Table:
    whole: Table = {}
    for group, figures in (entry for table in tables for entry in table.items()):
        whole[group] = whole.get(group, {}) | figures
    return whole
