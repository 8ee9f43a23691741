"""CXReasonBench: a diagnosis, then the criterion, anatomy, measurement and decision behind it."""

from pipeline.questions.cxreasonbench.cases import choose_cases
from pipeline.questions.cxreasonbench.overlays import FilmOverlays
from pipeline.questions.cxreasonbench.path1 import SUITE_NAME, Conversation
from pipeline.questions.suite import Draft, Material, Suite
from pipeline.tasks import all_tasks


def _write(material: Material) -> Draft:
    draft, settings = Draft(), material.settings
    released = [
        task
        for name, task in all_tasks().items()
        if material.rules.tasks[name].status != "experimental"
        or name in settings.experimental_tasks
    ]
    images = {row["image_id"]: row for row in material.tables.read("images").to_pylist()}
    cases = {task.name: choose_cases(task, images, material) for task in released}
    used = {case.image["image_id"] for chosen in cases.values() for case in chosen}
    masks, landmarks, measurements = (
        material.tables.by_image(name, used) for name in ("masks", "landmarks", "measurements")
    )
    written = dict.fromkeys(cases, 0)
    for name, chosen in cases.items():
        for case in chosen:
            image_id = case.image["image_id"]
            overlays = FilmOverlays(case.image, masks[image_id], landmarks[image_id])
            conversation = Conversation(case, chosen, overlays, measurements[image_id], material)
            if conversation.is_possible:
                draft.items += conversation.items()
                draft.pictures.setdefault(image_id, {}).update(conversation.pictures)
                written[name] += 1
    if short := [name for name, count in written.items() if count < settings.cases_per_task]:
        draft.notes.append(
            f"{len(short)} tasks have fewer than {settings.cases_per_task} cases. A case must pass "
            "QC and not be borderline, and normal and abnormal cases are kept equal in number."
        )
    return draft


CXREASONBENCH = Suite(SUITE_NAME, _write)
