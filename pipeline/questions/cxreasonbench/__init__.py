"""CXReasonBench: a diagnosis, then the criterion, anatomy, measurement and decision behind it."""

from collections.abc import Iterator
from contextlib import contextmanager

import jinja2

from pipeline.common.errors import CxrforgeError
from pipeline.questions.cxreasonbench.cases import Discards, choose_cases
from pipeline.questions.cxreasonbench.overlays import (
    FilmOverlays,
    NotOnFilmError,
    check_own_templates,
)
from pipeline.questions.cxreasonbench.paths import SUITE_NAME, case_items
from pipeline.questions.cxreasonbench.stages import Stages
from pipeline.questions.suite import Draft, Material, Suite
from pipeline.tasks import all_tasks
from pipeline.tasks.own import own_tasks
from pipeline.tasks.task import Task
from pipeline.tasks.templates import template_file

DRAWN_FROM = ("masks", "landmarks", "measurements")
ATTEMPTS = 5
FEW_OVERLAYS = "the masks give too few overlays for stage 2"


def _write(material: Material) -> Draft:
    check_own_templates()
    draft, asked, short = Draft(), material.settings.cases_per_task, []
    for name, task in all_tasks().items():
        if not material.releases(name):
            continue
        with _naming_the_template(task):
            cases = _askable_cases(task, material, draft)
            draft.items += [item for each in cases for item in case_items(each, material.settings)]
        if asked != "all" and len(cases) < asked:
            short.append(f"{name} {len(cases)}")
    if short:
        draft.notes.append(
            f"{SUITE_NAME} has fewer than {asked:,} cases for: {', '.join(short)}. Cases are clear "
            "films, as many normal as abnormal in each view and spread evenly over stage 3's "
            "options, so the scarcest kind sets the number."
        )
    return draft


@contextmanager
def _naming_the_template(task: Task) -> Iterator[None]:
    try:
        yield
    except jinja2.TemplateError as error:
        fault = f"a text cannot be filled in: {str(error).rstrip('.')}"
    except NotOnFilmError as error:
        fault = f"it draws '{error.args[0]}', which a case's masks and landmarks lack"
    else:
        return
    raise CxrforgeError(f"{template_file(task)}: {fault}. Correct the template.")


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
        always_lacking = set.intersection(*(set(each.lacking) for each in staged)) if staged else ()
        if always_lacking and task.name in own_tasks():
            raise NotOnFilmError(min(always_lacking))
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
    lacking = sorted({name for stages in staged for name in stages.lacking})
    cause = f"a mask or landmark of '{lacking[0]}' is missing" if lacking else FEW_OVERLAYS
    draft.notes.append(f"{task.name} is left out: {cause}.")
    return []


CXREASONBENCH = Suite(SUITE_NAME, _write)
