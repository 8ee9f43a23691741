"""Where a task's template lies, and its text. Both the questions and their key check read it."""

from pathlib import Path
from typing import Any

from pipeline.common.resources import PACKAGE
from pipeline.common.toml_files import merged, read_toml
from pipeline.tasks.own import TEMPLATE_SUFFIX
from pipeline.tasks.task import Task

TEMPLATES = PACKAGE / "questions" / "cxreasonbench" / "templates"
COMMON_TEMPLATE = TEMPLATES / "common.toml"


def template_file(task: Task) -> Path:
    if task.folder:
        return task.folder / f"{task.name}{TEMPLATE_SUFFIX}"
    return TEMPLATES / f"{task.name}.toml"


def read_template(path: Path, visible_edges: bool) -> dict[str, Any]:
    """With `visible_edges`, the section of that name replaces the texts in it."""
    values = read_toml(path)
    changes = values.pop("visible_edges", {})
    return merged(values, changes) if visible_edges else values
