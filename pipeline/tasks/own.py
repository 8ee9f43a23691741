"""A user's own tasks: the modules in the folder that the setting `tasks_dir` names."""

import re
import runpy
import traceback
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from pipeline.common.errors import CxrforgeError
from pipeline.common.fingerprint import digest, source_behaviour
from pipeline.tasks.task import Task

RULES_SUFFIX, TEMPLATE_SUFFIX = ".rules.toml", ".template.toml"
_folder: Path | None = None
_tasks: dict[str, Task] = {}


def use_own_tasks(folder: Path | str | None) -> None:
    """Sets this process's own tasks. Each process that measures or asks must call it."""
    global _folder, _tasks
    if folder is None:
        _folder, _tasks = None, {}
        return
    paths = _modules(Path(folder))
    _tasks = _load(tuple((path, path.read_bytes()) for path in paths))
    _folder = Path(folder)


def own_tasks() -> dict[str, Task]:
    return _tasks


def own_tasks_digest(pattern: str) -> str:
    """Of what the folder's files that match do. It is the same for every build with no folder."""
    paths = sorted(_folder.glob(f"[!.]{pattern}")) if _folder else []
    return digest([source_behaviour(path) for path in paths])


def _modules(folder: Path) -> list[Path]:
    if paths := sorted(folder.glob("[!._]*.py")):
        return paths
    raise CxrforgeError(
        f"tasks_dir, {folder}, holds no .py file. Name the folder of your task's module."
    )


@lru_cache(maxsize=4)
def _load(modules: tuple[tuple[Path, bytes], ...]) -> dict[str, Task]:
    """A module's content is part of the key, so an edit is seen without a restart."""
    return {path.stem: _task_in(path) for path, _ in modules}


def _task_in(path: Path) -> Task:
    try:
        values = runpy.run_path(str(path), run_name=f"own_task_{path.stem}").values()
    except Exception:
        raise CxrforgeError(f"{path} does not load. Mend it:\n{traceback.format_exc(-1)}") from None
    tasks = [value for value in values if isinstance(value, Task) and value.name == path.stem]
    if not tasks or not re.fullmatch(r"[a-z][a-z0-9_]*", path.stem):
        raise CxrforgeError(
            f"{path} defines no Task named '{path.stem}'. Give the task and its module one name, "
            "of small letters, digits and underscores."
        )
    for suffix in (RULES_SUFFIX, TEMPLATE_SUFFIX):
        if not (needed := path.with_name(path.stem + suffix)).is_file():
            raise CxrforgeError(f"{needed} is missing. docs/own_task.md shows what it holds.")
    return replace(tasks[0], folder=path.parent)
