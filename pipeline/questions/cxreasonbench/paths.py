"""The three paths through a case, as rows of `items`."""

import random
from collections.abc import Callable

from pipeline.common.fingerprint import digest
from pipeline.questions.cxreasonbench.stages import Stages
from pipeline.questions.item import Turn, item_row
from pipeline.settings import ReleaseSettings
from pipeline.tables.schema import Row

SUITE_NAME = "cxreasonbench"
PATHS: dict[str, dict[str, Callable[[Stages, random.Random], list[Turn]]]] = {
    "path1": {
        "init": Stages.diagnosis,
        "1": Stages.criterion,
        "1.5": Stages.consent,
        "2": Stages.anatomy,
        "3": Stages.measurement,
        "4": Stages.decision,
    },
    "path2": {"1": Stages.guided_anatomy, "2": Stages.guided_measurement, "3": Stages.decision},
    "re-path1": {
        "init": Stages.fresh_diagnosis,
        "1": Stages.refined_criterion,
        "2": Stages.anatomy,
        "3": Stages.measurement,
        "4": Stages.decision,
    },
}


def case_items(stages: Stages, settings: ReleaseSettings) -> list[Row]:
    case = stages.case
    case_id = digest(SUITE_NAME, case.task.name, case.film["image_id"])
    owner = {
        "case_id": case_id,
        "suite": SUITE_NAME,
        "task": case.task.name,
        "basis": "measurement",
    }
    items = []
    for path, questions in PATHS.items():
        turns = [
            (stage, number, turn)
            for stage, ask in questions.items()
            # Each stage of each case has a generator of its own, so no letter is favoured.
            for number, turn in enumerate(
                ask(stages, random.Random(f"{settings.seed}/{case_id}/{path}/{stage}"))
            )
        ]
        for position, (stage, number, turn) in enumerate(turns):
            place = {"path": path, "stage": stage, "turn": position, "round": number}
            item_id = f"{case_id}-{path}-{stage}-{number}"
            items.append(item_row(turn, case.film, item_id=item_id, **owner, **place))
    return items
