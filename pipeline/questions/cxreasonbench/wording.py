"""The template files: `common.toml`, and one for each task."""

from functools import cache, lru_cache
from pathlib import Path
from typing import Annotated

from pydantic import Field

from pipeline.common.errors import CxrforgeError
from pipeline.common.toml_files import Section, read_toml, validated
from pipeline.questions.cxreasonbench.rounds import SHOWN
from pipeline.tasks import built_in_tasks
from pipeline.tasks.own import own_tasks
from pipeline.tasks.templates import COMMON_TEMPLATE, read_template, template_file

Phrasings = Annotated[tuple[str, ...], Field(min_length=1)]


class Shapes(Section):
    """Landmarks are named `task.landmark`."""

    masks: tuple[str, ...] = ()
    lines: tuple[tuple[str, str], ...] = ()
    # A level line between the two landmarks' columns.
    widths: tuple[tuple[str, str], ...] = ()


class OverlaySpec(Shapes):
    # What Path 2 calls it.
    name: str
    # For a user's own task: the other tasks that may offer it as a wrong option.
    wrong_for: tuple[str, ...] = ()


class GuideSpec(Section):
    """Path 2's landmark image. Captions are filled from the task's measurements."""

    legend: str
    red: Shapes = Shapes()
    blue: Shapes = Shapes()
    points: tuple[str, ...] = ()
    captions: tuple[str, ...] = ()


class Method(Section):
    right: str
    # A wrong method in the right words, so that stage 1 cannot be passed by matching them.
    near_miss: str


class TaskWording(Section):
    subject: str
    # Each choice of diagnosis, with the label that makes it right.
    choices: dict[str, int]
    init: Phrasings
    # In a line for stage 1; in full for stage 1.5, the guidance and the re-evaluation.
    criterion: Method
    method: Method
    # Readers have no one standard for it, so Path 1 has stage 1.5.
    expert_defined: bool = False
    needs: tuple[str, ...]
    # Overlays that a radiologist could defend choosing, and so are never offered as wrong.
    arguable: tuple[str, ...] = ()
    measurement: Phrasings
    # From the threshold to the next edge. By default, a quarter of the threshold.
    range_step: float | None = Field(None, gt=0)
    # Where each side has its own ranges: its name in the options, and its measurement.
    sides: dict[str, str] = Field(default_factory=dict)
    # Option text by `findings.detail`. `other_detail` words the rest.
    details: dict[str, str] = Field(default_factory=dict)
    other_detail: str | None = None
    # The finding must then agree with the recorded view, and cannot be balanced within it.
    label_is_view: bool = False
    decision: Phrasings
    give_value: str | None = None
    guide: GuideSpec
    overlays: dict[str, OverlaySpec] = Field(default_factory=dict)

    @property
    def has_patterns(self) -> bool:
        return bool(self.details or self.other_detail)


class CommonWording(Section):
    dont_know: str
    none_of_the_above: str
    need_new_options: str
    view: str
    new_case: Phrasings
    criterion: Phrasings
    method: Phrasings
    more_criteria: Phrasings
    consent: Phrasings
    agree: str
    disagree: str
    anatomy: Phrasings
    more_anatomy: Phrasings
    guided_anatomy: Phrasings
    next_part: Phrasings
    guided_measurement: Phrasings
    image_options: tuple[str, ...]
    give_value: str
    lowest_range: str
    middle_range: str
    highest_range: str
    overlays: dict[str, OverlaySpec]


@cache
def common_wording() -> CommonWording:
    return validated(CommonWording, read_toml(COMMON_TEMPLATE), COMMON_TEMPLATE)


def task_wordings(visible_edges: bool = False) -> dict[str, TaskWording]:
    """With `visible_edges`, a template's section of that name replaces the texts in it."""
    built_in = _built_in(visible_edges)
    paths = {name: template_file(task) for name, task in own_tasks().items()}
    own = {name: _own(path, path.stat().st_mtime_ns, visible_edges) for name, path in paths.items()}
    return built_in | own if own else built_in


@cache
def _built_in(visible_edges: bool) -> dict[str, TaskWording]:
    paths = {name: template_file(task) for name, task in built_in_tasks().items()}
    return {
        name: validated(TaskWording, read_template(path, visible_edges), path)
        for name, path in paths.items()
    }


@lru_cache(64)
def _own(path: Path, _modified: int, visible_edges: bool) -> TaskWording:
    """The file's time is part of the key, so that an edit is seen without a restart."""
    words = validated(TaskWording, read_template(path, visible_edges), path)
    if sorted(words.choices.values()) != [0, 1]:
        raise CxrforgeError(f"{path}: 'choices' needs one answer for label 0, and one for label 1.")
    if not 1 <= len(words.needs) < SHOWN:
        raise CxrforgeError(f"{path}: 'needs' must name from 1 to {SHOWN - 1} overlays.")
    return words
