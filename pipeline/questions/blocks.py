"""Draws cases in blocks whose members share their options, each option right for one of them.

Wrong options then have exactly the distribution of right ones, so no wording can be a clue.
"""

import random
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from pipeline.questions.sampling import Ledger
from pipeline.questions.suite import Material
from pipeline.tables.schema import Row

# How far to look for a film that suits a block, and how often to try a block for one answer.
SEARCH_DEPTH, ATTEMPTS = 300, 12


@dataclass(frozen=True)
class Candidate:
    film: Row
    answer: str
    # Only candidates of one group can share a block.
    group: Hashable = None
    # Whether another answer is surely wrong for this film.
    rules_out: Callable[[str], bool] = lambda _: True
    about: dict[str, Any] = field(default_factory=dict)


Affinity = Callable[[str, str], float]


def draw_blocks(
    task: str,
    candidates: Iterable[Candidate],
    sizes: tuple[int, ...],
    material: Material,
    affinity: Affinity = lambda *_: 1,
) -> list[list[Candidate]]:
    """The largest size that can be had comes first. `affinity` draws answers into one block."""
    groups: dict[Hashable, dict[str, deque[Candidate]]] = defaultdict(lambda: defaultdict(deque))
    for candidate in sorted(
        candidates, key=lambda each: material.rank(task, each.film["image_id"], each.answer)
    ):
        if (task, candidate.film["image_id"]) not in material.rejected:
            groups[candidate.group][candidate.answer].append(candidate)
    ledger, room = Ledger(material.settings.max_cases_per_patient), material.settings.case_limit
    blocks = []
    for size in sizes:
        drawers = [
            _Drawer(queues, size, ledger, affinity, material.chance(task, size, group))
            for group, queues in sorted(
                groups.items(), key=lambda pair: material.rank(task, pair[0])
            )
        ]
        while drawers and room >= size:
            drawer = drawers.pop(0)
            if block := drawer.next_block():
                blocks.append(block)
                drawers.append(drawer)
                room -= size
    return blocks


class _Drawer:
    def __init__(
        self,
        queues: dict[str, deque[Candidate]],
        size: int,
        ledger: Ledger,
        affinity: Affinity,
        chance: random.Random,
    ) -> None:
        self._queues, self._size, self._ledger = queues, size, ledger
        self._affinity, self._chance = affinity, chance
        self._uses: Counter[str] = Counter()
        self._spent: set[str] = set()

    def next_block(self) -> list[Candidate] | None:
        """Built around the answer that has been used least, so that rare ones get their turn."""
        for queue in self._queues.values():
            while queue and not self._ledger.is_free(queue[0].film):
                queue.popleft()
        answers = sorted(answer for answer, queue in self._queues.items() if queue)
        seeds = sorted(set(answers) - self._spent, key=lambda answer: (self._uses[answer], answer))
        for seed in seeds if len(answers) >= self._size else ():
            for _ in range(ATTEMPTS if len(answers) > self._size else 1):
                if block := self._around(seed, answers):
                    for member in block:
                        self._ledger.use(member.film)
                        self._uses[member.answer] += 1
                    return block
            self._spent.add(seed)
        return None

    def _around(self, seed: str, answers: list[str]) -> list[Candidate] | None:
        others = [answer for answer in answers if answer != seed]
        # Exponential waiting times give a weighted draw without replacement.
        others.sort(
            key=lambda other: self._chance.expovariate(
                self._affinity(seed, other) / (1 + self._uses[other])
            )
        )
        chosen = [seed]
        for other in others:
            if block := self._filled([*chosen, other]):
                chosen.append(other)
                if len(block) == self._size:
                    return block
        return None

    def _filled(self, answers: list[str]) -> list[Candidate] | None:
        block: list[Candidate] = []
        for answer in sorted(answers, key=lambda answer: len(self._queues[answer])):
            patients = {member.film["patient_id"] for member in block}
            suitable = (
                candidate
                for candidate in self._queues[answer]
                if self._ledger.is_free(candidate.film)
                and candidate.film["patient_id"] not in patients
            )
            for candidate in islice(suitable, SEARCH_DEPTH):
                if all(candidate.rules_out(other) for other in answers if other != answer):
                    block.append(candidate)
                    break
            else:
                return None
        return block
