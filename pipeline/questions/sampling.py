"""Even shares: of a limited number of cases, among patients, and of the answer letters."""

from collections import Counter
from collections.abc import Sequence

from pipeline.tables.schema import Row


def fair_shares(supplies: Sequence[int], total: int) -> list[int]:
    """As level as the supplies allow. What one lacks, the others make up."""
    shares = [0] * len(supplies)
    for done, at in enumerate(sorted(range(len(supplies)), key=lambda at: supplies[at])):
        shares[at] = min(supplies[at], total // (len(supplies) - done))
        total -= shares[at]
    return shares


class Ledger:
    """Who and what one task has used: each film once, and each patient up to the cap."""

    def __init__(self, cap: int) -> None:
        self._cap = cap
        self._films: set[str] = set()
        self._patients: Counter[str] = Counter()

    def is_free(self, film: Row) -> bool:
        return (
            film["image_id"] not in self._films and self._patients[film["patient_id"]] < self._cap
        )

    def use(self, film: Row) -> None:
        self._films.add(film["image_id"])
        self._patients[film["patient_id"]] += 1


def level_positions(preferred: Sequence[int], count: int) -> list[int]:
    """Each gets the position that it prefers, unless that has had its even share."""
    quota, spare = divmod(len(preferred), count)
    used, positions = [0] * count, []
    for wish in preferred:
        has_room = quota + (sum(n > quota for n in used) < spare)
        position = next(
            at % count for at in range(wish, wish + count) if used[at % count] < has_room
        )
        used[position] += 1
        positions.append(position)
    return positions
