"""From an index to a label. As in CheXStruct, the index is rounded and then compared."""

from collections.abc import Mapping
from dataclasses import dataclass
from decimal import ROUND_HALF_UP, Decimal
from typing import Protocol

Thresholds = Mapping[str, float]


@dataclass(frozen=True)
class Observation:
    value: float
    uncertainty: float
    view: str | None
    measurements: Mapping[str, float]


@dataclass(frozen=True)
class Verdict:
    label: int | None
    borderline: bool
    detail: str | None = None


class Criterion(Protocol):
    @property
    def keys(self) -> tuple[str, ...]:
        """The entries of `[threshold]` in the task's rule file."""

    @property
    def abnormal_label(self) -> int: ...

    def decide(self, seen: Observation, thresholds: Thresholds) -> Verdict: ...


def rounded(value: float, decimals: int) -> float:
    """Halves round up, as a reader would round them."""
    return float(Decimal(f"{value:.10f}").quantize(Decimal(10) ** -decimals, ROUND_HALF_UP))


def spans(value: float, uncertainty: float, threshold: float) -> bool:
    return abs(value - threshold) <= uncertainty


@dataclass(frozen=True)
class Cutoff:
    """Label 1 from the threshold upward, or below it. With `by_view`, PA and AP each have one."""

    decimals: int
    by_view: bool = False
    below: bool = False
    abnormal_label: int = 1

    @property
    def keys(self) -> tuple[str, ...]:
        if self.by_view:
            return ("PA", "AP")
        return ("abnormal_below",) if self.below else ("abnormal_from",)

    def cuts(self, thresholds: Thresholds, view: str | None) -> list[float]:
        """Each is the smallest value on its upper side. An unknown view brings both."""
        keys = [view] if view in self.keys else self.keys
        return sorted({thresholds[key] for key in keys if key})

    def decide(self, seen: Observation, thresholds: Thresholds) -> Verdict:
        cuts = self.cuts(thresholds, seen.view)
        labels = {(rounded(seen.value, self.decimals) >= cut) != self.below for cut in cuts}
        if len(labels) > 1:
            return Verdict(None, True, "the view is unknown, and the PA and AP thresholds disagree")
        return Verdict(
            int(labels.pop()), any(spans(seen.value, seen.uncertainty, cut) for cut in cuts)
        )


@dataclass(frozen=True)
class NormalRange:
    """Label 1 outside a range that includes its ends."""

    decimals: int
    keys: tuple[str, ...] = ("normal_from", "normal_to")
    abnormal_label: int = 1

    def cuts(self, thresholds: Thresholds, view: str | None) -> list[float]:
        return [thresholds["normal_from"], thresholds["normal_to"] + 10**-self.decimals]

    def decide(self, seen: Observation, thresholds: Thresholds) -> Verdict:
        low, high = (thresholds[key] for key in self.keys)
        normal = low <= rounded(seen.value, self.decimals) <= high
        borderline = any(spans(seen.value, seen.uncertainty, end) for end in (low, high))
        return Verdict(int(not normal), borderline)
