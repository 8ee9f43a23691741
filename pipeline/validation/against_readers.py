"""Evidence from blind readers. Their agreement with the keys decides a task's status."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from pipeline.common.fingerprint import stable_fraction
from pipeline.segmentation.marks import SIDES
from pipeline.validation.check import Check, auc, correlation, mean, median, slope
from pipeline.validation.readers import Readers
from pipeline.validation.results import Results

KEYS_READ, FEWEST_ABNORMAL, AGREEMENT = 20, 8, 0.9
# A ratio of the shorter distance to the longer hides which way a patient is turned.
COMPARED = {"rotation": "signed_rotation", "inspiration": "rib_level"}
# These two once showed only a part of what readers see.
MUST_FOLLOW = ("rotation", "trachea_deviation")
OLD_FROM = 60


def clear_keys(task: str, results: Results) -> pd.DataFrame:
    """The findings that a release may draw on, in an order that looks random."""
    rows = results.findings(task)
    rows = rows[rows["label"].notna() & ~rows["borderline"]]
    if task == "projection":
        rows = rows[rows["detail"] == rows["view"]]
    return rows.loc[sorted(rows.index, key=partial(stable_fraction, task))]


def key_checks(task: str, results: Results, readers: Readers) -> Iterator[Check]:
    """A key counts by the share of its readers who agree. One that none could read is wrong."""
    found = readers.findings(task)
    keys = clear_keys(task, results)
    keys = keys[keys.index.isin(found.index)]
    same = found["label"] == keys["label"].reindex(found.index)
    could_read = found["label"].notna() | found["value"].notna()
    agrees = same.groupby(level=0).sum() / could_read.groupby(level=0).sum().clip(lower=1)
    is_abnormal = keys["abnormal"].astype(bool)
    halves = {"Abnormal": keys.index[is_abnormal], "Normal": keys.index[~is_abnormal]}
    count = len(halves["Abnormal"])
    yield Check(task, "Clear abnormal keys", count, len(keys), FEWEST_ABNORMAL, decides=True)
    for half, films in halves.items():
        name = f"{half} keys that a blind reader agrees with"
        yield Check(task, name, *mean(agrees[films[:KEYS_READ]]), AGREEMENT, decides=True)
        yield Check(task, f"{name}, of all", *mean(agrees[films]))
        strictly = mean(same.groupby(level=0).mean()[films])
        yield Check(task, f"{name}, of all, if not seeing is disagreeing", *strictly)


def index_checks(task: str, results: Results, readers: Readers) -> Iterator[Check]:
    """On films that pass QC, against the mean of the readers."""
    column, found = COMPARED.get(task, "value"), readers.findings(task)
    films = results.findings(task)
    if column not in films or column not in found or found[column].isna().all():
        return
    films = films.assign(ours=films[column], theirs=found[column].groupby(level=0).mean())
    films = films.dropna(subset="theirs")
    strict = task in MUST_FOLLOW
    pairs = films["theirs"], films["ours"]
    yield Check(task, "Against readers: r", *correlation(*pairs), 0.88 if strict else None)
    yield Check(task, "Against readers: slope", *slope(*pairs), *(0.75, 1.25) if strict else ())
    ap = films[films["view"] == "AP"]
    yield Check(task, "Against readers: r, AP", *correlation(ap["theirs"], ap["ours"]))
    error = (films["ours"] - films["theirs"]).abs()
    for group, members in _groups(films).items():
        yield Check(task, f"Against readers: mean error, {group}", *mean(error[members]))
    each = found[found.index.isin(films.index)].pivot(columns="reader", values=column).dropna()
    if len(each.columns) > 1:
        first, second = each.iloc[:, 0], each.iloc[:, 1]
        yield Check(task, "Between readers: r", *correlation(first, second))
        yield Check(task, "Between readers: mean difference", *mean((first - second).abs()))


def _groups(films: pd.DataFrame) -> dict[str, pd.Series]:
    return {
        "all": pd.Series(True, films.index),
        **{view: films["view"] == view for view in ("PA", "AP")},
        **{name: films["sex"] == sex for sex, name in (("F", "female"), ("M", "male"))},
        f"under {OLD_FROM}": films["age_years"] < OLD_FROM,
        f"{OLD_FROM} or over": films["age_years"] >= OLD_FROM,
    }


def mediastinum_checks(results: Results, readers: Readers) -> Iterator[Check]:
    task, name = "mediastinal_widening", "mediastinum_width"
    theirs = readers.findings(task)[name].groupby(level=0).mean()
    error = (results.findings(task)[name] / theirs - 1).abs().dropna()
    yield Check(task, "Width against readers, mean error", *mean(error), at_most=0.05)
    yield Check(task, "Width against readers, median error", *median(error))


def rib_checks(results: Results, readers: Readers) -> Iterator[Check]:
    task = "inspiration"
    counts = readers.findings(task).pivot(columns="reader", values="value")
    films = results.findings(task, passed_only=False).reindex(counts.index)
    yield Check(task, "Films given a rib count", *mean(films["qc_passed"]), at_least=0.6)
    counts = counts.dropna()
    agreed = counts[counts.nunique(axis=1) == 1].iloc[:, 0]
    ours = results.findings(task)["value"].reindex(agreed.index).dropna()
    yield Check(task, "Count equal to agreeing readers'", *mean(ours == agreed[ours.index]), 0.8)
    yield Check(task, "Between readers: same count", *mean(counts.nunique(axis=1) == 1))


def tortuosity_checks(results: Results, readers: Readers) -> Iterator[Check]:
    task = "descending_aorta_tortuous"
    values = results.findings(task)["value"]
    tortuous = values[values.index.isin(readers.all_say(lambda m: task in m.impression))]
    straight = values[values.index.isin(readers.all_say(lambda m: task not in m.impression))]
    yield Check(task, "AUC against readers' impression", *auc(tortuous, straight), at_least=0.93)


def hidden_border_checks(results: Results, readers: Readers) -> Iterator[Check]:
    hidden = readers.all_say(
        lambda marked: any(marked.points.get(f"{side}_heart_border") is None for side in SIDES)
    )
    passed = results.findings("cardiomegaly", passed_only=False)["qc_passed"]
    rejected = ~passed[passed.index.isin(hidden)]
    yield Check("cardiomegaly", "Hidden heart borders that QC rejects", *mean(rejected), 0.95)
