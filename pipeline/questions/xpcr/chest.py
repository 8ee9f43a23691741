"""Cases for the chest chain, from the findings table and `qc_rules/grading.toml`."""

from collections import defaultdict

import pyarrow.compute as pc

from pipeline.questions.item import cited
from pipeline.questions.suite import Material
from pipeline.questions.templating import fill
from pipeline.questions.xpcr.cases import ChainCase
from pipeline.questions.xpcr.chain import Chain
from pipeline.tables.schema import Row

COLUMNS = ["image_id", "task", "value", "uncertainty", "abnormal"]
LIMIT_KEYS = ("abnormal_from", "deviated_beyond")


def chest_cases(chain: Chain, material: Material) -> tuple[list[ChainCase], list[str]]:
    reader = _Reader(chain, material)
    tasks = pc.field("task").isin([*reader.quality_tasks, *reader.graded_tasks])
    clear = tasks & pc.field("abnormal").is_valid() & ~pc.field("borderline")
    films: dict[str, dict[str, Row]] = defaultdict(dict)
    for row in material.tables.rows("findings", COLUMNS, clear):
        if (
            row["image_id"] in material.films
            and (row["task"], row["image_id"]) not in material.rejected
        ):
            films[row["image_id"]][row["task"]] = row
    cases = (reader.case(material.films[name], findings) for name, findings in films.items())
    return [case for case in cases if case], []


class _Reader:
    def __init__(self, chain: Chain, material: Material) -> None:
        self._words, self._material, self._rules = (
            chain.words,
            material,
            material.rules.grading.chest,
        )
        self.quality_tasks = [task for task in chain.words["checked"] if material.releases(task)]
        self.graded_tasks = [
            t for t in self._rules.steps if t in chain.words and material.releases(t)
        ]
        self._grades = sorted(self._rules.grades.items(), key=lambda pair: pair[1])
        *others, last = [chain.words["checked"][task] for task in self.quality_tasks] or [""]
        scale = chain.words["scale"]
        bands = [fill(scale["band"], grade=g, percent=f"{100 * at:g}") for g, at in self._grades]
        self._context = {
            "checked": " and ".join(filter(None, [", ".join(others), last])),
            "scale": fill(scale["text"], bands=", ".join(bands)),
        }

    def case(self, film: Row, findings: dict[str, Row]) -> ChainCase | None:
        """`findings` holds the clear ones only. Whatever is not clearly normal is arguable."""
        faults, doubts = self._not_normal(self.quality_tasks, findings)
        abnormal, unsure = self._not_normal(self.graded_tasks, findings)
        grades = {task: grade for task in abnormal if (grade := self._grade(film, findings[task]))}
        if (doubts and not faults) or (abnormal and not grades) or unsure == self.graded_tasks:
            return None
        focus = min(
            grades, key=lambda task: self._material.rank(film["image_id"], task), default="normal"
        )
        values = self._values(focus) | {
            "quality": self._words["quality"][min(faults, default="adequate")]
        }
        arguable = defaultdict(
            set, quality={self._words["quality"][task] for task in faults + doubts}
        )
        for task in abnormal + unsure:
            for column, value in self._values(task).items():
                arguable[column].add(value)
        context = dict(self._context)
        if grades:
            values["grade"] = grades[focus]
            limit = f"{self._limit(film, focus):g}"
            context["limits"] = fill(
                self._words["scale"]["limit"], index=values["index"], limit=limit
            )
        evidence = [cited("findings", row) for row in findings.values()]
        scales = {"grade": [self._words["normal"]["grade"], *self._rules.grades]}
        return ChainCase(film, values, evidence, "measurement", dict(arguable), context, scales)

    def _not_normal(
        self, tasks: list[str], findings: dict[str, Row]
    ) -> tuple[list[str], list[str]]:
        abnormal = [task for task in tasks if task in findings and findings[task]["abnormal"]]
        return abnormal, [task for task in tasks if task not in findings]

    def _values(self, task: str) -> dict[str, str]:
        step = self._rules.steps.get(task, self._rules.normal)
        return self._words[task] | {
            "decision": step.next_step,
            "next_examination": step.next_examination or step.next_step,
        }

    def _limit(self, film: Row, task: str) -> float | None:
        limits = self._material.rules.tasks[task].threshold.values
        return next((limits[key] for key in (film["view"], *LIMIT_KEYS) if key in limits), None)

    def _grade(self, film: Row, finding: Row) -> str | None:
        """None where the value is too near the edge between two grades."""
        if not (limit := self._limit(film, finding["task"])):
            return None
        value, margin = abs(finding["value"]), finding["uncertainty"] / 2
        grades = {
            [grade for grade, start in self._grades if not start or each >= limit * (1 + start)][-1]
            for each in (value - margin, value + margin)
        }
        return grades.pop() if len(grades) == 1 else None
