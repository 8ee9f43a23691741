"""MMXU's keys, from the two films that an item shows and what the tables say of them."""

import math
import re
from collections import defaultdict
from decimal import ROUND_HALF_UP, Decimal

from pipeline.release.key_checks import Deriver, Facts, KeyCheck, UnderivableError, only
from pipeline.tables.schema import Row

MEANINGS = {"unchanged": r"not changed|about the same", "persistent": "both", "absent": "neither"}
INTERVAL = re.compile(r"taken (?:on the same day|(\d+) days? later)")
STRUCTURES = {"cardiac silhouette": {"heart"}, "both lungs": {"right_lung", "left_lung"}}


class _Pairs:
    def __init__(self, items: list[Row], facts: Facts) -> None:
        self._facts = facts
        self._films: dict[str, list[Row]] = defaultdict(list)
        for item in sorted(items, key=lambda item: item["turn"]):
            shown = [path for path in item["images"] if path not in facts.pictures]
            self._films[item["case_id"]] += [facts.images_by_path[path] for path in shown]
        ids = {film["image_id"] for films in self._films.values() for film in films}
        self._rows = {
            name: facts.tables.by_image(name, ids)
            for name in ("statements", "findings", "measurements", "labels")
        }

    def derive(self, item: Row) -> list[str]:
        prior, current = self._pair(item)
        if item["stage"] == "1":
            return self._region(item)
        if item["stage"] in ("2", "3"):
            film = prior if "earlier" in item["question"] else current
            value = Decimal(str(self._reading(item, film)[0])).quantize(
                Decimal("0.01"), ROUND_HALF_UP
            )
            if item["images"] != [film["path"]]:
                raise UnderivableError("it shows the other film")
            return only([option for option in item["options"] if _holds(option, value)])
        if (item["region"] or item["finding"]) not in item["question"].lower():
            raise UnderivableError("the question does not name its region")
        if item["path"] == "plain":
            self._check_interval(item, prior, current)
        judges = {"measurement": self._measured, "labels": self._labelled}
        change = judges.get(item["basis"], self._stated)(item, prior, current)
        return only(
            [
                text
                for text in item["options"]
                if re.search(MEANINGS.get(change, re.escape(change)), text)
            ]
        )

    def _pair(self, item: Row) -> tuple[Row, Row]:
        prior, current = self._films[item["case_id"]]
        orders = prior["visit_order"], current["visit_order"]
        if not prior["patient_id"] == current["patient_id"] == item["patient_id"]:
            raise UnderivableError("the films are of two patients")
        if None in orders or orders[0] >= orders[1] or prior["study_id"] == current["study_id"]:
            raise UnderivableError("the first film is not of an earlier visit")
        return prior, current

    def _check_interval(self, item: Row, prior: Row, current: Row) -> None:
        days = None if None in (prior["day"], current["day"]) else current["day"] - prior["day"]
        said = INTERVAL.search(item["question"])
        if (int(said[1] or 0) if said else None) != days:
            raise UnderivableError("the interval in the question is not that of the films")
        if (days or 0) > self._facts.rules.change.interval.max_days:
            raise UnderivableError("the films are too far apart")

    def _labelled(self, item: Row, prior: Row, current: Row) -> str:
        if current["previous_study_id"] != prior["study_id"]:
            raise UnderivableError("the studies are not adjacent")
        was, is_now = (self._is_labelled_present(item["finding"], f) for f in (prior, current))
        if was == is_now:
            return "persistent" if was else "absent"
        return "resolved" if was else "new"

    def _is_labelled_present(self, finding: str, film: Row) -> bool:
        rows, ontology = self._rows["labels"].get(film["image_id"], []), self._facts.rules.findings
        statuses = {row["status"] for row in rows if ontology.term(row["finding"]) == finding}
        if statuses not in ({"present"}, {"absent"}):
            raise UnderivableError(f"the labels of {film['image_id']} do not settle {finding}")
        return "present" in statuses

    def _stated(self, item: Row, prior: Row, current: Row) -> str:
        changes = {
            row["change"]
            for row in self._rows["statements"].get(current["image_id"], [])
            if not row["discard"]
            and all(row[key] == item[key] for key in ("basis", "region", "finding"))
            and row["finding"] in item["question"].lower()
            and (
                row["prior_image_id"] == prior["image_id"]
                if row["basis"] == "imagenome"
                else current["previous_study_id"] == prior["study_id"]
            )
        }
        if len(changes) != 1:
            raise UnderivableError(
                f"the statements table gives {len(changes)} changes for this pair"
            )
        return str(changes.pop())

    def _measured(self, item: Row, prior: Row, current: Row) -> str:
        measure = self._facts.rules.change.measures[item["task"]]
        if prior["view"] is None or prior["view"] != current["view"]:
            raise UnderivableError("the films are not of one view")
        numbers = re.findall(r"\d+(?:\.\d+)?", INTERVAL.sub("", item["question"]))
        if list(map(float, numbers)) != [measure.margin]:
            raise UnderivableError("the margin in the question is not the one in the rules")
        (before, first), (after, second) = self._reading(item, prior), self._reading(item, current)
        doubt = math.sqrt(first**2 + second**2)
        if after - second > before + first and after - before - doubt / 2 > measure.margin:
            return measure.rises
        if after + second < before - first and before - after - doubt / 2 > measure.margin:
            return measure.falls
        if abs(after - before) + doubt < measure.margin:
            return "unchanged"
        raise UnderivableError("the difference is within the uncertainty")

    def _reading(self, item: Row, film: Row) -> tuple[float, float]:
        measure = self._facts.rules.change.measures[item["task"]]
        rows = {
            name: [r for r in self._rows[name][film["image_id"]] if r["task"] == measure.task]
            for name in ("findings", "measurements")
        }
        (finding,) = rows["findings"]
        if not finding["qc_passed"]:
            raise UnderivableError(f"{film['image_id']} failed QC")
        named = [row["value"] for row in rows["measurements"] if row["name"] == measure.measurement]
        return (named or [finding["value"]])[0], measure.uncertainty or finding["uncertainty"]

    def _region(self, item: Row) -> list[str]:
        wanted = STRUCTURES.get(item["region"], {item["region"].replace(" ", "_")})
        drawn = [
            self._facts.drawn(path, item["image_id"]).get("masks", []) for path in item["images"]
        ]
        shown = [{mask["structure"] for mask in masks} for masks in drawn]
        return only(
            [
                option
                for option, names in zip(item["options"], shown, strict=True)
                if names == wanted
            ]
        )


def _holds(option: str, value: Decimal) -> bool:
    bound = Decimal(option.split()[0])
    return value <= bound if option.endswith("less") else value >= bound


def _prepare(items: list[Row], facts: Facts) -> Deriver:
    return _Pairs(items, facts).derive


MMXU = KeyCheck("mmxu", _prepare)
