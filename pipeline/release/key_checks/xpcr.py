"""X-PCR's keys: a chest chain's from the findings, and any other's from the manifest's cells."""

import json
import re
from collections import defaultdict

from pipeline.release.key_checks import Deriver, Facts, KeyCheck, UnderivableError, only
from pipeline.release.key_checks.xpcr_chest import ChestChains
from pipeline.tables.schema import Row

# The first that matches an option tells which task it speaks of.
SPEAKS_OF = {
    "cardiomegaly": "heart|cardi",
    "mediastinal_widening": "mediastin",
    "aortic_knob_enlargement": "knob",
    "descending_aorta_tortuous": "tortuos|winding",
    "descending_aorta_enlargement": "descending",
    "trachea_deviation": "trache",
}


class _Chains:
    def __init__(self, items: list[Row], facts: Facts) -> None:
        self._facts, self._grading = facts, facts.rules.grading
        self._studies = defaultdict(list)
        for image in facts.images.values():
            self._studies[image["patient_id"], image["study_id"]].append(image)
        films = [facts.images[item["image_id"]] for item in items]
        ids = {image["image_id"] for film in films for image in self._study(film)}
        self._findings = facts.tables.by_image("findings", ids)
        self._cells = facts.tables.by_image("attributes", ids)
        cited = {
            row["task"] for item in items for row in json.loads(item["evidence"]) if "task" in row
        }
        # Tasks that the release does not rest on, such as experimental ones, call for nothing.
        self._graded = cited & self._grading.chest.steps.keys()
        self._chest = ChestChains([item for item in items if _is_chest_chain(item)], facts)

    def derive(self, item: Row) -> list[str]:
        film = self._facts.images[item["image_id"]]
        shown = [self._facts.images_by_path[path] for path in item["images"]]
        if shown[:1] not in ([], [film]) or any(each not in self._study(film) for each in shown):
            raise UnderivableError("it shows another study's image")
        if _is_chest_chain(item):
            return self._chest.derive(item)
        if item["basis"] == "record":
            return only(
                [option for option in item["options"] if self._is_recorded(item, option, shown)]
            )
        if item["variant"] == "next_examination":
            return self._next_step(item)
        return self._abnormal_options(item)

    def _abnormal_options(self, item: Row) -> list[str]:
        """An option that names no task says that all is well."""
        tasks = {option: _task_of(option) for option in item["options"]}
        abnormal = [
            option
            for option, task in tasks.items()
            if task and self._finding(item, task)["abnormal"]
        ]
        return only(abnormal or [option for option, task in tasks.items() if task is None])

    def _next_step(self, item: Row) -> list[str]:
        rules = self._grading.chest
        rows = self._findings[item["image_id"]]
        clear = [row for row in rows if row["abnormal"] and not row["borderline"]]
        steps = [rules.steps[row["task"]] for row in clear if row["task"] in self._graded]
        called_for = [
            o for o in item["options"] if any(o in (s.next_step, s.next_examination) for s in steps)
        ]
        return only(
            called_for
            or [
                o
                for o in item["options"]
                if o in (rules.normal.next_step, rules.normal.next_examination)
            ]
        )

    def _is_recorded(self, item: Row, option: str, shown: list[Row]) -> bool:
        film, column = self._facts.images[item["image_id"]], item["variant"]
        cells = self._cells_of(film)
        if column == "next_examination" and column not in cells:
            return any(
                option == other["modality"] != film["modality"] for other in self._study(film)
            )
        if column not in cells:
            lookups = self._grading.lookups.values()
            sources = {_folded(key) for lookup in lookups for key in lookup.values.get(option, ())}
            return cells.get("grade") in sources or (
                "grade" not in cells and bool(sources & set(cells.values()))
            )
        if _folded(option) == cells[column] or len(shown) < 2:
            return _folded(option) == cells[column]
        values = [re.escape(self._cells_of(each).get(column, "")) for each in shown]
        return bool(
            re.fullmatch(r" on the first image; ".join(values) + " on the second", _folded(option))
        )

    def _cells_of(self, film: Row) -> dict[str, str]:
        return {row["name"]: _folded(row["value"]) for row in self._cells.get(film["image_id"], [])}

    def _finding(self, item: Row, task: str) -> Row:
        (row,) = (row for row in self._findings[item["image_id"]] if row["task"] == task)
        if row["abnormal"] is None or row["borderline"]:
            raise UnderivableError(f"the film has no clear finding for {task}")
        return row

    def _study(self, film: Row) -> list[Row]:
        return self._studies[film["patient_id"], film["study_id"]]


def _is_chest_chain(item: Row) -> bool:
    return bool(item["stage"]) and item["basis"] != "record"


def _task_of(option: str) -> str | None:
    first_part = option.lower().partition(";")[0]
    return next((task for task, words in SPEAKS_OF.items() if re.search(words, first_part)), None)


def _folded(text: str) -> str:
    return re.sub(r"\.0$", "", re.sub(r"[\s_]+", " ", text).strip().casefold())


def _prepare(items: list[Row], facts: Facts) -> Deriver:
    return _Chains(items, facts).derive


XPCR = KeyCheck("xpcr", _prepare)
