"""Groups of cases that share every stage's options, each option being right equally often.

Options that differed from stage to stage would give the answers away to whoever compared them.
So cases are paired to differ at every stage, and two pairs are joined where that stays even.
"""

from collections import Counter, defaultdict
from itertools import islice, permutations

from pipeline.questions.sampling import Ledger
from pipeline.questions.suite import Material
from pipeline.questions.xpcr.cases import ChainCase
from pipeline.questions.xpcr.chain import Chain

SEARCH_DEPTH = 50
Group = list[ChainCase]


def group_cases(chain: Chain, cases: list[ChainCase], material: Material) -> list[Group]:
    pairs, groups = _pairs(chain, cases, material), []
    while pairs:
        first = pairs.pop(0)
        second = next((pair for pair in pairs[:SEARCH_DEPTH] if _is_even(chain, first + pair)), [])
        pairs = [pair for pair in pairs if pair is not second]
        groups.append(first + second)
    return groups


def _pairs(chain: Chain, cases: list[ChainCase], material: Material) -> list[Group]:
    """Kinds of case take turns, the rarest first, so that common ones do not use up the room."""
    kinds: dict[tuple[object, ...], Group] = defaultdict(list)
    for case in sorted(cases, key=lambda each: material.rank(chain.name, each.film["image_id"])):
        if (chain.name, case.film["image_id"]) not in material.rejected:
            kinds[_kind(chain, case)].append(case)
    ledger = Ledger(material.settings.max_cases_per_patient)
    pairs: list[Group] = []
    waiting = sorted(kinds, key=lambda kind: (len(kinds[kind]), material.rank(kind)))
    while waiting and 2 * len(pairs) + 2 <= material.settings.case_limit:
        kind = waiting.pop(0)
        while kinds[kind] and not ledger.is_free(kinds[kind][0].film):
            kinds[kind].pop(0)
        if not kinds[kind]:
            continue
        case = kinds[kind].pop(0)
        unlike = [other for other in waiting if _differ(kind, other, len(chain.match))]
        # A partner from the same modality cannot be told by the kind of picture.
        unlike.sort(key=lambda other: other[-1] != kind[-1])
        partners = (
            partner
            for other in unlike
            for partner in islice((c for c in kinds[other] if ledger.is_free(c.film)), SEARCH_DEPTH)
        )
        if partner := next((each for each in partners if _is_even(chain, [case, each])), None):
            pairs.append([case, partner])
            ledger.use(case.film)
            ledger.use(partner.film)
        if unlike:
            waiting.append(kind)
    return pairs


def _kind(chain: Chain, case: ChainCase) -> tuple[object, ...]:
    matched = (case.film[column] for column in chain.match)
    return (*matched, *(case.values[stage.column] for stage in chain.stages), case.film["modality"])


def _differ(first: tuple[object, ...], second: tuple[object, ...], matched: int) -> bool:
    answers = zip(first[matched:-1], second[matched:-1], strict=True)
    return first[:matched] == second[:matched] and all(one != other for one, other in answers)


def _is_even(chain: Chain, group: Group) -> bool:
    if len({case.film["patient_id"] for case in group}) < len(group):
        return False
    if len({tuple(case.film[column] for column in chain.match) for case in group}) > 1:
        return False
    for column in (stage.column for stage in chain.stages):
        if len(set(Counter(case.values[column] for case in group).values())) > 1:
            return False
        for case, other in permutations(group, 2):
            value = other.values[column]
            if value != case.values[column] and not case.rules_out(column, value):
                return False
    return True
