"""Chooses the films that questions are asked about.

Order comes from hashes of ids, so a new image can displace only the case that it outranks.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass

import pyarrow.compute as pc

from pipeline.fingerprint import stable_fraction
from pipeline.questions.cxreasonbench.scales import Scale, best_scale
from pipeline.questions.cxreasonbench.wording import task_wordings
from pipeline.questions.sampling import fair_shares
from pipeline.questions.suite import Material
from pipeline.tables.schema import Row
from pipeline.tasks.task import Task


@dataclass(frozen=True)
class Case:
    task: Task
    film: Row
    finding: Row
    # Stage 3's options, which every case of this task and view shares, and the right one.
    scale: Scale
    outcome: str

    @property
    def stated_view(self) -> str | None:
        """The view, where the threshold depends on it and the question therefore gives it."""
        return self.film["view"] if "PA" in self.task.criterion.keys else None


def choose_cases(task: Task, material: Material, unfit: set[str]) -> list[Case]:
    """As many normal as abnormal cases in each view, spread evenly over stage 3's options."""
    by_view = _candidates(task, material, unfit)
    limit, thresholds = material.settings.case_limit, material.rules.tasks[task.name].threshold
    supplies = [
        min(sum(f["label"] == label for f in fs) for label in (0, 1)) for fs in by_view.values()
    ]
    pairs = fair_shares(supplies, (limit + 1) // 2)
    scales = [
        best_scale(task, thresholds.values, view, findings, wanted)
        for (view, findings), wanted in zip(by_view.items(), pairs, strict=True)
    ]
    # A finer scale may have less supply, which leaves more room for the other views.
    pairs = fair_shares([scale.supply for scale in scales], (limit + 1) // 2)
    cases = [
        Case(task, material.films[finding["image_id"]], finding, scale, outcome)
        for scale, count in zip(scales, pairs, strict=True)
        for outcome, finding in scale.draw(count)
    ]
    return sorted(cases[:limit], key=lambda case: case.film["image_id"])


def _candidates(task: Task, material: Material, unfit: set[str]) -> dict[str | None, list[Row]]:
    """Clear findings by view, in the order to take them, and within each patient's cap."""
    films, settings = material.films, material.settings
    label_is_view = task_wordings()[task.name].label_is_view
    clear = (pc.field("task") == task.name) & pc.field("label").is_valid() & ~pc.field("borderline")
    findings = [
        (None if label_is_view else film["view"], row)
        for row in material.tables.read("findings", where=clear).to_pylist()
        if (film := films.get(row["image_id"]))
        and film["image_id"] not in unfit
        and not (label_is_view and film["view"] not in (None, row["detail"]))
    ]
    findings.sort(key=lambda pair: stable_fraction(settings.seed, task.name, pair[1]["image_id"]))
    supply = Counter((view, row["label"]) for view, row in findings)
    by_view: dict[str | None, list[Row]] = defaultdict(list)
    per_patient: Counter[str] = Counter()
    # The scarcer label goes first, so that the other cannot use up its patients.
    for view, row in sorted(
        findings, key=lambda p: supply[p[0], p[1]["label"]] > supply[p[0], 1 - p[1]["label"]]
    ):
        patient = films[row["image_id"]]["patient_id"]
        if supply[view, 1 - row["label"]] and per_patient[patient] < settings.max_cases_per_patient:
            per_patient[patient] += 1
            by_view[view].append(row)
    return {view: by_view[view] for view in sorted(by_view, key=str)}
