"""Takes comparisons three at a time, one of each direction, within each region and finding."""

from collections import Counter, defaultdict, deque
from collections.abc import Callable

from pipeline.questions.mmxu.candidate import Comparison
from pipeline.questions.suite import REJECTED, Material

DIRECTIONS = 3
Queues = dict[str | None, deque[Comparison]]


def select(
    candidates: list[Comparison], material: Material, objection: Callable[[Comparison], str | None]
) -> list[Comparison]:
    """Sets `discard` on all the rest. Groups take turns, the scarcest first."""
    for candidate in candidates:
        if (
            not candidate.discard
            and (candidate.task, candidate.film["image_id"]) in material.rejected
        ):
            candidate.discard = REJECTED
    sound = [candidate for candidate in candidates if not candidate.discard]
    groups: dict[tuple[str, ...], Queues] = defaultdict(lambda: defaultdict(deque))
    for candidate in sorted(sound, key=lambda each: material.rank("mmxu", each.identity)):
        candidate.discard = "it is more than balance or the number of cases allows"
        groups[candidate.task, str(candidate.region), str(candidate.finding)][
            candidate.change
        ].append(candidate)
    open_groups = deque(
        sorted(
            (key for key, queues in groups.items() if len(queues) == DIRECTIONS),
            key=lambda key: (min(map(len, groups[key].values())), key),
        )
    )
    picker = _Picker(material.settings.max_cases_per_patient, objection)
    per_task: Counter[str] = Counter()
    while open_groups:
        key = open_groups.popleft()
        if per_task[key[0]] + DIRECTIONS <= material.settings.case_limit and picker.take(
            groups[key]
        ):
            per_task[key[0]] += DIRECTIONS
            open_groups.append(key)
    return sorted(picker.chosen, key=lambda each: (each.task, each.film["image_id"]))


class _Picker:
    def __init__(self, cap: int, objection: Callable[[Comparison], str | None]) -> None:
        self.chosen: list[Comparison] = []
        self._cap, self._objection = cap, objection
        self._studies: set[tuple[str, str]] = set()
        self._per_patient: Counter[tuple[str, str]] = Counter()

    def take(self, queues: Queues) -> bool:
        triple = []
        for change in sorted(queues, key=lambda change: (len(queues[change]), str(change))):
            if candidate := self._first_free(queues[change]):
                triple.append(candidate)
                self._count(candidate, 1)
        for candidate in triple:
            if len(triple) == DIRECTIONS:
                candidate.discard = None
                self.chosen.append(candidate)
            else:
                self._count(candidate, -1)
        return len(triple) == DIRECTIONS

    def _first_free(self, queue: deque[Comparison]) -> Comparison | None:
        while queue:
            candidate = queue.popleft()
            patient = candidate.film["patient_id"]
            if (patient, candidate.film["study_id"]) in self._studies:
                candidate.discard = "another comparison of this study was chosen"
            elif self._per_patient[candidate.task, patient] >= self._cap:
                candidate.discard = "the patient has enough cases"
            elif objection := self._objection(candidate):
                candidate.discard = objection
            else:
                return candidate
        return None

    def _count(self, candidate: Comparison, step: int) -> None:
        patient = candidate.film["patient_id"]
        self._per_patient[candidate.task, patient] += step
        self._studies ^= {(patient, candidate.film["study_id"])}
