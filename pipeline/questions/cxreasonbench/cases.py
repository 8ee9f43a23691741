"""Chooses the films that questions are asked about.

Order comes from hashes of ids, so a new image can displace only the case that it outranks.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import pyarrow.compute as pc

from pipeline.questions.cxreasonbench.scales import Division, Outcome, Scale, best_scale
from pipeline.questions.cxreasonbench.wording import task_wordings
from pipeline.questions.sampling import Ledger, fair_shares
from pipeline.questions.suite import REJECTED, Material
from pipeline.tables.schema import Row
from pipeline.tasks.task import Task

# By image id: why a film is no case, or None if it is one.
Discards = dict[str, str | None]
# So many films of one size may lack a counterpart with the other label: too few to learn from.
UNMATCHED_PER_SIZE = 3


@dataclass(frozen=True)
class Case:
    task: Task
    film: Row
    finding: Row
    # Stage 3's options, which every case of this task and view shares, and the right one.
    scale: Scale
    outcome: Outcome

    @property
    def stated_view(self) -> str | None:
        """The view, where the threshold depends on it and the question therefore gives it."""
        return self.film["view"] if "PA" in self.task.criterion.keys else None


def choose_cases(task: Task, material: Material, discards: Discards) -> list[Case]:
    """As many normal as abnormal cases in each view, spread evenly over stage 3's options.

    Films already in `discards` are passed over, and every other clear one is added to it.
    """
    shapes = material.shapes[task_wordings()[task.name].label_is_view]
    by_view = {
        view: _with_counterparts(findings, shapes, discards)
        for view, findings in _candidates(task, material, discards).items()
    }
    limit = material.settings.case_limit
    supplies = [
        min(sum(f["label"] == label for f in fs) for label in (0, 1)) for fs in by_view.values()
    ]
    pairs = fair_shares(supplies, (limit + 1) // 2)
    scales = [
        best_scale(task, material.rules, view, _with_readings(task, findings, material), wanted)
        for (view, findings), wanted in zip(by_view.items(), pairs, strict=True)
    ]
    # A finer scale may have less supply, which leaves more room for the other views.
    pairs = fair_shares([scale.supply for scale in scales], (limit + 1) // 2)
    cases = [
        Case(task, material.films[finding["image_id"]], finding, scale, outcome)
        for scale, count in zip(scales, pairs, strict=True)
        for outcome, finding in _draw(scale, count, shapes)
    ]
    surplus = (
        "there are enough cases"
        if len(cases) >= limit
        else "too few films of the other label or ranges to balance it"
    )
    for scale, findings in zip(scales, by_view.values(), strict=True):
        binned = {
            row["image_id"]
            for each in scale.by_label
            for rows in each.findings.values()
            for row in rows
        }
        for name in (row["image_id"] for row in findings):
            discards[name] = (
                surplus if name in binned else "it fits none of stage 3's options clearly"
            )
    discards.update({case.film["image_id"]: None for case in cases[:limit]})
    return sorted(cases[:limit], key=lambda case: case.film["image_id"])


def _with_counterparts(
    findings: list[Row], shapes: dict[str, str], discards: Discards
) -> list[Row]:
    """Drops films of the scarcer label whose size the other label lacks. It would be a clue."""
    scarcer = min((0, 1), key=lambda label: sum(row["label"] == label for row in findings))
    room = Counter(shapes[row["image_id"]] for row in findings if row["label"] != scarcer)
    kept = []
    for row in findings:
        shape = shapes[row["image_id"]]
        if row["label"] == scarcer:
            room[shape] -= 1
            if room[shape] < -UNMATCHED_PER_SIZE:
                discards[row["image_id"]] = "too few films of its size have the other label"
                continue
        kept.append(row)
    return kept


def _draw(scale: Scale, count: int, shapes: dict[str, str]) -> Iterator[tuple[Outcome, Row]]:
    """As far as can be, the two labels get films of the same sizes, so that size is no clue."""

    def offered(division: Division) -> list[Row]:
        return [row for rows in division.findings.values() for row in rows]

    scarcer, other = sorted(scale.by_label, key=lambda division: len(offered(division)))
    counterparts = offered(other)
    for division in (scarcer, other):
        wanted, drawn = Counter(shapes[row["image_id"]] for row in counterparts), []
        shares = fair_shares(division.supplies, count)
        for (outcome, findings), share in zip(division.findings.items(), shares, strict=True):
            matched: list[Row] = []
            unmatched: list[Row] = []
            for finding in findings:
                if len(matched) == share:
                    break
                shape = shapes[finding["image_id"]]
                (matched if wanted[shape] > 0 else unmatched).append(finding)
                wanted[shape] -= 1
            drawn += [(outcome, finding) for finding in (matched + unmatched)[:share]]
        counterparts = [finding for _, finding in drawn]
        yield from drawn


def _with_readings(task: Task, findings: list[Row], material: Material) -> list[Row]:
    """The same rows, since a copy of each would take seconds in a large collection."""
    names = list(task_wordings()[task.name].sides.values())
    if not names:
        for row in findings:
            row["readings"] = [row["value"]]
        return findings
    wanted = (pc.field("task") == task.name) & pc.field("name").isin(names)
    rows = material.tables.rows("measurements", ["image_id", "name", "value"], wanted)
    values = {(row["image_id"], row["name"]): row["value"] for row in rows}
    for row in findings:
        row["readings"] = [values.get((row["image_id"], name), math.nan) for name in names]
    return findings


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
