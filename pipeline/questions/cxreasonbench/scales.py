"""Chooses stage 3's options for one task and view: as many as cases fill evenly, and no others."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from pipeline.questions.cxreasonbench.ranges import Numeric, Range, label_ranges
from pipeline.questions.cxreasonbench.wording import TaskWording, task_wordings
from pipeline.questions.sampling import fair_shares
from pipeline.questions.templating import fill
from pipeline.tables.schema import Row
from pipeline.tasks.criteria import Thresholds
from pipeline.tasks.task import Task

MAX_PATTERNS = 4
# Each option of one label, with the findings that it is right for, in the order to take them.
Bins = dict[str, list[Row]]


@dataclass(frozen=True)
class Scale:
    by_label: tuple[Bins, ...]
    # Ranges in rising order; patterns are shuffled for each case.
    options: tuple[str, ...]
    measured: bool

    @property
    def supply(self) -> int:
        """Cases per label, if its options are to be right equally often, give or take one."""
        return min(_even_supply([len(found) for found in bins.values()]) for bins in self.by_label)

    @property
    def chance(self) -> float:
        """A label with one option makes that option right half the time."""
        return 0.5 / min(map(len, self.by_label))

    def draw(self, per_label: int) -> Iterator[tuple[str, Row]]:
        for bins in self.by_label:
            shares = fair_shares([len(found) for found in bins.values()], per_label)
            for (option, found), share in zip(bins.items(), shares, strict=True):
                yield from ((option, finding) for finding in found[:share])


def _even_supply(counts: list[int]) -> int:
    fewest = min(counts, default=0)
    return sum(min(count, fewest + 1) for count in counts) if fewest else 0


def best_scale(
    task: Task, thresholds: Thresholds, view: str | None, findings: list[Row], wanted: int
) -> Scale:
    """More options make a harder question, which is worth some cases but not most of them."""
    words = task_wordings()[task.name]
    by_label = [[row for row in findings if row["label"] == label] for label in (0, 1)]
    if words.range_step and isinstance(task.criterion, Numeric):
        choices = label_ranges(task.criterion, thresholds, view, words.range_step)
        scales = _range_scales(choices, by_label)
    else:
        scales = _pattern_scales(words, by_label)

    def worth(scale: Scale) -> float:
        cases = min(scale.supply, wanted)
        fills_every_option = cases >= max(map(len, scale.by_label))
        return cases * math.sqrt(len(scale.options)) * fills_every_option

    return max(scales, key=worth)


def _range_scales(choices: list[list[list[Range]]], by_label: list[list[Row]]) -> Iterator[Scale]:
    """`choices` holds, for each side of the threshold, the ways to divide it."""
    for sides in itertools.product(*choices):
        offered = sorted(each for side in sides for each in side)
        narrowest = min(each.width for each in offered)
        bins: list[Bins] = []
        for findings in by_label:
            # A label is told from its findings, which all lie on one side.
            own = next((side for side in sides if _holds_any(side, findings)), [])
            sure = [row for row in findings if row["uncertainty"] <= narrowest]
            bins.append(
                {str(each): [r for r in sure if _well_inside(r, each, own)] for each in own}
            )
        yield Scale(tuple(bins), tuple(map(str, offered)), measured=True)


def _holds_any(side: list[Range], findings: list[Row]) -> bool:
    return any(each.holds(row["value"]) for row in findings for each in side)


def _well_inside(finding: Row, own: Range, side: list[Range]) -> bool:
    """A value on the edge between two options would make the key a toss-up."""
    value, margin = finding["value"], finding["uncertainty"] / 2
    return own.holds(value) and not any(
        other.holds(value + shift) for other in side if other != own for shift in (-margin, margin)
    )


def _pattern_scales(words: TaskWording, by_label: list[list[Row]]) -> Iterator[Scale]:
    ranked = []
    for findings in by_label:
        bins: Bins = defaultdict(list)
        for finding in findings:
            detail = finding["detail"] or ""
            text = words.details.get(detail) or fill(words.other_detail or "", detail=detail)
            bins[text].append(finding)
        ranked.append(sorted(bins.items(), key=lambda pair: (-len(pair[1]), pair[0])))
    for counts in itertools.product(range(1, MAX_PATTERNS + 1), repeat=2):
        kept = [dict(sorted(pairs[:count])) for pairs, count in zip(ranked, counts, strict=True)]
        yield Scale(tuple(kept), tuple(text for bins in kept for text in bins), measured=False)
