"""Takes comparisons in sets, one of each direction, within each region and finding."""

from bisect import bisect_left
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable

from pipeline.questions.mmxu.candidate import LABELS, Comparison
from pipeline.questions.suite import REJECTED, Material

DIRECTIONS = 3
# The question states the interval, so a set's members share one of the bands that end at these.
INTERVAL_BANDS_DAYS = (3, 30)
# So few sets of mixed intervals are no clue, and a small collection has no others.
MIXED_SETS_PER_TASK = 4
SPARE = "it is more than balance or the number of cases allows"
Queues = dict[str | None, deque[Comparison]]


def select(
    candidates: list[Comparison], material: Material, objection: Callable[[Comparison], str | None]
) -> list[Comparison]:
    """Sets `discard` on all the rest."""
    longest = material.rules.change.interval.max_days
    for candidate in (each for each in candidates if not each.discard):
        if (candidate.task, candidate.film["image_id"]) in material.rejected:
            candidate.discard = REJECTED
        elif (candidate.interval_days or 0) > longest:
            candidate.discard = f"the films are more than {longest} days apart"
        else:
            candidate.discard = SPARE
    spare = [candidate for candidate in candidates if candidate.discard == SPARE]
    spare.sort(key=lambda each: material.rank("mmxu", each.identity))
    picker = _Picker(material, objection)
    picker.take_in_turns(spare, _circumstances, material.settings.case_limit)
    if not material.kept:
        picker.take_in_turns(spare, lambda _: None, MIXED_SETS_PER_TASK)
    return sorted(picker.chosen, key=lambda each: (each.task, each.film["image_id"]))


def _circumstances(candidate: Comparison) -> Hashable:
    """What a guesser could learn without reading either film."""
    days = candidate.interval_days
    band = None if days is None else bisect_left(INTERVAL_BANDS_DAYS, days)
    # Bedside films have more of every finding.
    return band, candidate.film["view"] if candidate.basis == LABELS else None


def _is_whole(task: str, changes: list[str | None]) -> bool:
    """Labels have four directions, of which two are enough for a question."""
    return {"new", "resolved"} <= set(changes) if task == LABELS else len(changes) == DIRECTIONS


class _Picker:
    def __init__(self, material: Material, objection: Callable[[Comparison], str | None]) -> None:
        self.chosen: list[Comparison] = []
        self._settings, self._objection = material.settings, objection
        self._studies: set[tuple[str, str]] = set()
        self._per_patient: Counter[tuple[str, str]] = Counter()
        self._per_task: Counter[str] = Counter()

    def take_in_turns(
        self, ranked: list[Comparison], shared: Callable[[Comparison], Hashable], most_sets: int
    ) -> None:
        """Groups take turns, the scarcest first. A set's members agree in `shared`."""
        groups: dict[tuple[str, ...], Queues] = defaultdict(lambda: defaultdict(deque))
        for each in (each for each in ranked if each.discard == SPARE):
            group = each.task, str(each.region), str(each.finding), str(shared(each))
            groups[group][each.change].append(each)
        whole = (key for key, queues in groups.items() if _is_whole(key[0], list(queues)))
        turns = deque(sorted(whole, key=lambda key: (min(map(len, groups[key].values())), key)))
        sets: Counter[str] = Counter()
        while turns:
            key = turns.popleft()
            if sets[key[0]] < most_sets and self._take(key[0], groups[key]):
                sets[key[0]] += 1
                turns.append(key)

    def _take(self, task: str, queues: Queues) -> bool:
        changes = [change for change, queue in queues.items() if queue]
        if self._per_task[task] + len(changes) > self._settings.case_limit:
            return False
        members = []
        for change in sorted(changes, key=lambda change: (len(queues[change]), str(change))):
            if candidate := self._first_free(queues[change]):
                members.append(candidate)
                self._count(candidate, 1)
        is_whole = _is_whole(task, [member.change for member in members])
        for member in members:
            if is_whole:
                member.discard, member.chance = None, 1 / len(members)
                self.chosen.append(member)
            else:
                self._count(member, -1)
        return is_whole

    def _first_free(self, queue: deque[Comparison]) -> Comparison | None:
        while queue:
            candidate = queue.popleft()
            patient = candidate.film["patient_id"]
            if (patient, candidate.film["study_id"]) in self._studies:
                candidate.discard = "another comparison of this study was chosen"
            elif self._per_patient[candidate.task, patient] >= self._settings.max_cases_per_patient:
                candidate.discard = "the patient has enough cases"
            elif objection := self._objection(candidate):
                candidate.discard = objection
            else:
                return candidate
        return None

    def _count(self, candidate: Comparison, step: int) -> None:
        patient = candidate.film["patient_id"]
        self._per_task[candidate.task] += step
        self._per_patient[candidate.task, patient] += step
        self._studies ^= {(patient, candidate.film["study_id"])}
