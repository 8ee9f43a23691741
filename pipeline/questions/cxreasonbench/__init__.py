"""CXReasonBench: a diagnosis, then the criterion, anatomy, measurement and decision behind it."""

from pipeline.questions.cxreasonbench.cases import Discards, choose_cases
from pipeline.questions.cxreasonbench.overlays import FilmOverlays
from pipeline.questions.cxreasonbench.paths import SUITE_NAME, case_items
from pipeline.questions.cxreasonbench.stages import Stages
from pipeline.questions.suite import Draft, Material, Suite
from pipeline.tasks import all_tasks
from pipeline.tasks.task import Task

DRAWN_FROM = ("masks", "landmarks", "measurements")
ATTEMPTS = 5
FEW_OVERLAYS = "the masks give too few overlays for stage 2"


def _write(material: Material) -> Draft:
    draft, asked, short = Draft(), material.settings.cases_per_task, []
    for name, task in all_tasks().items():
        if not material.releases(name):
            continue
        cases = _askable_cases(task, material, draft)
        draft.items += [item for each in cases for item in case_items(each, material.settings)]
        if asked != "all" and len(cases) < asked:
            short.append(f"{name} {len(cases)}")
    if short:
        draft.notes.append(
            f"{SUITE_NAME} has fewer than {asked:,} cases for: {', '.join(short)}. Cases are clear "
            "films, as many normal as abnormal in each view, so the scarcer label sets the number."
        )
    return draft


def _askable_cases(task: Task, material: Material, draft: Draft) -> list[Stages]:
    """A film with too few overlays is replaced, not just dropped, to keep the balance."""
    unfit: Discards = {}
    for _ in range(ATTEMPTS):
        cases = choose_cases(task, material, discards := dict(unfit))
        ids = [case.film["image_id"] for case in cases]
        tables = [material.tables.by_image(name, ids) for name in DRAWN_FROM]
        staged = [
            Stages(case, FilmOverlays(case.film, *(rows[name] for rows in tables)), material, draft)
            for case, name in zip(cases, ids, strict=True)
        ]
        if all(stages.is_possible for stages in staged):
            draft.sampling += [
                {"image_id": name, "task": task.name, "discard": why}
                for name, why in sorted(discards.items())
            ]
            return staged
        unfit |= {
            name: FEW_OVERLAYS
            for name, stages in zip(ids, staged, strict=True)
            if not stages.is_possible
        }
    draft.notes.append(f"{task.name} is left out: {FEW_OVERLAYS}.")
    return []


CXREASONBENCH = Suite(SUITE_NAME, _write)
