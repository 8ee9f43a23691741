"""Chooses the films that questions are asked about."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest

import pyarrow.compute as pc

from pipeline.fingerprint import stable_fraction
from pipeline.questions.cxreasonbench.ranges import Numeric, Range, ranges
from pipeline.questions.cxreasonbench.wording import task_wordings
from pipeline.questions.suite import Material
from pipeline.settings import ReleaseSettings
from pipeline.tables.schema import Row
from pipeline.tasks.task import Task


@dataclass(frozen=True)
class Case:
    task: Task
    image: Row
    finding: Row
    # Stage 3's options; empty for tasks that are recognised, not measured.
    ranges: list[Range]

    @property
    def own_range(self) -> Range | None:
        return next((each for each in self.ranges if each.holds(self.finding["value"])), None)

    @property
    def stated_view(self) -> str | None:
        """The view, where the threshold depends on it and the question therefore gives it."""
        return self.image["view"] if "PA" in self.task.criterion.keys else None


def choose_cases(task: Task, images: dict[str, Row], material: Material) -> list[Case]:
    """As many normal as abnormal cases for each stated view, so that the text is no clue."""
    by_view: dict[str, dict[int, list[Case]]] = defaultdict(lambda: {0: [], 1: []})
    for case in _candidates(task, images, material):
        by_view[case.stated_view or ""][case.finding["label"]].append(case)
    picker = _Picker(material.settings)
    supplies = [picker.queues(by_view[view]) for view in sorted(by_view)]
    while supplies:
        supplies = [queues for queues in supplies if picker.take_pair(queues)]
    return sorted(picker.chosen, key=lambda case: case.image["image_id"])


def _candidates(task: Task, images: dict[str, Row], material: Material) -> Iterator[Case]:
    wording, thresholds = (
        task_wordings()[task.name],
        material.rules.tasks[task.name].threshold.values,
    )
    usable = (
        (pc.field("task") == task.name) & pc.field("label").is_valid() & ~pc.field("borderline")
    )
    options = {
        view: ranges(task.criterion, thresholds, view, wording.range_step)
        if wording.range_step and isinstance(task.criterion, Numeric)
        else []
        for view in ("PA", "AP", "LATERAL", None)
    }
    for finding in material.tables.read("findings", where=usable).to_pylist():
        image = images[finding["image_id"]]
        if wording.detail_must_match_view and image["view"] not in (None, finding["detail"]):
            continue
        case = Case(task, image, finding, options[image["view"]])
        if case.own_range or not case.ranges:
            yield case


class _Picker:
    def __init__(self, settings: ReleaseSettings) -> None:
        self.chosen: list[Case] = []
        self._settings = settings
        self._per_patient: Counter[str] = Counter()
        self._checksums: set[str] = set()

    def queues(self, by_label: dict[int, list[Case]]) -> list[Iterator[Case]]:
        """The scarcer label goes first, so that the other cannot use up its patients."""
        return [iter(self._in_order(cases)) for cases in sorted(by_label.values(), key=len)]

    def take_pair(self, queues: list[Iterator[Case]]) -> bool:
        """One case of each label, or of the one that is left. False once a label has run out."""
        taken = [self._take(queue) for queue in queues]
        return all(taken)

    def _take(self, queue: Iterator[Case]) -> bool:
        if len(self.chosen) >= self._settings.cases_per_task:
            return False
        for case in queue:
            patient, checksum = case.image["patient_id"], case.image["sha256"]
            full = self._per_patient[patient] >= self._settings.max_cases_per_patient
            if not full and checksum not in self._checksums:
                self._per_patient[patient] += 1
                self._checksums.add(checksum)
                self.chosen.append(case)
                return True
        return False

    def _in_order(self, cases: list[Case]) -> list[Case]:
        """From each range in turn; within one, those well clear of its edges first.

        The rest of the order comes from hashes, so that new images displace few chosen ones.
        """

        def rank(case: Case) -> tuple[bool, float]:
            own, finding = case.own_range, case.finding
            near_edge = (
                own is not None and own.clearance(finding["value"]) < finding["uncertainty"] / 2
            )
            return near_edge, stable_fraction(
                self._settings.seed, case.task.name, finding["image_id"]
            )

        by_range: dict[Range | None, list[Case]] = defaultdict(list)
        for case in sorted(cases, key=rank):
            by_range[case.own_range].append(case)
        return [case for turn in zip_longest(*by_range.values()) for case in turn if case]
