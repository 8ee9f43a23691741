"""One line of the validation table."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from pipeline.imaging.arrays import Mask


@dataclass(frozen=True)
class Check:
    """`task` is `image` for the whole film. With no limit the figure is only reported."""

    task: str
    evidence: str
    figure: float
    films: int
    at_least: float | None = None
    at_most: float | None = None
    # A task is validated if it meets all such checks.
    decides: bool = False

    @property
    def met(self) -> bool | None:
        """A figure that could not be computed misses its target."""
        if self.at_least is None and self.at_most is None:
            return None
        low = -math.inf if self.at_least is None else self.at_least
        return bool(low <= self.figure <= (math.inf if self.at_most is None else self.at_most))


def mean(values: ArrayLike) -> tuple[float, int]:
    """This and the next five return a figure with the number of films behind it."""
    numbers = np.asarray(values, float)
    return (float(numbers.mean()) if numbers.size else math.nan), numbers.size


def median(values: ArrayLike) -> tuple[float, int]:
    numbers = np.asarray(values, float)
    return (float(np.median(numbers)) if numbers.size else math.nan), numbers.size


def spearman(first: Sequence[float], second: Sequence[float]) -> tuple[float, int]:
    varied = len(set(first)) > 1 and len(set(second)) > 1
    return (float(stats.spearmanr(first, second).statistic) if varied else math.nan), len(first)


def correlation(first: Sequence[float], second: Sequence[float]) -> tuple[float, int]:
    varied = len(set(first)) > 1 and len(set(second)) > 1
    return (float(np.corrcoef(first, second)[0, 1]) if varied else math.nan), len(first)


def slope(truth: Sequence[float], found: Sequence[float]) -> tuple[float, int]:
    """Below 1, what is found is a shrunken copy of the truth."""
    return (float(np.polyfit(truth, found, 1)[0]) if len(set(truth)) > 1 else math.nan), len(truth)


def auc(positives: Sequence[float], negatives: Sequence[float]) -> tuple[float, int]:
    pairs, count = len(positives) * len(negatives), len(positives) + len(negatives)
    return (
        stats.mannwhitneyu(positives, negatives).statistic / pairs if pairs else math.nan
    ), count


def dice(first: Mask, second: Mask) -> float:
    return float(2 * (first & second).sum() / max(1, first.sum() + second.sum()))
