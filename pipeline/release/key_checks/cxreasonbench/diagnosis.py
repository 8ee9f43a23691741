"""Diagnoses and ranges, from the measurements and the numbers that the questions print."""

import re
from collections import defaultdict
from decimal import ROUND_HALF_UP, Decimal
from statistics import multimode

from pipeline.release.key_checks import Facts, UnderivableError, only
from pipeline.tables.schema import Row
from pipeline.tasks import all_tasks
from pipeline.tasks.criteria import Observation, Verdict

NUMBER = re.compile(r"\d+(?:\.\d+)?")
RANGE = re.compile(
    r"(?:(?P<side>[^:]+): )?(?P<first>-?[\d.]+)(?: to (?P<last>-?[\d.]+)| or (?P<end>less|more))?"
)
# A question with one of these in its last sentence is answered Yes for a normal film.
ASKS_IF_NORMAL = re.compile(r"\b(normal|complete|completely|wholly|adequate)\b[^.?]*\?")
MEANS_ABNORMAL = {"Poor": True, "Good": False, "AP": True, "PA": False}
# How each kind of threshold makes a value abnormal.
ABOVE, BELOW = (
    ("abnormal_from", "ap_from", "PA", "AP"),
    ("abnormal_below", "good_from"),
)
LUNG_PARTS = {"apex": "apex", "side": "side", "bottom": "costophrenic angle"}
# The words by which an option says what is cut off, or where the trachea lies.
TELLING = re.compile(r"\b(?:right|left|apex|side|angle)\b")


class Diagnoses:
    def __init__(self, facts: Facts, image_ids: set[str], templates: dict[str, Row]) -> None:
        self._facts, self._templates = facts, templates
        self._findings: dict[tuple[str, str], Row] = {}
        self._values: dict[tuple[str, str], dict[str, float]] = defaultdict(dict)
        for rows in facts.tables.by_image("findings", image_ids).values():
            self._findings |= {(row["image_id"], row["task"]): row for row in rows}
        for rows in facts.tables.by_image("measurements", image_ids).values():
            for row in rows:
                self._values[row["image_id"], row["task"]][row["name"]] = row["value"]

    def initial(self, item: Row) -> list[str]:
        image = self._facts.images[item["image_id"]]
        if (len(item["images"]), item["patient_id"]) != (1, image["patient_id"]):
            raise UnderivableError("it shows another film")
        if not self._templates[item["task"]].get("label_is_view"):
            self._facts.check_own_film(item)
        stated = re.search(r"in the (PA|AP) projection\.", item["question"])
        if stated and stated[1] != image["view"]:
            raise UnderivableError(f"it states {stated[1]} for a film that is {image['view']}")
        return self._diagnosis(item)

    def decision(self, item: Row) -> list[str]:
        printed = set(map(Decimal, NUMBER.findall(item["question"])))
        limits = set(self._limits(item).values())
        # A user's question may hold other numbers too.
        only_limits = printed <= limits or all_tasks()[item["task"]].folder
        if not only_limits or ("Value:" in item["question"] and not limits <= printed):
            raise UnderivableError("the threshold in the question is not the one in the rules")
        return self._diagnosis(item)

    def measurement(self, item: Row) -> list[str]:
        ranges = [match for option in item["options"] if (match := RANGE.fullmatch(option))]
        if len(ranges) == len(item["options"]):
            return self._ranges(item, ranges)
        detail, pattern = self._finding(item)["detail"] or "", self._pattern(item)
        derived = self._verdict(item).detail or "" if pattern is None else pattern
        if derived != detail:
            raise UnderivableError(f"the finding, '{detail}', contradicts its measurements")
        if pattern is not None:
            words = TELLING.findall(pattern)
            return only([text for text in item["options"] if TELLING.findall(text) == words])
        if stated := self._templates[item["task"]].get("details", {}).get(derived):
            return only([text for text in item["options"] if text == stated])
        # `other_detail` puts the same words around every detail.
        return only(sorted((text for text in item["options"] if derived in text), key=len)[:1])

    def _ranges(self, item: Row, ranges: list[re.Match[str]]) -> list[str]:
        """One of each side's series, or of the only series."""
        sides = self._templates[item["task"]].get("sides") or {None: None}
        right = []
        for side, name in sides.items():
            if side in ("Right", "Left") and side.lower() not in name:
                raise UnderivableError(f"the options for '{side}' are keyed by {name}")
            value = self._value(item, name)
            right += only(
                [each[0] for each in ranges if each["side"] == side and _holds(each, value)]
            )
        return right

    def _diagnosis(self, item: Row) -> list[str]:
        if all_tasks()[item["task"]].folder:
            label, choices = self._verdict(item).label, self._templates[item["task"]]["choices"]
            return only([option for option in item["options"] if choices.get(option) == label])
        yes = not ASKS_IF_NORMAL.search(item["question"])
        meanings, abnormal = MEANS_ABNORMAL | {"Yes": yes, "No": not yes}, self._is_abnormal(item)
        return only([option for option in item["options"] if meanings.get(option) == abnormal])

    def _verdict(self, item: Row) -> Verdict:
        """By the task's own criterion, for what this check has no rule of its own for."""
        task, finding = all_tasks()[item["task"]], self._finding(item)
        limits = self._facts.rules.tasks[task.name].threshold.values
        if unknown := limits.keys() - set(task.criterion.keys):
            raise UnderivableError(f"the key check does not know the threshold '{min(unknown)}'")
        values, view = self._values[item["image_id"], task.name], self._view(item)
        seen = Observation(values[task.index], finding["uncertainty"], view, values)
        verdict = task.criterion.decide(seen, limits)
        if verdict.label != finding["label"]:
            raise UnderivableError(f"the finding contradicts its measurement, {seen.value}")
        return verdict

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
            return self._values[item["image_id"], item["task"]][name]

        if all_tasks()[item["task"]].folder:
            return None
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
            or not (finding["qc_passed"] or finding.get("verified"))
            or finding["borderline"]
            or finding["label"] is None
        ):
            raise UnderivableError("the film has no clear finding that passed QC")
        return finding

    def _limits(self, item: Row) -> dict[str, Decimal]:
        limits = self._facts.rules.tasks[item["task"]].threshold.values
        view = self._view(item)
        return {
            key: Decimal(str(limit))
            for key, limit in limits.items()
            if key == view or view not in limits
        }

    def _view(self, item: Row) -> str | None:
        view: str | None = self._facts.images[item["image_id"]]["view"]
        return view

    def _value(self, item: Row, name: str | None = None) -> Decimal:
        """The index, unless another measurement is named, rounded as the task reports it."""
        self._finding(item)
        task = all_tasks()[item["task"]]
        value = Decimal(str(self._values[item["image_id"], task.name][name or task.index]))
        return value.quantize(Decimal(10) ** -getattr(task.criterion, "decimals", 5), ROUND_HALF_UP)


def _holds(option: re.Match[str], value: Decimal) -> bool:
    first, last = Decimal(option["first"]), Decimal(option["last"] or option["first"])
    return (option["end"] == "less" or first <= value) and (
        option["end"] == "more" or value <= last
    )
