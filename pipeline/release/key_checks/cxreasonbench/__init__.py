"""CXReasonBench's keys, stage by stage."""

from collections import defaultdict

from pipeline.release.key_checks import Deriver, Facts, KeyCheck, UnderivableError, keyed
from pipeline.release.key_checks.cxreasonbench.diagnosis import Diagnoses
from pipeline.release.key_checks.cxreasonbench.markings import MORE, Markings
from pipeline.tables.schema import Row


def _prepare(items: list[Row], facts: Facts) -> Deriver:
    rounds: dict[tuple[str, str, str], list[Row]] = defaultdict(list)
    # No table holds a task's method, so the cases vouch for each other.
    methods: dict[tuple[str, str], set[str]] = defaultdict(set)
    for item in sorted(items, key=lambda item: item["turn"]):
        rounds[item["case_id"], item["path"], item["stage"]].append(item)
        if item["stage"] == "1" and item["path"] != "path2":
            methods[item["task"], item["path"]].update(set(keyed(item)) - {MORE})
    image_ids = {item["image_id"] for item in items}
    diagnoses, markings = Diagnoses(facts, image_ids), Markings(facts, image_ids)

    def method(item: Row) -> list[str]:
        own = methods[item["task"], item["path"]]
        if len(own) != 1 or sum(bool(own & other) for other in methods.values()) > 1:
            raise UnderivableError("the task's cases do not agree on one method of its own")
        return [option for option in item["options"] if option in own] or [MORE]

    def derive(item: Row) -> list[str]:
        stage = rounds[item["case_id"], item["path"], item["stage"]]
        if (MORE in keyed(item)) != (item is not stage[-1] and item["path"] != "path2"):
            raise UnderivableError("a second round does not follow from the first")
        match item["path"] == "path2", item["stage"]:
            case False, "init":
                return diagnoses.initial(item)
            case False, "1":
                return method(item)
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
