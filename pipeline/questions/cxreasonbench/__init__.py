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
    if any(count < settings.cases_per_task for count in written.values()):
        draft.notes.append(
            f"Some tasks have fewer than {settings.cases_per_task} cases. Cases are clear films, "
            "as many normal as abnormal give or take one, so the scarcer label sets the number."
        )
    return draft


CXREASONBENCH = Suite(SUITE_NAME, _write)
