"""Keeps a task's answers in proportion when cases leave a release or join it.

A suite balances its cases in groups: those whose opening question has the same options, and
perhaps the same view, region or finding. The groups are read off the items, for any suite.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping
from itertools import chain, zip_longest

from pipeline.release.cases import Case, grouped
from pipeline.tables.schema import Row

# A turn with more images than this asks for one of them, in an order of the case's own.
MOST_FILMS_SHOWN = 2
Texts = tuple[str, ...]


class Balance:
    def __init__(self, cases: list[Case], films: Mapping[str, Row]) -> None:
        """`cases` are balanced, and `films` holds the film of every case that will be named."""
        self._cases, self._films = cases, films
        self._strata: dict[Texts, list[str]] = {}
        for options, own in grouped(cases, _opening_options).items():
            strata = self._strata[options] = []
            for column in ("view", "region", "finding", "variant"):
                if self._is_level_within(own, [*strata, column]):
                    strata.append(column)

    def mend(
        self, standing: list[Case], spare: list[Case], patient_cap: int
    ) -> tuple[list[Case], list[Case]]:
        """The cases to hold now, and the standing ones that must leave.

        A lost case is replaced by a spare one with its answer. Failing that, one case of each
        of its group's other answers leaves with it, if the group was level.
        """
        stands, held, leaving = set(standing), list[Case](), list[Case]()
        spares = grouped(spare, lambda case: (self._group(case), _opening_answer(case)))
        patients = Counter(case["patient_id"] for case in standing)
        for group, before in grouped(self._cases, self._group).items():
            now = grouped(filter(stands.__contains__, before), _opening_answer)
            unreplaced = []
            for lost in (case for case in before if case not in stands):
                offered = spares[group, _opening_answer(lost)]
                free = [case for case in offered if patients[case["patient_id"]] < patient_cap]
                if free:
                    best = max(free, key=_likeness_to(lost))
                    offered.remove(best)
                    patients[best["patient_id"]] += 1
                    now[_opening_answer(lost)].append(best)
                else:
                    unreplaced.append(lost)
            lacking = Counter(map(_opening_answer, unreplaced if _is_level(before) else ()))
            shortfall = max(lacking.values(), default=0)
            shared = {options for lost in unreplaced for options, _ in _turns(lost)}
            for answer, count in Counter(map(_opening_answer, before)).items():
                # The first to leave are replacements, then those that shared the most options.
                own = sorted(
                    now[answer],
                    key=lambda case: (
                        case not in stands,
                        len(shared.intersection(options for options, _ in _turns(case))),
                    ),
                )
                room = max(0, count - shortfall)
                held += own[:room]
                leaving += filter(stands.__contains__, own[room:])
        return held, leaving

    def within(self, cases: list[Case], room: int) -> list[Case]:
        """As many of them as there is room for, in whole rounds of one case for each answer."""
        if len(cases) <= room:
            return cases
        # Case ids are digests, so their order is as good as random.
        shuffled = sorted(cases, key=lambda case: case["case_id"])
        rounds = [
            zip(*grouped(group, _opening_answer).values(), strict=False)
            if _is_level(group)
            else zip(group, strict=True)
            for group in grouped(shuffled, self._group).values()
        ]
        taken: list[Case] = []
        for each in filter(None, chain(*zip_longest(*rounds))):
            if len(taken) + len(each) <= room:
                taken += each
        return taken

    def _group(self, case: Case) -> Hashable:
        options = _opening_options(case)
        return options, self._facts(case, self._strata.get(options, []))

    def _facts(self, case: Case, columns: list[str]) -> Texts:
        view = self._films[case["image_id"]]["view"]
        return tuple(view if column == "view" else case[column] for column in columns)

    def _is_level_within(self, cases: list[Case], columns: list[str]) -> bool:
        """Whether cases that agree in these columns have every answer about equally often."""
        answers = set(map(_opening_answer, cases))
        parts = grouped(cases, lambda case: self._facts(case, columns)).values()
        return all(set(map(_opening_answer, own)) == answers and _is_level(own) for own in parts)


def _is_level(cases: list[Case]) -> bool:
    counts = Counter(map(_opening_answer, cases)).values()
    return max(counts) - min(counts) <= 1


def _turns(case: Case) -> Iterator[tuple[Texts, Texts]]:
    """The options and the right ones, for each turn that asks what the film shows."""
    for item in case.items:
        if not item["options"]:
            yield (), ("present" if item["answer_boxes"] else "absent",)
        elif item["tests"] == "image" and len(item["images"]) <= MOST_FILMS_SHOWN:
            right = (item["options"][ord(letter) - ord("A")] for letter in item["answer"])
            yield tuple(sorted(item["options"])), tuple(sorted(right))


def _opening_options(case: Case) -> Texts:
    return next(_turns(case), ((), ()))[0]


def _opening_answer(case: Case) -> Texts:
    return next(_turns(case), ((), ()))[1]


def _likeness_to(lost: Case) -> Callable[[Case], tuple[bool, int]]:
    turns = set(_turns(lost))
    return lambda case: (case["case_id"] == lost["case_id"], len(turns.intersection(_turns(case))))
