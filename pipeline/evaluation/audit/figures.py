"""How often the diagnosis follows the film."""

from collections import defaultdict
from dataclasses import dataclass
from functools import partial

from pipeline.evaluation.conversation import Conversation
from pipeline.evaluation.judge.verdict import RIGHT, Verdict
from pipeline.evaluation.metrics.sample import OVERALL, Figures, Patients, Sample, Table

AUDIT = "audit"
CONDITIONS = ("blank", "opposite", "same", "anatomy_hidden", "elsewhere_hidden")
AUDIT_HEADLINES = ("accuracy", "follows_film", *(f"changed.{name}" for name in CONDITIONS))


@dataclass(frozen=True)
class Audited:
    own: Verdict
    # By condition.
    probes: dict[str, Verdict]


def audit_table(conversations: list[Conversation], probes: list[Conversation]) -> Table:
    by_item: dict[str, dict[str, Verdict]] = defaultdict(dict)
    for probe in (each for each in probes if each.verdicts):
        by_item[probe.first["item_id"]][probe.first["condition"]] = probe.verdicts[0]
    audited = [
        Audited(verdict, by_item[verdict.item["item_id"]])
        for each in conversations
        for verdict in each.verdicts[:1]
        if verdict.item["item_id"] in by_item
    ]
    if not audited:
        return {}
    cases = Sample(Patients(map(_patient, audited)), audited, _patient)
    tasks = cases.by(lambda case: case.own.item["task"])
    return {OVERALL: _figures(cases)} | {("task", n): _figures(each) for n, each in tasks.items()}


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
    return case.probes[condition].chosen != case.own.chosen


def _follows_film(case: Audited) -> bool:
    swapped = case.probes["opposite"]
    return case.own.score == RIGHT and list(swapped.chosen) == swapped.item["expected"]
