"""Chooses stage 3's options for one task and view: at least three, which cases fill evenly.

With one option for each label, the diagnosis would give the measurement away.
"""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from pipeline.imaging.arrays import Array
from pipeline.qc.rules import RuleBook
from pipeline.questions.cxreasonbench.ranges import Numeric, Range, label_ranges
from pipeline.questions.cxreasonbench.wording import TaskWording, task_wordings
from pipeline.questions.templating import fill
from pipeline.tables.schema import Row
from pipeline.tasks.task import Task

MIN_OPTIONS, MAX_PATTERNS = 3, 4
# The right option, or one for each series where the sides are measured apart.
Outcome = tuple[str, ...]


@dataclass(frozen=True)
class Division:
    """One label's options, and the findings that they are right for, in the order to take them."""

    # For each series, in rising order.
    options: tuple[tuple[str, ...], ...]
    findings: dict[Outcome, list[Row]]

    @property
    def size(self) -> int:
        return len(self.options[0])

    @property
    def fewest(self) -> int:
        """Of outcomes that have the same place in every series, the rarest one's findings."""
        alike = zip(*self.options, strict=True)
        return min((len(self.findings.get(outcome, ())) for outcome in alike), default=0)

    @property
    def supply(self) -> int:
        """Cases, if its options are to be right equally often, give or take one."""
        return sum(self.supplies)

    @property
    def supplies(self) -> list[int]:
        return [min(len(found), self.fewest + 1) for found in self.findings.values()]


@dataclass(frozen=True)
class Scale:
    by_label: tuple[Division, Division]
    # Ranges in rising order; patterns are shuffled for each case.
    options: tuple[str, ...]
    measured: bool

    @property
    def supply(self) -> int:
        return min(division.supply for division in self.by_label)

    @property
    def chance(self) -> float:
        """A label with one option makes that option right half the time."""
        return 0.5 / min(division.size for division in self.by_label)

    @property
    def chance_given_label(self) -> float:
        return sum(0.5 / division.size for division in self.by_label)


def best_scale(
    task: Task, rules: RuleBook, view: str | None, findings: list[Row], wanted: int
) -> Scale:
    """More options make a harder question, which is worth some cases but not most of them.

    Each finding has `readings`: its index, or the value on each side.
    """
    words = task_wordings(rules.visible_edges)[task.name]
    thresholds = rules.tasks[task.name].threshold.values
    by_label = [[row for row in findings if row["label"] == label] for label in (0, 1)]
    if isinstance(task.criterion, Numeric) and (words.range_step or not words.has_patterns):
        sides = label_ranges(task.criterion, thresholds, view, words.range_step)
        prefixes = [f"{side}: " for side in words.sides] or [""]
        scales = list(_range_scales(sides, by_label, prefixes, wanted))
    else:
        scales = list(_pattern_scales(words, by_label))

    def worth(scale: Scale) -> tuple[bool, bool, float]:
        sizes, cases = [each.size for each in scale.by_label], min(scale.supply, wanted)
        is_filled = cases >= max(sizes) and all(each.fewest for each in scale.by_label)
        bonus = math.sqrt(sum(sizes)) if is_filled else 1 / max(1, sum(sizes))
        return sum(sizes) >= MIN_OPTIONS, is_filled, cases * bonus

    return max(scales, key=worth)


def _range_scales(
    sides: list[list[list[Range]]], by_label: list[list[Row]], prefixes: list[str], wanted: int
) -> Iterator[Scale]:
    """`sides` holds, for each side of the threshold, the ways to divide it."""
    # A label's side is told from its findings, which all lie on one.
    (whole,) = sides[0][0]
    own_sides = sides if any(whole.holds(row["value"]) for row in by_label[0]) else sides[::-1]
    choices = [
        _best_of_each_size(ways, findings, prefixes, wanted)
        for ways, findings in zip(own_sides, by_label, strict=True)
    ]
    for (first, first_ranges), (second, second_ranges) in itertools.product(*choices):
        options = tuple(
            f"{prefix}{each}"
            for prefix, one, other in zip(prefixes, first_ranges, second_ranges, strict=True)
            for each in sorted(one + other)
        )
        yield Scale((first, second), options, measured=True)


def _best_of_each_size(
    ways: list[list[Range]], findings: list[Row], prefixes: list[str], wanted: int
) -> list[tuple[Division, Sequence[list[Range]]]]:
    """The earliest way that gives enough cases, so that more films seldom move an edge."""

    @cache
    def places(series: int, way: int) -> Array:
        return _places(findings, series, ways[way])

    best: list[tuple[Division, Sequence[list[Range]]]] = []
    for size in sorted(set(map(len, ways))):
        numbers = [number for number, ranges in enumerate(ways) if len(ranges) == size]
        candidates = []
        for chosen in itertools.product(numbers, repeat=len(prefixes)):
            ranges = [ways[number] for number in chosen]
            own = np.array([places(series, way) for series, way in enumerate(chosen)]).T
            candidates.append((_division(findings, own.tolist(), ranges, prefixes), ranges))
            if candidates[-1][0].supply >= max(wanted, size):
                break
        best.append(max(candidates, key=lambda each: each[0].supply))
    return best


def _places(findings: list[Row], series: int, ranges: list[Range]) -> Array:
    """Each finding's range, or -1. A value on the edge between two would make the key a toss-up."""
    values = np.array([finding["readings"][series] for finding in findings], float)
    doubt = np.array([finding["uncertainty"] for finding in findings], float)
    places = np.full(len(findings), -1)
    for at, own in enumerate(ranges):
        fits = own.holds_each(values) & (doubt <= min(each.width for each in ranges))
        for other in (each for each in ranges if each != own):
            fits &= ~other.holds_each(values - doubt / 2) & ~other.holds_each(values + doubt / 2)
        places[fits] = at
    return places


def _division(
    findings: list[Row], places: list[list[int]], ranges: list[list[Range]], prefixes: list[str]
) -> Division:
    options = tuple(
        tuple(f"{prefix}{each}" for each in own)
        for prefix, own in zip(prefixes, ranges, strict=True)
    )
    found = defaultdict(list)
    for finding, own in zip(findings, places, strict=True):
        if -1 not in own:
            found[tuple(own)].append(finding)
    return Division(
        options,
        {
            tuple(texts[at] for texts, at in zip(options, own, strict=True)): found[own]
            for own in sorted(found)
        },
    )


def _pattern_scales(words: TaskWording, by_label: list[list[Row]]) -> Iterator[Scale]:
    ranked = []
    for findings in by_label:
        found = defaultdict(list)
        for finding in findings:
            detail = finding["detail"] or ""
            text = words.details.get(detail) or fill(words.other_detail or "", detail=detail)
            found[text].append(finding)
        ranked.append(sorted(found.items(), key=lambda pair: (-len(pair[1]), pair[0])))
    if sum(map(len, ranked)) < MIN_OPTIONS:
        seen = {text for patterns in ranked for text, _ in patterns}
        spare = [text for text in words.details.values() if text not in seen]
        ranked[1] += [(text, []) for text in spare[:1]]
    for counts in itertools.product(range(1, MAX_PATTERNS + 1), repeat=2):
        kept = [dict(sorted(pairs[:count])) for pairs, count in zip(ranked, counts, strict=True)]
        first, second = (
            Division((tuple(found),), {(text,): rows for text, rows in found.items()})
            for found in kept
        )
        yield Scale((first, second), (*kept[0], *kept[1]), measured=False)
