"""How far readers agree with the keys and with each other. Intervals are 95%."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import combinations

import numpy as np

from pipeline.imaging.arrays import Array
from pipeline.readings.store import Correction
from pipeline.readings.verdict import UNNAMED, is_person
from pipeline.tables.schema import Row

PIPELINE, ALL_TASKS = "the pipeline", "all measured tasks"
RESAMPLES = 2000
# With fewer cases an interval says little, so none is given.
FEWEST_FOR_AN_INTERVAL = 10


def acceptance(reviews: list[Row]) -> dict[str, Row]:
    """By task: the cases that people judged, and those whose key they left as it was.

    `random` holds the same figures for the random sample alone. Intervals are Wilson's.
    """
    by_case = defaultdict(list)
    for row in reviews:
        if row["kind"] == "person" and row["outcome"]:
            by_case[row["task"], row["image_id"]].append(row)
    everything, sampled = defaultdict(list), defaultdict(list)
    for (task, _), rows in sorted(by_case.items()):
        overturned = any(row["key"] != row["pipeline_key"] for row in rows if not row["lapsed"])
        accepted = rows[0]["outcome"] == "verified" and not overturned
        everything[task].append(accepted)
        if any(row["queue"] == "random" for row in rows):
            sampled[task].append(accepted)
    return {
        task: _rate(accepted) | ({"random": _rate(sampled[task])} if task in sampled else {})
        for task, accepted in everything.items()
    }


def agreement(reviews: list[Row], corrections: Sequence[Correction]) -> Row:
    """Rows of kappa and of landmark distances. Those that involve a model are kept apart."""
    figures = {"kappas": _kappas(reviews), "landmarks": _distances(corrections)}
    return {
        kind: {name: [r for r in rows if _kind(r) == kind] for name, rows in figures.items()}
        for kind in ("people", "models")
    }


def cohens_kappa(counts: Array) -> Array:
    """From 2 x 2 tables in the last two axes. NaN where both always give one and the same label."""
    shares = counts / counts.sum(axis=(-2, -1), keepdims=True)
    by_chance = (shares.sum(axis=-1) * shares.sum(axis=-2)).sum(axis=-1)
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.asarray((np.trace(shares, axis1=-2, axis2=-1) - by_chance) / (1 - by_chance))


def _kind(row: Row) -> str:
    return "people" if is_person(row["first"]) and is_person(row["second"]) else "models"


def _rate(accepted: list[bool]) -> Row:
    # It takes a second to import, which a rebuild with no reviews need not pay.
    from scipy import stats

    low, high = stats.binomtest(sum(accepted), len(accepted)).proportion_ci(method="wilson")
    counts = {"reviewed": len(accepted), "accepted": sum(accepted)}
    return counts | {"low": round(float(low), 4), "high": round(float(high), 4)}


def _label(row: Row) -> bool | None:
    """Her blind answer; or else the key if she accepted it, and the other label if not."""
    if row["answer"] is not None or row["key"] is None:
        return None if row["answer"] is None else bool(row["answer"])
    return bool(row["key"] == (row["verdict"] == "accept"))


def _kappas(reviews: list[Row]) -> list[Row]:
    by_case = defaultdict(list)
    for row in sorted(reviews, key=lambda row: row["reader"]):
        # An adjudicator has seen the others' verdicts, so hers is no independent reading.
        if not row["adjudicates"]:
            by_case[row["task"], row["image_id"]].append(row)
    pairs: dict[tuple[str, str, str], list[tuple[bool, bool, bool]]] = defaultdict(list)
    for (task, _), rows in by_case.items():
        for first, second, labels, blind in _comparisons(rows):
            is_measured = all(_label(row) is not None for row in rows)
            for group in (task, ALL_TASKS) if is_measured else (task,):
                pairs[group, first, second].append((*labels, blind))
    return [
        dict(zip(("task", "first", "second"), names, strict=True)) | _kappa(np.array(given, int))
        for names, given in sorted(pairs.items())
    ]


def _comparisons(rows: list[Row]) -> Iterable[tuple[str, str, tuple[bool, bool], bool]]:
    """Who is compared with whom on one case, what each said, and whether that was blind."""
    for row in rows:
        if (label := _label(row)) is not None and row["pipeline_key"] is not None:
            yield row["reader"], PIPELINE, (label, row["pipeline_key"]), row["answer"] is not None
    for first, second in combinations([row for row in rows if row["reader"] != UNNAMED], 2):
        names, one, other = (first["reader"], second["reader"]), _label(first), _label(second)
        if one is not None and other is not None:
            yield *names, (one, other), None not in (first["answer"], second["answer"])
        elif not (first["lapsed"] or second["lapsed"]):
            # A task with no label of normal or abnormal leaves the verdicts to compare.
            yield *names, (first["verdict"] == "accept", second["verdict"] == "accept"), False


def _kappa(given: Array) -> Row:
    count, cells = len(given), np.bincount(2 * given[:, 0] + given[:, 1], minlength=4)
    row: Row = {"cases": count, "blind": int(given[:, 2].sum()), "agreed": int(cells[::3].sum())}
    kappa, low, high = float(cohens_kappa(cells.reshape(2, 2))), math.nan, math.nan
    if count >= FEWEST_FOR_AN_INTERVAL and not math.isnan(kappa):
        # Half a case in each cell keeps a small, perfect agreement from having no doubt at all.
        shares = np.random.default_rng(0).dirichlet(cells + 0.5, RESAMPLES)
        low, high = np.percentile(cohens_kappa(shares.reshape(-1, 2, 2)), [2.5, 97.5])
    return row | _rounded(kappa=kappa, low=min(low, kappa), high=max(high, kappa))


def _distances(corrections: Sequence[Correction]) -> list[Row]:
    """Over the landmarks that a reader moved: each film's mean distance, in film widths."""
    by_case, gaps = defaultdict(list), defaultdict(list)
    for correction in sorted(corrections, key=lambda each: each.reader):
        by_case[correction.task, correction.image_id].append(correction)
    for (task, _), given in by_case.items():
        placed = {
            c.reader: {n: np.array(c.points[n][:2], float) for n in c.moved if n not in c.unseen}
            for c in given
        }
        pairs = [(c.reader, PIPELINE, placed[c.reader], c.moved) for c in given]
        pairs += [(a, b, placed[a], placed[b]) for a, b in combinations(placed, 2)]  # type: ignore[misc]
        for first, second, one, other in pairs:
            if shared := [math.dist(one[name], other[name]) for name in one.keys() & other.keys()]:
                gaps[task, first, second].append(np.mean(shared) / given[0].film_width)
    return [
        dict(zip(("task", "first", "second"), names, strict=True)) | _mean(np.array(values))
        for names, values in sorted(gaps.items())
    ]


def _mean(values: Array) -> Row:
    low = high = math.nan
    if len(values) >= FEWEST_FOR_AN_INTERVAL:
        means = np.random.default_rng(0).choice(values, (RESAMPLES, len(values))).mean(axis=1)
        low, high = np.percentile(means, [2.5, 97.5])
    return {"cases": len(values)} | _rounded(distance=values.mean(), low=low, high=high)


def _rounded(**values: float) -> Row:
    return {name: None if math.isnan(v) else round(float(v), 4) for name, v in values.items()}
