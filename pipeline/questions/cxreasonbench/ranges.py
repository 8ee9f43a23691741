"""Fixed ranges with an edge at each threshold. They are never built around a case's value."""

import math
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from pipeline.questions.cxreasonbench.wording import common_wording
from pipeline.questions.templating import fill
from pipeline.tasks.criteria import Thresholds, rounded


@runtime_checkable
class Numeric(Protocol):
    """A criterion whose label changes at points along its index."""

    @property
    def decimals(self) -> int: ...

    def cuts(self, thresholds: Thresholds, view: str | None) -> list[float]: ...


@dataclass(frozen=True, order=True)
class Range:
    """Rounded values from `start` up to, but not including, `stop`."""

    start: float
    stop: float
    decimals: int

    @property
    def width(self) -> float:
        return self.stop - self.start

    def holds(self, value: float) -> bool:
        return self.start <= rounded(value, self.decimals) < self.stop

    def divisions(self, edge: float) -> list[list["Range"]]:
        """Whole, and cut in two if the edge lies inside."""
        edge = rounded(edge, self.decimals)
        halves = [Range(self.start, edge, self.decimals), Range(edge, self.stop, self.decimals)]
        return [[self], halves] if max(self.start, 0) < edge < self.stop else [[self]]

    def __str__(self) -> str:
        words = common_wording()
        first, last = (
            f"{v:z.{self.decimals}f}" for v in (self.start, self.stop - 10**-self.decimals)
        )
        if math.isinf(self.start):
            return fill(words.lowest_range, last=last)
        if math.isinf(self.stop):
            return fill(words.highest_range, first=first)
        return first if first == last else fill(words.middle_range, first=first, last=last)


def label_ranges(
    criterion: Numeric, thresholds: Thresholds, view: str | None, step: float
) -> list[list[list[Range]]]:
    """For each of the two labels, the sets of ranges that could stand for it."""
    decimals = criterion.decimals
    # A threshold finer than the rounding takes effect at the next value that can be reported.
    cuts = [
        math.ceil(round(cut * 10**decimals, 6)) / 10**decimals
        for cut in criterion.cuts(thresholds, view)
    ]
    low, high = min(cuts), max(cuts)
    below, above = Range(-math.inf, low, decimals), Range(high, math.inf, decimals)
    # With the view unknown, no case lies between the PA and the AP threshold.
    if low == high or "PA" in thresholds:
        return [below.divisions(low - step), above.divisions(high + step)]
    normal = Range(low, high, decimals).divisions((low + high) / 2)
    return [normal, [[below], [above], [below, above]]]
