"""Pass and label rates by group, and agreement with the source's own labels."""

import itertools
import math
from fractions import Fraction

import numpy as np

from pipeline.audit import words
from pipeline.audit.report.counting import FRONTAL, VIEW, Counting
from pipeline.audit.report.examples import OFFERED
from pipeline.qc.suite_rules import Ontology
from pipeline.readings.agreement import cohens_kappa
from pipeline.tables.schema import Row

GROUPINGS = {
    "View": VIEW,
    "Sex": "coalesce(sex, 'unknown')",
    "Age": """case when age_years is null then 'unknown' when age_years < 18 then '0-17'
        when age_years < 40 then '18-39' when age_years < 60 then '40-59'
        when age_years < 80 then '60-79' else '80+' end""",
}
# A group's pass rate is shaded when it is more than so many points from that of the task's other
# films, and both have at least so many films.
NOTABLE_POINTS, NOTABLE_FILMS = 10, 30


def rates_by_group(counting: Counting, by_source: bool) -> Row:
    groupings = ({"Source": "source"} if by_source else {}) | GROUPINGS
    tables = {name: _grouping(counting, name, column) for name, column in groupings.items()}
    return {"tables": tables, "points": NOTABLE_POINTS, "films": NOTABLE_FILMS}


def _grouping(counting: Counting, title: str, column: str) -> Row:
    cells: dict[str, Row] = {}
    for task, group, films, passed, labelled, abnormal, failing in counting.rows(
        f"""select task, {column}, count(*), count(*) filter (qc_passed), count(abnormal),
               count(*) filter (abnormal), {OFFERED} filter (not qc_passed)
            from {FRONTAL} where status != 'unavailable' group by 1, 2 order by 1, 2"""
    ):
        heading = f"{words.title(task)}, {title.lower()} {group}: failed QC"
        cells.setdefault(task, {})[group] = counting.cell(heading, task, films, failing) | {
            "passed": passed,
            "abnormal": abnormal / labelled if labelled else None,
        }
    for groups in cells.values():
        for group in groups.values():
            group |= against_the_rest(
                group, [each for each in groups.values() if each is not group]
            )
    return {"names": sorted({name for groups in cells.values() for name in groups}), "cells": cells}


def against_the_rest(group: Row, others: list[Row]) -> Row:
    rest = sum(each["count"] for each in others)
    if not rest:
        return {"rest": None, "differs": False, "enough": False}
    # Fractions, since in floating point a gap of exactly ten points may come out as more.
    rate = Fraction(sum(each["passed"] for each in others), rest)
    gap = Fraction(group["passed"], group["count"]) - rate
    return {
        "rest": float(rate),
        "differs": 100 * abs(gap) > NOTABLE_POINTS,
        "enough": min(group["count"], rest) >= NOTABLE_FILMS,
    }


def label_agreement(counting: Counting, rules: Row) -> list[Row]:
    # Not validated again, since it may name a user's task that this process has not loaded.
    terms = rules["findings"]["terms"]
    ontology = Ontology.model_validate(
        rules["findings"] | {"terms": {k: v | {"measured_by": []} for k, v in terms.items()}}
    )
    spellings = [
        name for (name,) in counting.rows("select distinct finding from labels order by 1")
    ]
    said = """(select image_id, view = 'AP' as said from images
               where view in ('PA', 'AP') and $2 is not null)"""
    rows = [_two_by_two(counting, "projection", "the view is AP", said, [""])]
    said = """(select image_id, count(*) filter (finding in $2 and status = 'present') > 0 said
               from labels group by 1
               having count(*) filter (finding in $2 and status = 'uncertain') = 0)"""
    for term, entry in terms.items():
        if own := [name for name in spellings if ontology.term(name) == term]:
            rows += [_two_by_two(counting, task, term, said, own) for task in entry["measured_by"]]
    return [row for row in rows if row["films"]]


def _two_by_two(counting: Counting, task: str, label: str, said: str, names: list[str]) -> Row:
    found = {
        (ours, theirs): counting.cell(
            f"{words.title(task)}: {'abnormal' if ours else 'normal'} here, "
            f"and the source {'says' if theirs else 'does not say'}: {label}",
            task,
            count,
            offered,
        )
        for ours, theirs, count, offered in counting.rows(
            f"""select abnormal, said, count(*), {OFFERED}
                from findings join {said} using (image_id)
                where task = $1 and abnormal is not null and not borderline
                group by 1, 2 order by 1, 2""",
            task,
            names,
        )
    }
    cells = [
        found.get((ours, theirs), {"count": 0, "set": None})
        for ours, theirs in itertools.product((True, False), repeat=2)
    ]
    counts = np.array([cell["count"] for cell in cells]).reshape(2, 2)
    kappa = float(cohens_kappa(counts)) if found else math.nan
    return {
        "task": task,
        "label": label,
        "cells": cells,
        "kappa": None if math.isnan(kappa) else kappa,
        "films": int(counts.sum()),
    }
