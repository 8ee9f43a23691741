"""Stage 3's options: fixed ranges with an edge at each threshold, never built around the value."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Protocol, runtime_checkable

from pipeline.questions.cxreasonbench.wording import common_wording, fill
from pipeline.tasks.criteria import Thresholds, rounded


@runtime_checkable
class Numeric(Protocol):
    """A criterion whose label changes at points along its index."""

    @property
    def decimals(self) -> int: ...

    def cuts(self, thresholds: Thresholds, view: str | None) -> list[float]: ...


@dataclass(frozen=True)
class Range:
    """Rounded values from `start` up to, but not including, `stop`."""

    start: float
    stop: float
    decimals: int

    def holds(self, value: float) -> bool:
        return self.start <= rounded(value, self.decimals) < self.stop

    def clearance(self, value: float) -> float:
        half_step = 0.5 * 0.1**self.decimals
        return min(value - self.start + half_step, self.stop - half_step - value)

    def __str__(self) -> str:
        words = common_wording()
        first, last = (
            f"{v:.{self.decimals}f}" for v in (self.start, self.stop - 10**-self.decimals)
        )
        if math.isinf(self.start):
            return fill(words.lowest_range, last=last)
        if math.isinf(self.stop):
            return fill(words.highest_range, first=first)
        return first if first == last else fill(words.middle_range, first=first, last=last)


def ranges(
    criterion: Numeric, thresholds: Thresholds, view: str | None, step: float
) -> list[Range]:
    """Two ranges either side of a single threshold; between two thresholds, two or none."""
    decimals = criterion.decimals
    # A threshold finer than the rounding takes effect at the next value that can be reported.
    cuts = [
        math.ceil(round(cut * 10**decimals, 6)) / 10**decimals
        for cut in criterion.cuts(thresholds, view)
    ]
    low, high = min(cuts), max(cuts)
    # With the view unknown, no case lies between the PA and the AP threshold.
    unlabelled_gap = low < high and "PA" in thresholds
    if low < high and not unlabelled_gap:
        inner = [low, (low + high) / 2, high]
    else:
        inner = [max(low - step, low / 2), low, high, high + step]
    edges = [-math.inf, *sorted({rounded(edge, decimals) for edge in inner}), math.inf]
    return [
        Range(start, stop, decimals)
        for start, stop in pairwise(edges)
        if not (unlabelled_gap and start == rounded(low, decimals))
    ]
