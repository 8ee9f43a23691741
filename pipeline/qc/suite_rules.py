"""The shapes of `change.toml`, `findings.toml` and `grading.toml`."""

import re
from functools import cached_property
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, StrictFloat, model_validator

from pipeline.common.toml_files import Section, suggestion
from pipeline.tasks import all_tasks


def _known_task(name: str) -> str:
    if name not in all_tasks():
        raise ValueError(f"'{name}' is no task. {suggestion(name, all_tasks()).rstrip('.?')}")
    return name


TaskName = Annotated[str, AfterValidator(_known_task)]
Positive = Annotated[StrictFloat, Field(gt=0)]


class Tolerance(Section):
    """On the difference between two films' values of one measurement."""

    task: TaskName
    measurement: str
    max_difference: Positive
    if_unknown: Literal["pass", "fail"] = "fail"
    # Names of measures. By default it holds for all.
    only_for: tuple[str, ...] = ()
    reason: str
    source: str


class Seen(Section):
    """QC rules of one task that neither film may fail."""

    task: TaskName
    rules: tuple[str, ...] = Field(min_length=1)
    reason: str
    source: str


class Interval(Section):
    max_days: int = Field(default=365, ge=0)
    source: str = ""


class LabelledChange(Section):
    # Terms of `findings.toml`.
    lasting: tuple[str, ...] = ()
    source: str = ""


class Measure(Section):
    task: TaskName
    # The task's index and uncertainty, unless both of these are given.
    measurement: str | None = None
    uncertainty: Positive | None = None
    margin: Annotated[StrictFloat, Field(gt=0, le=5)]
    region: str
    rises: str
    falls: str
    # The word that the MMXU export gives a rise.
    rise_exports_as: Literal["worsen", "improved"]
    ignores: tuple[str, ...] = ()
    same_pixel_shape: bool = False
    enabled: bool = True
    source: str

    @model_validator(mode="after")
    def _both_or_neither(self) -> Self:
        if (self.measurement is None) != (self.uncertainty is None):
            raise ValueError("measurement and uncertainty go together")
        return self


class ChangeRules(Section):
    comparable: dict[str, Tolerance]
    measures: dict[str, Measure]
    seen: dict[str, Seen] = Field(default_factory=dict)
    interval: Interval = Interval()
    labels: LabelledChange = LabelledChange()


class Term(Section):
    spellings: tuple[str, ...] = ()
    parents: tuple[str, ...] = ()
    resembles: tuple[str, ...] = ()
    asked: bool = True
    measured_by: tuple[TaskName, ...] = ()


class Ontology(Section):
    source: str
    normal: tuple[str, ...]
    not_findings: tuple[str, ...]
    terms: dict[str, Term]

    @model_validator(mode="after")
    def _names_only_its_terms(self) -> Self:
        for name, term in self.terms.items():
            for other in sorted({*term.parents, *term.resembles} - self.terms.keys()):
                raise ValueError(f"'{name}' names '{other}', which is not one of the terms")
        return self

    def term(self, label: str) -> str:
        """Our name for a source's label, or the label in lower case if we have none."""
        plain = re.sub(r"[\s_]+", " ", label).strip().lower()
        return self._by_spelling.get(plain, plain)

    @cached_property
    def _by_spelling(self) -> dict[str, str]:
        return {spelling: name for name, term in self.terms.items() for spelling in term.spellings}


def _starts_at_zero(grades: dict[str, float]) -> dict[str, float]:
    if min(grades.values(), default=1) > 0 or len(set(grades.values())) < len(grades):
        raise ValueError("one grade must start at 0, and no two at the same point")
    return grades


# Each grade's name, with the point at which it starts.
Grades = Annotated[dict[str, Annotated[StrictFloat, Field(ge=0)]], AfterValidator(_starts_at_zero)]
Zone = Literal["upper", "middle", "lower"]


class Step(Section):
    next_step: str
    next_examination: str | None = None
    # In place of the chest's own `grades`.
    grades: Grades | None = None
    source: str


class Lesion(Section):
    """A diagnosis that rests on a person's box."""

    # Terms of `findings.toml`.
    terms: tuple[str, ...] = Field(min_length=1)
    zones: tuple[Zone, ...] = Field(min_length=1)
    # The box's longer side, as a share of the chest's width.
    grades: Grades
    next_step: str
    # It is so common on AP films that a report's silence does not rule it out there.
    unreported_at_bedside: bool = False
    source: str


class ChestGrading(Section):
    # How far an index lies beyond its threshold, as a share of the threshold.
    grades: Grades
    source: str
    normal: Step
    steps: dict[TaskName, Step]
    lesions: dict[str, Lesion] = Field(default_factory=dict)


class Lookup(Section):
    """From one column's values, in lower case, to another's."""

    source: str
    values: dict[str, tuple[str, ...]]


class Grading(Section):
    chest: ChestGrading
    lookups: dict[str, Lookup]
