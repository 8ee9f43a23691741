"""One module per diagnostic task: masks to landmarks, to measurements, to an index and a label."""

from functools import cache

from pipeline.common.discovery import discover
from pipeline.common.errors import CxrforgeError
from pipeline.tasks.own import own_tasks
from pipeline.tasks.task import Task


def all_tasks() -> dict[str, Task]:
    """CheXStruct's twelve, then the user's own."""
    if not (own := own_tasks()):
        return built_in_tasks()
    for name in sorted(own.keys() & built_in_tasks().keys()):
        raise CxrforgeError(f"{own[name].folder}: '{name}' is a task already. Rename yours.")
    return built_in_tasks() | own


@cache
def built_in_tasks() -> dict[str, Task]:
    return {task.name: task for task in discover(__name__, Task)}
