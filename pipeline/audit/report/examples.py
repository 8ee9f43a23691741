"""Example films for every figure on the page, within a fixed number of pictures."""

from collections.abc import Iterable
from dataclasses import dataclass

from pipeline.audit.built import Built
from pipeline.audit.grounds import comparison_ground
from pipeline.audit.report.cases import ground_data
from pipeline.tables.schema import Row

# The films that a query offers for each set. All sets rank films alike, so large ones share.
OFFERED_PER_SET = 60
OFFERED = f"min_by(image_id, hash(image_id), {OFFERED_PER_SET})"
SHOWN_PER_SET, MOST_FILMS = 6, 360
# An image id, or a row of `comparisons`.
Example = str | Row


@dataclass(frozen=True)
class _Set:
    title: str
    task: str | None
    offered: list[Example]


class Examples:
    def __init__(self, already_shown: set[str]) -> None:
        self.chosen = set(already_shown)
        self._sets: list[_Set] = []

    def add(self, title: str, task: str | None, offered: Iterable[Example] | None) -> int | None:
        """Returns the number by which the page opens the set, or None if it is empty."""
        if not offered:
            return None
        self._sets.append(_Set(title, task, list({str(each): each for each in offered}.values())))
        return len(self._sets) - 1

    def settle(self, spare: Iterable[str] = ()) -> None:
        """Every set gets one example, and more while there is room. `spare` films fill the rest."""
        for wanted in range(1, SHOWN_PER_SET + 1):
            for each in sorted(self._sets, key=lambda each: len(each.offered)):
                lacking = [example for example in each.offered if not self._is_shown(example)]
                has = len(each.offered) - len(lacking)
                if lacking and has < wanted and (wanted == 1 or len(self.chosen) < MOST_FILMS):
                    self.chosen |= _films(lacking[0])
        for name in spare:
            if len(self.chosen) < MOST_FILMS:
                self.chosen.add(name)

    def sets(self, built: Built) -> list[Row]:
        """For the page: each example is a film's id, or what a comparison of two rests on."""
        return [
            {
                "title": each.title,
                "task": each.task,
                "examples": [
                    example
                    if isinstance(example, str)
                    else ground_data(comparison_ground(built, example))
                    for example in list(filter(self._is_shown, each.offered))[:SHOWN_PER_SET]
                ],
            }
            for each in self._sets
        ]

    def _is_shown(self, example: Example) -> bool:
        return _films(example) <= self.chosen


def _films(example: Example) -> set[str]:
    if isinstance(example, str):
        return {example}
    return set(filter(None, (example["prior_image_id"], example["image_id"])))
