"""Deals right and wrong options into one round or two.

Every first round ends with "Need new options", and every possible answer to it is equally likely.
Were that option shown only when right, it could be chosen without a look at the rest.
"""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass

SHOWN = 4


@dataclass(frozen=True)
class Round:
    shown: list[str]
    variant: str
    chance: float
    is_first: bool
    # Something right is kept for the next round.
    needs_more: bool


def deal(right: Sequence[str], wrong: Sequence[str], chance: random.Random) -> list[Round]:
    """`wrong` is taken in order. With too few of them for two rounds, there is one."""
    answers = {len(right): math.comb(SHOWN, len(right))}
    if len(right) + len(wrong) >= 2 * SHOWN:
        answers |= {count: math.comb(SHOWN, count) for count in (0, len(right) // 2)}
    (first,) = chance.choices(list(answers), list(answers.values()))
    variant = "two-round_partial_inclusion" if first else "two-round_none_included"
    order, spare = chance.sample(right, len(right)), iter(wrong)

    def filled(names: list[str]) -> list[str]:
        return chance.sample(names + [next(spare) for _ in range(SHOWN - len(names))], SHOWN)

    opening_chance = 1 / sum(answers.values())
    if first == len(right):
        return [Round(filled(order), "basic", opening_chance, True, False)]
    closing_chance = 1 / math.comb(SHOWN, len(right) - first)
    return [
        Round(filled(order[:first]), variant, opening_chance, True, True),
        Round(filled(order[first:]), variant, closing_chance, False, False),
    ]
