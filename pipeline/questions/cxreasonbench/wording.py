"""The template files: `common.toml`, and one for each task."""

from functools import cache
from pathlib import Path

from pydantic import Field

from pipeline.common.toml_files import Section, merged, read_toml, validated
from pipeline.tasks import all_tasks

FOLDER = Path(__file__).with_name("templates")
Phrasings = tuple[str, ...]


class Shapes(Section):
    """Landmarks are named `task.landmark`."""

    masks: tuple[str, ...] = ()
    lines: tuple[tuple[str, str], ...] = ()
    # A level line between the two landmarks' columns.
    widths: tuple[tuple[str, str], ...] = ()


class OverlaySpec(Shapes):
    # What Path 2 calls it.
    name: str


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
    range_step: float | None = None
    # Option text by `findings.detail`. `other_detail` words the rest.
    details: dict[str, str] = Field(default_factory=dict)
    other_detail: str | None = None
    # The finding must then agree with the recorded view, and cannot be balanced within it.
    label_is_view: bool = False
    decision: Phrasings
    give_value: str | None = None
    guide: GuideSpec
    overlays: dict[str, OverlaySpec] = Field(default_factory=dict)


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
    return validated(CommonWording, read_toml(FOLDER / "common.toml"), FOLDER / "common.toml")


def task_wordings(visible_edges: bool = False) -> dict[str, TaskWording]:
    """With `visible_edges`, a template's section of that name replaces the texts in it."""
    return _wordings(visible_edges)


@cache
def _wordings(visible_edges: bool) -> dict[str, TaskWording]:
    wordings = {}
    for name in all_tasks():
        values = read_toml(path := FOLDER / f"{name}.toml")
        changes = values.pop("visible_edges", {})
        chosen = merged(values, changes) if visible_edges else values
        wordings[name] = validated(TaskWording, chosen, path)
    return wordings
