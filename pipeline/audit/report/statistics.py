"""The page's figures. DuckDB counts them, so their cost in memory does not grow with the build."""

import itertools
from typing import Any

import duckdb

from pipeline.audit.built import Built
from pipeline.audit.reasons import limits, thresholds
from pipeline.audit.report.examples import OFFERED, Examples
from pipeline.qc.suite_rules import Ontology
from pipeline.tables.schema import Row
from pipeline.tasks import all_tasks

BINS = 14
VIEW = "coalesce(view, 'unknown')"
GROUPINGS = {
    "View": VIEW,
    "Sex": "coalesce(sex, 'unknown')",
    "Age": """case when age_years is null then 'unknown' when age_years < 18 then '0-17'
        when age_years < 40 then '18-39' when age_years < 60 then '40-59'
        when age_years < 80 then '60-79' else '80+' end""",
}
FRONTAL = (
    "(select * from findings join images using (image_id) where view is distinct from 'LATERAL')"
)
# A group's pass rate is marked when it is this far from the task's, on at least so many films.
NOTABLE_GAP, NOTABLE_FILMS = 0.1, 30
SIGNED = {"deviated_beyond"}


class Statistics:
    def __init__(
        self, built: Built, database: duckdb.DuckDBPyConnection, examples: Examples
    ) -> None:
        self._built, self._database, self._examples = built, database, examples

    def everything(self) -> Row:
        rules = self._rules()
        several = self._built.record["source"].get("collections")
        groupings = ({"Source": "source"} if several else {}) | GROUPINGS
        return {
            "funnel": self._funnel(),
            "image_rules": rules.get(None, []),
            "tasks": [self._task(name, rules.get(name, [])) for name in self._built.rules["tasks"]],
            "groupings": {name: self._groups(name, column) for name, column in groupings.items()},
            "agreement": self._agreement(),
            "comparisons": self._comparisons(),
        }

    def _rows(self, sql: str, *parameters: object) -> list[tuple[Any, ...]]:
        return self._database.execute(sql, list(parameters)).fetchall()

    def _cell(self, title: str, task: str | None, count: int, offered: list[str] | None) -> Row:
        return {"count": count, "set": self._examples.add(title, task, offered)}

    def _funnel(self) -> Row:
        ((read, passed),) = self._rows(
            """select count(*), count(*) filter (image_id not in (
                   select image_id from qc where task is null and not passed)) from images"""
        )
        errors = self._rows(
            "select code, count(*), min(message) from errors group by 1 order by 2 desc, 1"
        )
        return {"read": read, "passed": passed, "errors": errors}

    def _rules(self) -> dict[str | None, list[Row]]:
        rules: dict[str | None, list[Row]] = {}
        for task, rule, low, high, tried, failed, reason, failing, passing in self._rows(
            f"""select task, rule, min(minimum), min(maximum),
                   count(*), count(*) filter (not passed), min(reason),
                   {OFFERED} filter (not passed), {OFFERED} filter (passed)
                from qc group by 1, 2 order by 6 desc, 2"""
        ):
            rules.setdefault(task, []).append(
                {
                    "name": rule,
                    "limits": limits({"minimum": low, "maximum": high}),
                    "reason": reason or "",
                    "failed": self._cell(f"Failed {rule}: {reason}", task, failed, failing),
                    "passed": self._cell(f"Passed {rule}", task, tried - failed, passing),
                }
            )
        return rules

    def _task(self, task: str, rules: list[Row]) -> Row:
        sampling = (
            "sampling"
            if self._built.has("sampling")
            else "(select '' image_id, '' task, '' discard)"
        )
        fates = self._rows(
            f"""select case when not qc_passed then 'failed QC'
                    when borderline or label is null then 'borderline'
                    when own.image_id is not null then coalesce(own.discard, 'became a case')
                    else coalesce(whole.discard, 'the task is not released') end as fate,
                   count(*), min_by(f.image_id, hash(f.image_id), 60)
                from findings f
                left join {sampling} own on (own.image_id, own.task) = (f.image_id, f.task)
                left join (from {sampling} where task is null) whole on whole.image_id = f.image_id
                where f.task = ? group by 1
                order by fate = 'became a case', fate != 'failed QC', fate != 'borderline',
                    2 desc, 1""",
            task,
        )
        own = self._built.rules["tasks"][task]
        return {
            "name": task,
            "index": all_tasks()[task].index,
            "status": own["status"],
            "thresholds": thresholds(self._built.rules, task),
            "source": own["threshold"]["source"],
            "fates": [
                {"name": fate} | self._cell(f"{task}: {fate}", task, n, ids)
                for fate, n, ids in fates
            ],
            "plots": self._plots(task, own["threshold"]),
            "rules": rules,
        }

    def _plots(self, task: str, threshold: Row) -> list[Row]:
        passed = f"(from {FRONTAL} where task = $1 and qc_passed)"
        ((low, high),) = self._rows(
            f"select quantile_disc(value, 0.005), quantile_disc(value, 0.995) from {passed}", task
        )
        if low is None:
            return []
        cuts = {
            k: v
            for k, v in threshold.items()
            if not isinstance(v, str) and k not in ("clear_cut", "side", "bottom")
        }
        cuts |= {f"-{key}": -cuts[key] for key in SIGNED & cuts.keys()}
        low, high = min(low, *cuts.values()), max(high, *cuts.values())
        is_count = getattr(all_tasks()[task].criterion, "decimals", None) == 0 and high - low < BINS
        width = 1 if is_count else (high - low or 1) / (BINS - 1)
        start, bins = low - width / 2, round(high - low) + 1 if is_count else BINS
        rows = self._rows(
            f"""select {VIEW}, least(greatest(floor((value - $2) / $3), 0), $4 - 1)::int,
                    count(*), {OFFERED}
                from {passed} group by 1, 2 order by 1 desc, 2""",
            task,
            start,
            width,
            bins,
        )
        plots = []
        for view, group in itertools.groupby(rows, key=lambda row: row[0]):
            bars = [
                {
                    "at": at / bins,
                    "label": f"{start + at * width:.3g} to {start + (at + 1) * width:.3g}",
                }
                | self._cell(f"{task}, {view}: near {low + at * width:.3g}", task, count, offered)
                for _, at, count, offered in group
            ]
            own = [cuts[view]] if view in cuts else cuts.values()
            marks = [
                {"at": (cut - is_count / 2 - start) / (bins * width), "label": f"{cut:g}"}
                for cut in own
            ]
            ticks = [
                {"at": (at + 0.5) / bins, "label": f"{low + at * width:.3g}"}
                for at in (0, bins // 2, bins - 1)
            ]
            plots.append(
                {"view": view, "bars": bars, "width": 1 / bins, "marks": marks, "ticks": ticks}
            )
        return plots

    def _groups(self, title: str, column: str) -> Row:
        cells: dict[str, Row] = {}
        for task, group, films, passed, labelled, abnormal, failing in self._rows(
            f"""select task, {column}, count(*), count(*) filter (qc_passed), count(abnormal),
                   count(*) filter (abnormal), {OFFERED} filter (not qc_passed)
                from {FRONTAL} where status != 'unavailable' group by 1, 2 order by 1, 2"""
        ):
            cell = self._cell(f"{task}, {title.lower()} {group}: failed QC", task, films, failing)
            cells.setdefault(task, {})[group] = cell | {
                "passed": passed,
                "abnormal": abnormal / labelled if labelled else None,
            }
        for groups in cells.values():
            for group in groups.values():
                others = [each for each in groups.values() if each is not group]
                rest = sum(each["count"] for each in others)
                gap = group["passed"] / group["count"] - sum(each["passed"] for each in others) / (
                    rest or 1
                )
                group["notable"] = (
                    abs(gap) > NOTABLE_GAP and min(group["count"], rest) >= NOTABLE_FILMS
                )
        return {
            "names": sorted({group for groups in cells.values() for group in groups}),
            "cells": cells,
        }

    def _agreement(self) -> list[Row]:
        ontology = Ontology.model_validate(self._built.rules["findings"])
        spellings = [
            name for (name,) in self._rows("select distinct finding from labels order by 1")
        ]
        said = """(select image_id, view = 'AP' as said from images
                   where view in ('PA', 'AP') and $2 is not null)"""
        rows = [self._two_by_two("projection", "the view is AP", said, [""])]
        said = """(select image_id, count(*) filter (finding in $2 and status = 'present') > 0 said
                   from labels group by 1
                   having count(*) filter (finding in $2 and status = 'uncertain') = 0)"""
        for term, entry in ontology.terms.items():
            if own := [name for name in spellings if ontology.term(name) == term]:
                rows += [self._two_by_two(task, term, said, own) for task in entry.measured_by]
        return [row for row in rows if row["films"]]

    def _two_by_two(self, task: str, label: str, said: str, names: list[str]) -> Row:
        found = {
            (ours, theirs): self._cell(
                f"{task}: {'abnormal' if ours else 'normal'} here, "
                f"and the source {'says' if theirs else 'does not say'}: {label}",
                task,
                count,
                offered,
            )
            for ours, theirs, count, offered in self._rows(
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
        both, ours_only, theirs_only, neither = (cell["count"] for cell in cells)
        spread = (both + ours_only) * (ours_only + neither) + (both + theirs_only) * (
            theirs_only + neither
        )
        kappa = 2 * (both * neither - ours_only * theirs_only) / spread if spread else None
        return {
            "task": task,
            "label": label,
            "cells": cells,
            "kappa": kappa,
            "films": sum(c["count"] for c in cells),
        }

    def _comparisons(self) -> list[Row]:
        if not self._built.has("comparisons"):
            return []
        return [
            {"basis": basis, "name": fate}
            | self._cell(f"mmxu, {basis}: {fate}", None, count, offered)
            for basis, fate, count, offered in self._rows(
                f"""select basis, coalesce(discard, 'became a case'), count(*), {OFFERED}
                    from comparisons group by 1, 2 order by 1, 3 desc, 2"""
            )
        ]
