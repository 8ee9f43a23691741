"""Diagnoses and ranges, from the measurements and the numbers that the questions print."""

import re
from collections import defaultdict
from decimal import ROUND_HALF_UP, Decimal
from statistics import multimode

from pipeline.release.key_checks import Facts, UnderivableError, only
from pipeline.tables.schema import Row
from pipeline.tasks import all_tasks

NUMBER = re.compile(r"\d+(?:\.\d+)?")
# A question with one of these in its last sentence is answered Yes for a normal film.
ASKS_IF_NORMAL = re.compile(r"\b(normal|complete|completely|wholly|adequate)\b[^.?]*\?")
MEANS_ABNORMAL = {"Poor": True, "Good": False, "AP": True, "PA": False}
# How each kind of threshold makes a value abnormal.
ABOVE, BELOW = (
    ("abnormal_from", "ap_from", "PA", "AP"),
    ("abnormal_below", "good_from"),
)
LUNG_PARTS = {"apex": "apex", "side": "side", "bottom": "costophrenic angle"}


class Diagnoses:
    def __init__(self, facts: Facts, image_ids: set[str]) -> None:
        self._facts = facts
        self._findings, self._values = {}, {}
        self._abnormal_words: dict[str, set[str]] = defaultdict(set)
        for rows in facts.tables.by_image("findings", image_ids).values():
            for row in rows:
                self._findings[row["image_id"], row["task"]] = row
                if row["abnormal"]:
                    self._abnormal_words[row["task"]].update(_words(row["detail"] or ""))
        for rows in facts.tables.by_image("measurements", image_ids).values():
            self._values.update({(r["image_id"], r["task"], r["name"]): r["value"] for r in rows})

    def initial(self, item: Row) -> list[str]:
        image = self._facts.images[item["image_id"]]
        if (item["images"], item["patient_id"]) != ([image["path"]], image["patient_id"]):
            raise UnderivableError("it shows another film")
        stated = re.search(r"in the (PA|AP) projection\.", item["question"])
        if stated and stated[1] != image["view"]:
            raise UnderivableError(f"it states {stated[1]} for a film that is {image['view']}")
        return self._diagnosis(item)

    def decision(self, item: Row) -> list[str]:
        printed = set(map(Decimal, NUMBER.findall(item["question"])))
        limits = set(self._limits(item).values())
        if not printed <= limits or ("Value:" in item["question"] and printed != limits):
            raise UnderivableError("the threshold in the question is not the one in the rules")
        return self._diagnosis(item)

    def measurement(self, item: Row) -> list[str]:
        if all(NUMBER.match(option) for option in item["options"]):
            return only([text for text in item["options"] if _holds(text, self._value(item))])

        def telling(text: str) -> list[str]:
            return [word for word in _words(text) if word in self._abnormal_words[item["task"]]]

        detail = self._finding(item)["detail"] or ""
        if self._pattern(item) not in (None, detail):
            raise UnderivableError(f"the finding, '{detail}', contradicts its measurements")
        found = telling(detail)
        return only([text for text in item["options"] if telling(text) == found])

    def _diagnosis(self, item: Row) -> list[str]:
        yes = not ASKS_IF_NORMAL.search(item["question"])
        meanings, abnormal = MEANS_ABNORMAL | {"Yes": yes, "No": not yes}, self._is_abnormal(item)
        return only([option for option in item["options"] if meanings.get(option) == abnormal])

    def _is_abnormal(self, item: Row) -> bool:
        """From the measurements and the thresholds. The finding must say the same."""
        recorded, limits = bool(self._finding(item)["abnormal"]), self._limits(item)
        value, pattern = self._value(item), self._pattern(item)
        if pattern is not None:
            beyond = [pattern not in ("", "flat")]
        elif limits.keys() == {"normal_from", "normal_to"}:
            beyond = [not limits["normal_from"] <= value <= limits["normal_to"]]
        elif unknown := limits.keys() - {*ABOVE, *BELOW, "normal_to"}:
            raise UnderivableError(f"the key check does not know the threshold '{min(unknown)}'")
        else:
            beyond = [value >= limit for key, limit in limits.items() if key in ABOVE]
            beyond += [value < limit for key, limit in limits.items() if key in BELOW]
            beyond += [value > limit for key, limit in limits.items() if key == "normal_to"]
        if set(beyond) != {recorded}:
            raise UnderivableError(f"the finding contradicts its measurement, {value}")
        return recorded

    def _pattern(self, item: Row) -> str | None:
        """What is cut off, or where the trachea lies. None for a task that has one number."""
        limits = self._facts.rules.tasks[item["task"]].threshold.values

        def measured(name: str) -> float:
            return float(self._values[item["image_id"], item["task"], name])

        if limits.keys() == {*LUNG_PARTS, "clear_cut"}:
            return ", ".join(
                f"{side} {name}"
                for side in ("right", "left")
                for part, name in LUNG_PARTS.items()
                if measured(f"ratio_{part}_{side}_lung") < limits[part]
            )
        if limits.keys() == {"deviated_beyond"}:
            offsets = (measured(f"offset_{level}") for level in range(1, 10))
            votes = [
                "flat" if abs(at) <= limits["deviated_beyond"] else "left" if at > 0 else "right"
                for at in offsets
            ]
            return "&".join(side for side in multimode(votes) if side != "flat") or "flat"
        return None

    def _finding(self, item: Row) -> Row:
        finding = self._findings.get((item["image_id"], item["task"]))
        if (
            not finding
            or not finding["qc_passed"]
            or finding["borderline"]
            or finding["label"] is None
        ):
            raise UnderivableError("the film has no clear finding that passed QC")
        return finding

    def _limits(self, item: Row) -> dict[str, Decimal]:
        limits = self._facts.rules.tasks[item["task"]].threshold.values
        view = self._facts.images[item["image_id"]]["view"]
        return {
            key: Decimal(str(limit))
            for key, limit in limits.items()
            if key == view or view not in limits
        }

    def _value(self, item: Row) -> Decimal:
        """Rounded as the task reports it."""
        self._finding(item)
        task = all_tasks()[item["task"]]
        value = Decimal(str(self._values[item["image_id"], task.name, task.index]))
        return value.quantize(Decimal(10) ** -getattr(task.criterion, "decimals", 5), ROUND_HALF_UP)


def _holds(option: str, value: Decimal) -> bool:
    numbers = list(map(Decimal, NUMBER.findall(option)))
    return ("or less" in option or numbers[0] <= value) and (
        "or more" in option or value <= numbers[-1]
    )


def _words(text: str) -> list[str]:
    return re.findall(r"[a-z]+", text.lower())
