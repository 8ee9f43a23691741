"""What the audit needs to know of a task to word it and draw it.

A build records this for a user's own tasks, so that looking into it never runs their code.
"""

from pipeline.questions.cxreasonbench.wording import task_wordings
from pipeline.tables.schema import Row
from pipeline.tasks import all_tasks
from pipeline.tasks.own import own_tasks

# The key under which a build's record, and `Built.described`, hold the sketches.
OWN_TASKS = "own_tasks"
UNKNOWN: Row = {"index": "index", "decimals": None, "checks": [], "marked": []}


def own_sketches() -> dict[str, Row]:
    return {
        name: sketch({}, name) | {"guide": task_wordings()[name].guide.model_dump(mode="json")}
        for name in own_tasks()
    }


def sketch(rules: Row, name: str) -> Row:
    """As recorded, or else from the task's code. Only a recorded one has a `guide`."""
    if recorded := rules.get(OWN_TASKS, {}).get(name):
        return dict(recorded)
    if not (task := all_tasks().get(name)):
        return UNKNOWN
    return {
        "index": task.index,
        "decimals": getattr(task.criterion, "decimals", None),
        "checks": list(task.checks),
        "marked": list(task.marked),
    }
