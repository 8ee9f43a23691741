"""What people's verdicts let into a suite: experimental tasks, or nothing but verified cases."""

from dataclasses import replace
from functools import partial

from pipeline.questions.cxreasonbench.paths import SUITE_NAME as MEASURED_SUITE
from pipeline.questions.suite import REJECTED, Barred, Draft, Material, Suite

UNVERIFIED = "only verified cases are released, and no person has accepted it"


def heeding_verdicts(suite: Suite) -> Suite:
    return Suite(suite.name, partial(_write, suite))


def _write(suite: Suite, material: Material) -> Draft:
    settings, measuring = material.settings, material.rules.tasks
    on_request = sorted(
        {task for task, _ in material.verified if task in measuring and not material.releases(task)}
        if suite.name == MEASURED_SUITE
        else ()
    )
    if not (settings.verified_only or on_request):
        return suite.write(material)

    def is_unverified(task: str, image_id: str) -> bool:
        # Another suite asks about a measuring task too, but its cases have verdicts of their own.
        is_own = suite.name == MEASURED_SUITE or task not in measuring
        needs_verdict = (settings.verified_only and is_own) or task in on_request
        return needs_verdict and (task, image_id) not in material.verified

    opened = {"experimental_tasks": (*settings.experimental_tasks, *on_request)}
    barred = Barred(lambda *case: is_unverified(*case) or case in material.rejected)
    draft = suite.write(
        replace(material, settings=settings.model_copy(update=opened), rejected=barred)
    )
    for row in (*draft.sampling, *draft.comparisons):
        if row["discard"] == REJECTED and _case(row) not in material.rejected:
            row["discard"] = UNVERIFIED
    draft.notes += [
        f"{task} is experimental, so its cases are only those that a person verified."
        for task in on_request
    ]
    return draft


def _case(row: dict[str, str]) -> tuple[str, str]:
    """The task and image id of a row of `sampling` or of `comparisons`."""
    task = row.get("task") or row["finding" if row["basis"] == "measurement" else "basis"]
    return task, row["image_id"]
