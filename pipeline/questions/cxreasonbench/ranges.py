"""Fixed ranges with an edge at each threshold. They are never built around a case's value."""

import math
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np

from pipeline.imaging.arrays import Array, Mask
from pipeline.questions.cxreasonbench.wording import common_wording
from pipeline.questions.templating import fill
from pipeline.tasks.criteria import Thresholds, rounded

# Where a label's ranges may part, in steps from the threshold, from the most wanted.
STEPS = (1, 1.25, 0.75, 1.5, 0.5, 2, 2.5, 0.25, 3)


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

    def holds_each(self, values: Array) -> Mask:
        """`holds` for many values at once."""
        scale = 10**self.decimals
        whole = np.sign(values) * np.floor(np.round(np.abs(values) * scale, 8) + 0.5)
        inside: Mask = (np.round(self.start * scale) <= whole) & (
            whole < np.round(self.stop * scale)
        )
        return inside

    def divisions(self, edges: list[float]) -> list[list["Range"]]:
        """Whole, and then cut in two at each edge that lies inside."""
        places = dict.fromkeys(rounded(edge, self.decimals) for edge in edges)
        return [[self]] + [
            [Range(self.start, edge, self.decimals), Range(edge, self.stop, self.decimals)]
            for edge in places
            if max(self.start, 0) < edge < self.stop
        ]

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
    criterion: Numeric, thresholds: Thresholds, view: str | None, step: float | None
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
    offsets = [steps * (step or max(high / 4, 10**-decimals)) for steps in STEPS]
    upper = above.divisions([high + offset for offset in offsets])
    # With the view unknown, no case lies between the PA and the AP threshold.
    if low == high or "PA" in thresholds:
        return [below.divisions([low - offset for offset in offsets]), upper]
    middle = [low + (high - low) * share for share in (0.5, 0.625, 0.375, 0.75, 0.25)]
    return [Range(low, high, decimals).divisions(middle), [[below], [below, above], *upper]]
