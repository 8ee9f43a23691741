"""Chooses the cases to ask, so that no stage can be guessed, even from the earlier answers.

A case is taken only if none of its answers would then be right in clearly more than half of the
questions that offer it. That must hold overall, and among the cases that share any one earlier
answer, all the earlier answers, the same wording, the same options or the same kind of image.
"""

import math
from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace

from pipeline.questions.sampling import Ledger
from pipeline.questions.suite import Material
from pipeline.questions.xpcr.cases import ChainCase
from pipeline.questions.xpcr.chain import EVEN_ODDS, Chain
from pipeline.questions.xpcr.items import chain_id

# In standard errors: an answer may run as far ahead as a fair coin often would.
SLACK = 2
MAX_EXPONENT = 50
# An answer settles a later stage if this share of at least this many cases go on in one way.
SETTLING_SHARE, SETTLING_CASES = 0.9, 10
# The kinds of case are put in order again whenever the selection has grown by this share.
REORDER_AFTER = 0.05


@dataclass(frozen=True)
class _Question:
    """One stage of a case, as it looks to a guesser who knows one thing about the case."""

    column: str
    known: Hashable
    answer: str
    options: tuple[str, ...]
    max_share: float


Kind = tuple[_Question, ...]


def mark_settled(chain: Chain, cases: list[ChainCase]) -> tuple[list[ChainCase], list[str]]:
    """Finds the stages that a collection's own answers settle, which no selection could balance."""
    outcomes: dict[tuple[str, str, str], Counter[str]] = defaultdict(Counter)
    for case in cases:
        for link in _links(chain, case):
            outcomes[link][case.values[link[0]]] += 1
    settling = {
        link
        for link, counts in outcomes.items()
        if counts.total() >= SETTLING_CASES
        and max(counts.values()) >= SETTLING_SHARE * counts.total()
        # A stage that is lopsided whatever came before is balanced like any other.
        and not _is_lopsided(link, outcomes)
    }
    marked = [
        replace(case, settled=case.settled | {link[0] for link in settling & _links(chain, case)})
        for case in cases
    ]
    counts = Counter(column for column, _, _ in settling)
    return marked, [
        f"the {column} nearly always follows from an earlier answer ({count:,} of them). After "
        "such an answer, its question is marked as testing knowledge."
        for column, count in sorted(counts.items())
    ]


def _links(chain: Chain, case: ChainCase) -> set[tuple[str, str, str]]:
    """Each of its open stages, with each earlier stage and that one's answer."""
    asked = [stage.column for stage in chain.stages if stage.column in case.options]
    return {
        (column, earlier, case.values[earlier])
        for place, column in enumerate(asked)
        for earlier in asked[:place]
        if column not in case.settled
    }


def _is_lopsided(
    link: tuple[str, str, str], outcomes: dict[tuple[str, str, str], Counter[str]]
) -> bool:
    """Whether the answer that follows is nearly as common after that stage's other answers."""
    ((usual, _),) = outcomes[link].most_common(1)
    others = [counts for key, counts in outcomes.items() if key[:2] == link[:2] and key != link]
    return sum(each[usual] for each in others) >= 0.75 * sum(each.total() for each in others)


def balanced_cases(chain: Chain, cases: list[ChainCase], material: Material) -> list[ChainCase]:
    """Kinds of case take turns. Those whose answers have been used least go first."""
    queues: dict[Kind, deque[ChainCase]] = defaultdict(deque)
    for case in sorted(cases, key=lambda each: material.rank(chain.name, each.film["image_id"])):
        if (chain.name, case.film["image_id"]) not in material.rejected:
            queues[tuple(_questions(chain, case))].append(case)
    waiting = [(kind, queue) for kind, queue in queues.items() if kind]
    tally, ledger = _Tally(), Ledger(material.settings.max_cases_per_patient)
    kept = [case for case in cases if material.kept and chain_id(chain, case) in material.kept]
    for case in kept:
        tally.add(tuple(_questions(chain, case)))
    chosen, room = list[ChainCase](), material.settings.case_limit - len(kept)
    while len(chosen) < room:
        before = len(chosen)
        goal = min(room, before + 1 + int(REORDER_AFTER * before))
        for kind, queue in sorted(waiting, key=lambda pair: tally.strain(pair[0])):
            while queue and not ledger.is_free(queue[0].film):
                queue.popleft()
            if queue and len(chosen) < goal and tally.allows(kind):
                chosen.append(queue.popleft())
                ledger.use(chosen[-1].film)
                tally.add(kind)
        if len(chosen) == before:
            break
    return chosen


def _questions(chain: Chain, case: ChainCase) -> Iterator[_Question]:
    earlier: list[tuple[str, str | None]] = []
    for stage in chain.stages:
        column, options = stage.column, case.options.get(stage.column)
        if options and column not in case.settled:
            facts: list[Hashable] = [None, options, case.named, tuple(earlier), *earlier]
            facts += [(name, case.film[name]) for name in (*chain.match, "modality")]
            facts += [(name, case.values.get(name)) for name in stage.independent_of]
            for known in dict.fromkeys(facts):
                yield _Question(column, known, case.values[column], options, stage.max_share)
        earlier.append((column, case.values[column] if options else None))


class _Tally:
    """How often each option has been offered, and been right, to a guesser who knows one thing."""

    def __init__(self) -> None:
        self._offered: Counter[Hashable] = Counter()
        self._right: Counter[Hashable] = Counter()

    def allows(self, kind: Kind) -> bool:
        return all(self._excess(question, question.max_share) <= SLACK for question in kind)

    def strain(self, kind: Kind) -> float:
        """Low if the kind's answers have so far been the wrong options."""
        excesses = (self._excess(question, EVEN_ODDS) for question in kind)
        return sum(math.exp(min(excess, MAX_EXPONENT)) for excess in excesses)

    def add(self, kind: Kind) -> None:
        for each in kind:
            self._right[each.column, each.known, each.answer] += 1
            self._offered.update((each.column, each.known, option) for option in each.options)

    def _excess(self, question: _Question, share: float) -> float:
        """By how many standard errors the answer would then pass that share."""
        key = question.column, question.known, question.answer
        right, offered = self._right[key] + 1, self._offered[key] + 1
        return (right - share * offered) / math.sqrt(offered * share * (1 - share))
