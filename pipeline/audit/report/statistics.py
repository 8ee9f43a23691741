"""The page's figures: the funnel, each task's QC, and what became of each film."""

from collections import Counter, defaultdict
from itertools import groupby
from typing import Any

import duckdb

from pipeline.audit import reasons, words
from pipeline.audit.built import Built
from pipeline.audit.report.counting import Counting
from pipeline.audit.report.examples import OFFERED, OFFERED_PER_SET, Examples
from pipeline.audit.report.groups import label_agreement, rates_by_group
from pipeline.audit.report.plots import task_plots
from pipeline.tables.schema import Row

UNFIT = "(from unfit)"
UNFIT_FATE, FAILED_FATE = "failed QC of the whole film", "failed this task's QC"
UNCLEAR_FATE, CASE_FATE = "borderline", "became a case"
# Reasons may name a film, so only the commonest get a row, and with it a picture.
MOST_REASONS, MOST_FATES = 3, 20


class Statistics:
    def __init__(
        self, built: Built, database: duckdb.DuckDBPyConnection, examples: Examples
    ) -> None:
        self._built, self._counting = built, Counting(database, examples)

    def everything(self) -> Row:
        self._counting.rows(
            """create temporary table unfit as
               select distinct image_id from qc where task is null and not passed"""
        )
        rules, by_source = self._rules(), bool(self._built.record["source"].get("collections"))
        return {
            "funnel": self._funnel(),
            "image_rules": rules[None],
            "tasks": [self._task(name, rules[name]) for name in self._built.rules["tasks"]],
            "groups": rates_by_group(self._counting, by_source),
            "agreement": label_agreement(self._counting, self._built.rules),
            "comparisons": self._comparisons(),
        }

    def _funnel(self) -> Row:
        ((read, passed),) = self._counting.rows(
            f"select count(*), count(*) filter (image_id not in {UNFIT}) from images"
        )
        errors = self._counting.rows(
            "select code, count(*), min(message) from errors group by 1 order by 2 desc, 1"
        )
        return {"read": read, "passed": passed, "errors": errors}

    def _rules(self) -> dict[str | None, list[Row]]:
        """As in the build's summary, a task's rules leave out films that failed as a whole."""
        counted = f"(from qc where task is null or image_id not in {UNFIT})"
        given: dict[tuple[str | None, str], Counter[str]] = defaultdict(Counter)
        for task, rule, reason, count in self._counting.rows(
            f"""select task, rule, reason, count(*) from {counted}
                where not passed group by all order by 3"""
        ):
            given[task, rule][reason or ""] = count
        rules: dict[str | None, list[Row]] = defaultdict(list)
        for task, rule, low, high, tried, failed, failing, passing in self._counting.rows(
            f"""select task, rule, min(minimum), min(maximum),
                   count(*), count(*) filter (not passed),
                   {OFFERED} filter (not passed), {OFFERED} filter (passed)
                from {counted} group by 1, 2 order by 6 desc, 2, 1"""
        ):
            name = f"{words.title(task) if task else 'Whole film'}, {words.plain(rule)}"
            own = self._built.rules["tasks"].get(task, self._built.rules["image"])["qc"].get(rule)
            rules[task].append(
                {
                    "name": rule,
                    "setting": own and f"rules.{task or 'image'}.qc.{rule}",
                    "limits": reasons.limits({"minimum": low, "maximum": high}) if own else "",
                    "reasons": given[task, rule].most_common(MOST_REASONS)
                    or [(own["reason"] if own else "", 0)],
                    "failed": self._counting.cell(f"{name}: failed", task, failed, failing),
                    "passed": self._counting.cell(f"{name}: passed", task, tried - failed, passing),
                }
            )
        return rules

    def _task(self, task: str, rules: list[Row]) -> Row:
        ((passed, normal, abnormal, borderline),) = self._counting.rows(
            """select count(*), count(*) filter (not borderline and not abnormal),
                   count(*) filter (not borderline and abnormal), count(*) filter (borderline)
               from findings where task = ? and qc_passed""",
            task,
        )
        own = self._built.rules["tasks"][task]
        return {
            "name": task,
            "index": words.task_words(self._built.described, task)["index"],
            "status": own["status"],
            "thresholds": words.threshold_text(self._built.described, task),
            "source": own["threshold"]["source"],
            "passed": passed,
            "labels": {"normal": normal, "abnormal": abnormal, "borderline": borderline},
            "fates": self._fates(task),
            "plots": task_plots(self._counting, self._built.described, task),
            "rules": rules,
        }

    def _fates(self, task: str) -> list[Row]:
        """Each film has one. A verified film may become a case although it failed QC."""
        sampling = (
            "sampling"
            if self._built.has("sampling")
            else "(select '' image_id, '' task, '' discard)"
        )
        rows = self._counting.rows(
            f"""select case when own.image_id is not null and own.discard is null then $5
                    when f.image_id in {UNFIT} then $2
                    when not qc_passed then $3
                    when borderline or label is null then $4
                    else coalesce(own.discard, whole.discard, 'the task is not released')
                    end as fate,
                   count(*), min_by(f.image_id, hash(f.image_id), {OFFERED_PER_SET})
                from findings f
                left join {sampling} own on (own.image_id, own.task) = (f.image_id, f.task)
                left join (from {sampling} where task is null) whole on whole.image_id = f.image_id
                where f.task = $1 group by 1
                order by fate = $5, fate != $2, fate != $3, fate != $4, 2 desc, 1""",
            task,
            UNFIT_FATE,
            FAILED_FATE,
            UNCLEAR_FATE,
            CASE_FATE,
        )
        return self._fate_rows(task, rows, shows_task=True)

    def _fate_rows(self, task: str, rows: list[tuple[Any, ...]], shows_task: bool) -> list[Row]:
        """`rows` are each fate, its count and its examples, with the cases last."""
        if rare := rows[MOST_FATES:-1]:
            rows[MOST_FATES:-1] = [("other reasons", sum(row[1] for row in rare), rare[0][2])]
        fates = []
        for fate, count, offered in rows:
            is_unreleased = fate == CASE_FATE and not self._built.record["release"]
            name = "was drawn as a case, but not released" if is_unreleased else fate
            title, drawn = f"{words.title(task)}: {name}", task if shows_task else None
            fates.append({"name": name} | self._counting.cell(title, drawn, count, offered))
        return fates

    def _comparisons(self) -> list[Row]:
        if not self._built.has("comparisons"):
            return []
        rows = self._counting.rows(
            f"""select case when basis = 'measurement' then finding else basis end,
                   coalesce(discard, $1) as fate, count(*),
                   min_by(c, (hash(image_id), hash(c)), {OFFERED_PER_SET})
                from comparisons c group by 1, 2
                order by 1, fate = $1, 3 desc, 2""",
            CASE_FATE,
        )
        return [
            {"task": task} | fate
            for task, own in groupby(rows, key=lambda row: row[0])
            for fate in self._fate_rows(task, [row[1:] for row in own], shows_task=False)
        ]
