"""What a task of your own is written with. docs/own_task.md has an example."""

from pipeline.tasks.anatomy import Anatomy, Unmeasurable
from pipeline.tasks.criteria import Cutoff, NormalRange
from pipeline.tasks.task import Reading, Task

__all__ = ["Anatomy", "Cutoff", "NormalRange", "Reading", "Task", "Unmeasurable"]
