"""One module per diagnostic task: masks to landmarks, to measurements, to an index and a label."""

from functools import cache

from pipeline.common.discovery import discover
from pipeline.tasks.task import Task


@cache
def all_tasks() -> dict[str, Task]:
    return {task.name: task for task in discover(__name__, Task)}
