"""Chooses the films that questions are asked about.

Order comes from hashes of ids, so a new image can displace only the case that it outranks.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass

import pyarrow.compute as pc

from pipeline.questions.cxreasonbench.scales import Scale, best_scale
from pipeline.questions.cxreasonbench.wording import task_wordings
from pipeline.questions.sampling import Ledger, fair_shares
from pipeline.questions.suite import REJECTED, Material
from pipeline.tables.schema import Row
from pipeline.tasks.task import Task

# By image id: why a film is no case, or None if it is one.
Discards = dict[str, str | None]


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


def choose_cases(task: Task, material: Material, discards: Discards) -> list[Case]:
    """As many normal as abnormal cases in each view, spread evenly over stage 3's options.

    Films already in `discards` are passed over, and every other clear one is added to it.
    """
    by_view = _candidates(task, material, discards)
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
    surplus = (
        "there are enough cases"
        if len(cases) >= limit
        else "too few films of the other label or ranges to balance it"
    )
    for scale, findings in zip(scales, by_view.values(), strict=True):
        binned = {
            row["image_id"] for bins in scale.by_label for rows in bins.values() for row in rows
        }
        for name in (row["image_id"] for row in findings):
            discards[name] = (
                surplus if name in binned else "it fits none of stage 3's options clearly"
            )
    discards.update({case.film["image_id"]: None for case in cases[:limit]})
    return sorted(cases[:limit], key=lambda case: case.film["image_id"])


def _candidates(task: Task, material: Material, discards: Discards) -> dict[str | None, list[Row]]:
    """Clear findings by view, in the order to take them, and within each patient's cap."""
    films, label_is_view = material.films, task_wordings()[task.name].label_is_view
    clear = (pc.field("task") == task.name) & pc.field("label").is_valid() & ~pc.field("borderline")
    findings = []
    for row in material.tables.read("findings", where=clear).to_pylist():
        name = row["image_id"]
        if name not in films or name in discards:
            continue
        if (task.name, name) in material.rejected:
            discards[name] = REJECTED
        elif label_is_view and films[name]["view"] not in (None, row["detail"]):
            discards[name] = "it contradicts the recorded view"
        else:
            findings.append((None if label_is_view else films[name]["view"], row))
    findings.sort(key=lambda pair: material.rank(task.name, pair[1]["image_id"]))
    supply = Counter((view, row["label"]) for view, row in findings)
    # The scarcer label goes first, so that the other cannot use up its patients.
    findings.sort(key=lambda p: supply[p[0], p[1]["label"]] > supply[p[0], 1 - p[1]["label"]])
    by_view: dict[str | None, list[Row]] = defaultdict(list)
    ledger = Ledger(material.settings.max_cases_per_patient)
    for view, row in findings:
        film = films[row["image_id"]]
        if not supply[view, 1 - row["label"]]:
            discards[row["image_id"]] = "its view has no clear film of the other label"
        elif not ledger.is_free(film):
            discards[row["image_id"]] = "other films of the patient come first"
        else:
            ledger.use(film)
            by_view[view].append(row)
    return {view: by_view[view] for view in sorted(by_view, key=str)}
