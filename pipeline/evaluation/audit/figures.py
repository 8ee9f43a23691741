"""How often the answer follows the film."""

from collections import defaultdict
from dataclasses import dataclass
from functools import partial

from pipeline.evaluation.audit.swaps import is_opposite, is_same, presence
from pipeline.evaluation.conversation import Conversation
from pipeline.evaluation.judge.verdict import RIGHT, Verdict
from pipeline.evaluation.metrics.sample import OVERALL, Figures, Patients, Sample, Table
from pipeline.tables.schema import Row

AUDIT = "audit"
CONDITIONS = ("blank", "opposite", "same", "anatomy_hidden", "elsewhere_hidden")
AUDIT_HEADLINES = ("accuracy", "follows_film", *(f"changed.{name}" for name in CONDITIONS))
GROUPINGS = {"suite": ("suite",), "task": ("task",), "stage": ("suite", "path", "stage")}


@dataclass(frozen=True)
class Audited:
    """One question's verdict on the case's own film, and under each condition."""

    own: Verdict
    probes: dict[str, Verdict]


def audit_table(conversations: list[Conversation], probes: list[Conversation]) -> Table:
    by_item: dict[str, dict[str, Verdict]] = defaultdict(dict)
    for verdict in (verdict for each in probes for verdict in each.verdicts):
        if _counts(verdict.item):
            by_item[verdict.item["item_id"]][verdict.item["condition"]] = verdict
    audited = [
        Audited(verdict, by_item[verdict.item["item_id"]])
        for each in conversations
        for verdict in each.verdicts
        if verdict.item["item_id"] in by_item
    ]
    if not audited:
        return {}
    questions = Sample(Patients(map(_patient, audited)), audited, _patient)
    table = {OVERALL: _figures(questions)}
    for by, columns in GROUPINGS.items():
        groups = questions.by(partial(_group, columns))
        table |= {(by, name): _figures(group) for name, group in groups.items()}
    return table


def _counts(probe: Row) -> bool:
    """A donor of the same diagnosis may lie in another range, so this is decided turn by turn."""
    if probe["condition"] in ("opposite", "same"):
        return is_opposite(probe) if probe["condition"] == "opposite" else is_same(probe)
    return bool(probe["tests"] == "image")


def _group(columns: tuple[str, ...], question: Audited) -> str:
    return " ".join(filter(None, (question.own.item[column] for column in columns)))


def _figures(cases: Sample[Audited]) -> Figures:
    probed = {name: cases.where(partial(_has, name)) for name in CONDITIONS}
    return {
        "accuracy": cases.percent(lambda case: case.own.score == RIGHT),
        "follows_film": probed["opposite"].percent(_follows_film),
    } | {f"changed.{name}": each.percent(partial(_changed, name)) for name, each in probed.items()}


def _patient(case: Audited) -> str:
    return str(case.own.item["patient_id"])


def _has(condition: str, case: Audited) -> bool:
    return condition in case.probes


def _changed(condition: str, case: Audited) -> bool:
    return _answer(case.probes[condition]) != _answer(case.own)


def _follows_film(case: Audited) -> bool:
    swapped = case.probes["opposite"]
    return case.own.score == RIGHT and bool(_answer(swapped) == swapped.item["expected"])


def _answer(verdict: Verdict) -> list[str]:
    return list(verdict.chosen) if verdict.boxes is None else presence(verdict.boxes)
