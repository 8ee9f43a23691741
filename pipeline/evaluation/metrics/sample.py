"""Sums over a suite's results, for the results as they are and for each resampling of patients."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

import numpy as np

from pipeline.evaluation.conversation import Conversation
from pipeline.imaging.arrays import Array
from pipeline.tables.schema import Row

RESAMPLES = 1000
Z = 1.96
Result = TypeVar("Result")


@dataclass(frozen=True)
class Estimate:
    # The first is the figure itself, and the rest are the resamples'. NaN where there is no case.
    values: Array
    n: int
    patients: frozenset[str]

    def scaled(self, factor: float | Array) -> "Estimate":
        return replace(self, values=self.values * factor)

    def as_row(self, decimals: int, top: float = 100) -> Row:
        """`top` is the highest value that the figure can take."""
        resampled = self.values[1:][~np.isnan(self.values[1:])]
        if np.isnan(self.values[0]) or not resampled.size:
            return {"value": None, "low": None, "high": None, "n": self.n}
        value, (low, high) = self.values[0], np.percentile(resampled, [2.5, 97.5])
        # When the patients all score alike, so does every resample, however few they are.
        if np.isclose(low, high):
            centre, half_width = wilson(np.clip(value / top, 0, 1), np.array(len(self.patients)))
            low, high = top * np.clip([centre - half_width, centre + half_width], 0, 1)
        figures = (value, low, high)
        rounded = [round(float(figure), decimals) for figure in figures]
        return dict(zip(("value", "low", "high"), rounded, strict=True)) | {"n": self.n}


class Patients:
    def __init__(self, ids: Iterable[str]) -> None:
        self._places = {name: at for at, name in enumerate(sorted(set(ids)))}
        count = len(self._places)
        # RandomState's stream is frozen, so the intervals outlast an upgrade of NumPy.
        draws = np.random.RandomState(0).randint(count, size=(RESAMPLES, count), dtype=np.int32)
        self._times = np.array(
            [np.ones(count), *(np.bincount(draw, minlength=count) for draw in draws)], np.float32
        )

    def weights(self, ids: Sequence[str]) -> Array:
        """For the figure and each resample, how many times each of these results counts."""
        return self._times[:, [self._places[name] for name in ids]].astype(float)

    def total(self, ids: Sequence[str], amounts: Sequence[float]) -> Array:
        present, which = np.unique(
            np.array([self._places[name] for name in ids], int), return_inverse=True
        )
        totals: Array = (self._times[:, present] * np.bincount(which, amounts, len(present))).sum(
            axis=1
        )
        return totals


@dataclass(frozen=True)
class Sample(Generic[Result]):
    patients: Patients
    results: list[Result]
    patient_of: Callable[[Result], str]

    def where(self, keep: Callable[[Result], object]) -> "Sample[Result]":
        return Sample(self.patients, list(filter(keep, self.results)), self.patient_of)

    def by(self, key: Callable[[Result], str | None]) -> dict[str, "Sample[Result]"]:
        groups: dict[str, list[Result]] = {}
        for result in self.results:
            if (name := key(result)) is not None:
                groups.setdefault(name, []).append(result)
        return {
            name: Sample(self.patients, groups[name], self.patient_of) for name in sorted(groups)
        }

    def total(self, amount: Callable[[Result], float] = lambda _: 1) -> Array:
        return self.patients.total(
            list(map(self.patient_of, self.results)), list(map(amount, self.results))
        )

    def estimate(self, values: Array) -> Estimate:
        return Estimate(values, len(self.results), frozenset(map(self.patient_of, self.results)))

    def mean(self, amount: Callable[[Result], float]) -> Estimate:
        return self.estimate(ratio(self.total(amount), self.total()))

    def percent(self, success: Callable[[Result], float]) -> Estimate:
        return self.mean(success).scaled(100)

    def adjusted(self, success: Callable[[Result], float]) -> Estimate:
        return self.estimate(adjusted_score(self.total(success), self.total()))


def ratio(numerator: Array, denominator: Array) -> Array:
    return np.asarray(numerator / np.where(denominator > 0, denominator, np.nan))


def wilson(rate: Array, trials: Array) -> tuple[Array, Array]:
    """The centre and half-width of Wilson's 95% interval."""
    pull = ratio(np.full(np.shape(trials), Z**2), trials)
    half_width = np.sqrt(pull * rate * (1 - rate) + pull**2 / 4) / (1 + pull)
    return (rate + pull / 2) / (1 + pull), half_width


def adjusted_score(successes: Array, trials: Array) -> Array:
    """CXReasonBench's figure: the centre of Wilson's interval, less its half-width's share."""
    rate = ratio(successes, trials)
    centre, half_width = wilson(rate, trials)
    return np.where(rate == 0, 0, 100 * centre * (1 - half_width))


def mean_over_tasks(estimates: Sequence[Estimate]) -> Estimate:
    """Unweighted. A task with no case is left out."""
    values = np.array([each.values for each in estimates])
    means = ratio(np.nansum(values, axis=0), (~np.isnan(values)).sum(axis=0))
    patients = frozenset[str]().union(*(each.patients for each in estimates))
    return Estimate(means, sum(each.n for each in estimates), patients)


Figures = dict[str, Estimate]
# By the kind of group (`overall`, `task`, `slice` ...) and the group's name.
Table = dict[tuple[str, str], Figures]
OVERALL = ("overall", "all")


@dataclass(frozen=True)
class SuiteMetrics:
    suite: str
    compute: Callable[[Sample[Conversation]], Table]
    # The figures that the terminal shows, and the first of them that a comparison tests.
    headlines: tuple[str, ...]
