"""Reads the rule files. A user's values win over a segmenter's, and those over the defaults."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import ConfigDict, Field, StrictFloat, model_validator

from pipeline.common.errors import CxrforgeError
from pipeline.common.resources import RULES
from pipeline.common.toml_files import (
    Section,
    merged,
    read_toml,
    suggestion,
    unknown_key,
    validated,
)
from pipeline.qc.suite_rules import ChangeRules, Grading, Ontology
from pipeline.settings import SEGMENTER_KINDS, Settings
from pipeline.tasks import all_tasks, whole_image
from pipeline.tasks.own import RULES_SUFFIX, use_own_tasks
from pipeline.tasks.task import COMMON_CHECKS, Task

IMAGE = "image"
# Files that only the suites read.
SUITE_RULES: dict[str, type[Section]] = {
    "change": ChangeRules,
    "findings": Ontology,
    "grading": Grading,
}
Layer = tuple[Path | str, dict[str, Any]]


class Limit(Section):
    min: StrictFloat | None = None
    max: StrictFloat | None = None
    if_unknown: Literal["pass", "fail"] = "fail"
    enabled: bool = True
    reason: str = "Outside the limit that you set."
    source: str = ""

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        if self.min is None and self.max is None:
            raise ValueError("a rule needs min, max or both")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError(f"min ({self.min}) is above max ({self.max})")
        return self


class Threshold(Section):
    """Its numbers are named by the task's criterion."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, StrictFloat] = Field(init=False)
    reason: str
    source: str

    @property
    def values(self) -> dict[str, float]:
        return self.__pydantic_extra__


class Uncertainty(Section):
    floor: StrictFloat = Field(ge=0)
    scale: StrictFloat = Field(ge=0)
    source: str


class ImageRules(Section):
    qc: dict[str, Limit]


class TaskRules(ImageRules):
    status: Literal["validated", "unvalidated", "experimental"] = "unvalidated"
    threshold: Threshold
    uncertainty: Uncertainty


class RuleBook(Section):
    image: ImageRules
    tasks: dict[str, TaskRules]
    change: ChangeRules
    findings: Ontology
    grading: Grading
    # The segmenter places marks, so two aortic indices rest on visible edges and are worded so.
    visible_edges: bool = False


def load_rules(settings: Settings, origin: Path | None = None) -> RuleBook:
    """`origin` is the settings file, for messages. This loads the settings' own tasks too."""
    use_own_tasks(settings.tasks_dir)
    tasks = all_tasks()
    overrides = _overrides(settings, origin or "the settings")
    for name in sorted(set(settings.release.experimental_tasks) - set(tasks)):
        key = f"{origin or 'the settings'}: release.experimental_tasks"
        raise CxrforgeError(f"{key} names '{name}', which is no task. {suggestion(name, tasks)}")
    checked = {}
    for name in (IMAGE, *tasks):
        values: dict[str, Any] = {}
        for place, layer in _layers(name, settings.segmenter.kind, overrides.get(name, [])):
            values = merged(values, layer)
            _check_names(name, values, place)
            checked[name] = validated(ImageRules if name == IMAGE else TaskRules, values, place)
            if name in tasks:
                _check_thresholds(tasks[name], values["threshold"], place)
    book: dict[str, object] = {"image": checked.pop(IMAGE), "tasks": checked}
    book["visible_edges"] = settings.segmenter.kind in ("bundled", "trained")
    for name, model in SUITE_RULES.items():
        values, path = {}, RULES / f"{name}.toml"
        for place, layer in [(path, read_toml(path)), *overrides.get(name, [])]:
            values = merged(values, layer)
            book[name] = validated(model, values, place)
    return RuleBook.model_validate(book)


def _overrides(settings: Settings, origin: Path | str) -> dict[str, list[Layer]]:
    known = (IMAGE, *all_tasks(), *SUITE_RULES)
    layers: dict[str, list[Layer]] = {}
    if (folder := settings.rules_dir) is not None:
        paths = sorted(folder.glob("[!.]*.[tT][oO][mM][lL]"))
        if not paths:
            raise CxrforgeError(f"{origin}: rules_dir, {folder}, holds no .toml file. Correct it.")
        for path in paths:
            if path.stem not in known:
                raise CxrforgeError(f"{path} is named for no task. {suggestion(path.stem, known)}")
            layers[path.stem] = [(path, read_toml(path))]
    for name, values in settings.rules.items():
        if name not in known:
            raise CxrforgeError(unknown_key(origin, ["rules", name], known))
        layers.setdefault(name, []).append((f"{origin} [rules.{name}]", values))
    return layers


def _layers(name: str, segmenter: str, overrides: list[Layer]) -> list[Layer]:
    """Each file's general values, then its values for this segmenter."""
    folder = None if name == IMAGE else all_tasks()[name].folder
    path = folder / f"{name}{RULES_SUFFIX}" if folder else RULES / f"{name}.toml"
    layers: list[Layer] = []
    for place, values in [(path, read_toml(path)), *overrides]:
        layers.append((place, {key: value for key, value in values.items() if key != "segmenter"}))
        sections = values.get("segmenter", {})
        if not isinstance(sections, dict) or not all(
            isinstance(s, dict) for s in sections.values()
        ):
            raise CxrforgeError(f"{place}: 'segmenter' holds sections such as [segmenter.bundled].")
        for kind, section in sections.items():
            if kind not in SEGMENTER_KINDS:
                raise CxrforgeError(unknown_key(place, ["segmenter", kind], SEGMENTER_KINDS))
            _check_names(name, section, f"{place} [segmenter.{kind}]")
        if segmenter == "trained":
            # They give the same indices as the bundled networks, but have not been validated.
            inherited = dict(sections.get("bundled", {}))
            if inherited.get("status") == "validated":
                del inherited["status"]
            layers.append((f"{place} [segmenter.bundled]", inherited))
        layers.append((f"{place} [segmenter.{segmenter}]", sections.get(segmenter, {})))
    return layers


def _check_names(name: str, values: dict[str, Any], place: Path | str) -> None:
    task = all_tasks().get(name)
    allowed = {"qc": (*task.checks, task.index, *COMMON_CHECKS) if task else whole_image.CHECKS}
    if task:
        allowed["threshold"] = (*task.criterion.keys, "reason", "source")
    for section, known in allowed.items():
        entries = values.get(section)
        if not isinstance(entries, dict):
            continue
        for key in sorted(entries.keys() - set(known)):
            raise CxrforgeError(unknown_key(place, [section, key], known))


def _check_thresholds(task: Task, thresholds: dict[str, Any], place: Path | str) -> None:
    for key in task.criterion.keys:
        if key not in thresholds:
            raise CxrforgeError(f"{place}: 'threshold.{key}' is missing. Add it.")
        if not 0 <= thresholds[key] <= task.highest_threshold:
            raise CxrforgeError(
                f"{place}: 'threshold.{key}' is {thresholds[key]}. Give a value from 0 to "
                f"{task.highest_threshold}, in the unit of the index and not in percent."
            )
    for lower, upper in (("normal_from", "normal_to"), ("normal_to", "abnormal_from")):
        if thresholds.keys() >= {lower, upper} and thresholds[lower] >= thresholds[upper]:
            raise CxrforgeError(
                f"{place}: 'threshold.{lower}' must be below '{upper}'. Correct one."
            )
