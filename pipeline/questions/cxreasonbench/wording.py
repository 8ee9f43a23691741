"""The template files: `common.toml`, and one for each task."""

from functools import cache
from pathlib import Path

import jinja2
from pydantic import Field

from pipeline.tasks import all_tasks
from pipeline.toml_files import Section, read_toml, validated

FOLDER = Path(__file__).with_name("templates")
_JINJA = jinja2.Environment(undefined=jinja2.StrictUndefined)


class OverlaySpec(Section):
    """Landmarks are named `task.landmark`."""

    masks: tuple[str, ...] = ()
    lines: tuple[tuple[str, str], ...] = ()
    # A level line between the two landmarks' columns.
    widths: tuple[tuple[str, str], ...] = ()


class TaskWording(Section):
    subject: str
    # Each choice of diagnosis, with the label that makes it right.
    choices: dict[str, int]
    init: tuple[str, ...]
    criterion: str
    # A wrong method in the right words, so that stage 1 cannot be passed by matching them.
    near_miss: str
    refinement: str | None = None
    needs: tuple[str, ...]
    # Overlays that a radiologist could defend choosing, and so are never offered as wrong.
    arguable: tuple[str, ...] = ()
    measurement: tuple[str, ...]
    range_step: float | None = None
    # Option text by `findings.detail`, the normal one first. `other_detail` words the rest.
    details: dict[str, str] = Field(default_factory=dict)
    other_detail: str | None = None
    detail_must_match_view: bool = False
    decision: tuple[str, ...]
    overlays: dict[str, OverlaySpec] = Field(default_factory=dict)


class CommonWording(Section):
    dont_know: str
    none_of_the_above: str
    view: str
    criterion: tuple[str, ...]
    refinement: tuple[str, ...]
    agree: str
    disagree: str
    anatomy: tuple[str, ...]
    image_options: tuple[str, ...]
    give_value: str
    lowest_range: str
    middle_range: str
    highest_range: str
    overlays: dict[str, OverlaySpec]


@cache
def common_wording() -> CommonWording:
    return validated(CommonWording, read_toml(FOLDER / "common.toml"), FOLDER / "common.toml")


@cache
def task_wordings() -> dict[str, TaskWording]:
    paths = {name: FOLDER / f"{name}.toml" for name in all_tasks()}
    return {name: validated(TaskWording, read_toml(path), path) for name, path in paths.items()}


def fill(template: str, **values: object) -> str:
    return " ".join(_compiled(template).render(values).split())


@cache
def _compiled(template: str) -> jinja2.Template:
    return _JINJA.from_string(template)
