"""CXReasonBench's keys, stage by stage."""

from collections import defaultdict

from pipeline.release.key_checks import Deriver, Facts, KeyCheck, UnderivableError, keyed
from pipeline.release.key_checks.cxreasonbench.diagnosis import Diagnoses
from pipeline.release.key_checks.cxreasonbench.markings import MORE, Markings
from pipeline.tables.schema import Row
from pipeline.tasks import all_tasks
from pipeline.tasks.templates import read_template, template_file


def _prepare(items: list[Row], facts: Facts) -> Deriver:
    rounds: dict[tuple[str, str, str], list[Row]] = defaultdict(list)
    for item in sorted(items, key=lambda item: item["turn"]):
        rounds[item["case_id"], item["path"], item["stage"]].append(item)
    image_ids = {item["image_id"] for item in items}
    templates = {
        name: read_template(template_file(task), facts.rules.visible_edges)
        for name, task in all_tasks().items()
    }
    diagnoses, markings = (
        Diagnoses(facts, image_ids, templates),
        Markings(facts, image_ids, templates),
    )

    def method(item: Row, stage: list[Row]) -> list[str]:
        """No table holds a task's method, so its template's statement of it is read."""
        own = templates[item["task"]]["criterion" if item["path"] == "path1" else "method"]["right"]
        if sum(own in each["options"] for each in stage) != 1:
            raise UnderivableError("the task's method is not offered exactly once")
        return [own if own in item["options"] else MORE]

    def derive(item: Row) -> list[str]:
        stage = rounds[item["case_id"], item["path"], item["stage"]]
        if (MORE in keyed(item)) != (item is not stage[-1] and item["path"] != "path2"):
            raise UnderivableError("a second round does not follow from the first")
        if templates[item["task"]].get("label_is_view"):
            facts.check_text_is_hidden(item)
        match item["path"] == "path2", item["stage"]:
            case False, "init":
                return diagnoses.initial(item)
            case False, "1":
                return method(item, stage)
            case False, "1.5":
                return ["Yes"]
            case False, "2":
                return markings.needed(item, stage)
            case True, "1":
                return markings.named(item, stage)
            case (False, "3") | (True, "2"):
                markings.check_landmarks(item)
                return diagnoses.measurement(item)
            case _:
                return diagnoses.decision(item)

    return derive


CXREASONBENCH = KeyCheck("cxreasonbench", _prepare)
