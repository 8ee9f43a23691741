"""A chest chain's keys, from the tables and from what its own questions say to look for."""

import re
from collections import defaultdict
from dataclasses import dataclass

from pipeline.release.key_checks import Facts, UnderivableError, only
from pipeline.tables.schema import EDGES, Row

# Words of the questions and options, with the task that each speaks of.
CHECKS = {"coverage": "inclusion", "inspiration": "inspiration", "rotation": "rotation"}
FAULTS = {"inclusion": "cut off", "inspiration": "inspiration is poor", "rotation": "rotated"}
# For each task: its diagnosis, its zone, and the landmarks on its edges.
MEASURED = {
    "cardiomegaly": ("cardiomegaly", "lower", "heart_x"),
    "mediastinal_widening": ("mediastinal widening", "upper", "mediastinum_x"),
    "trachea_deviation": ("tracheal deviation", "upper", "trachea_x"),
    "aortic_knob_enlargement": ("enlargement of the aortic knob", "upper", "aortic_knob_x"),
    "descending_aorta_enlargement": (
        "dilatation or unfolding of the descending aorta",
        "lower",
        "desc_aorta_x",
    ),
    "descending_aorta_tortuous": ("tortuosity of the descending aorta", "lower", "point_"),
}
NUMBER = r"\d+(?:\.\d+)?"
# Each sentence of the last question, with what it applies to and the words of its step.
RULES = {
    r"An? (?P<grade>.+) finding is worked up urgently": "urgently",
    r"A film with a (?P<fault>fault) is repeated": "Repeat",
    r"A finding on an (?P<view>AP) film is confirmed on a PA film": "Confirm",
    r"An? (?P<grade>.+) finding is followed up": "Follow",
    r"Any other is worked up routinely": "routinely",
}


@dataclass(frozen=True)
class _Finding:
    # As the questions name it, in lower case.
    diagnosis: str
    # Its task, or its lesion in the rules.
    name: str
    zone: str
    side: str
    size: float


class ChestChains:
    """No stage takes its truth from another's key."""

    def __init__(self, items: list[Row], facts: Facts) -> None:
        self._facts, self._rules = facts, facts.rules.grading.chest
        ids = {item["image_id"] for item in items}
        self._rows = {
            name: defaultdict(list, facts.tables.by_image(name, ids))
            for name in ("findings", "landmarks", "labels", "boxes")
        }
        self._questions = {(i["case_id"], i["variant"]): i["question"] for i in items}

    def derive(self, item: Row) -> list[str]:
        if item["variant"] == "quality":
            fault = self._fault(item)
            return _containing(item, FAULTS[fault] if fault else "Adequate")
        found = self._only_finding(item)
        match item["variant"]:
            case "region":
                return _containing(item, f"{found.zone} zone")
            case "side":
                return _containing(item, f"patient's {found.side}")
            case "diagnosis":
                for option in item["options"]:
                    if option.lower() not in self._question(item, "region").lower():
                        raise UnderivableError(f"'{option}' is not among what was to be sought")
                return only([o for o in item["options"] if o.lower() == found.diagnosis])
            case "grade":
                grade = self._grade(item, found)
                return only([option for option in item["options"] if option.lower() == grade])
            case _:
                return self._next_step(item, found)

    def _fault(self, item: Row) -> str | None:
        """The first, in the question's order. A film is adequate only if every check is clear."""
        words = re.findall("|".join(CHECKS), self._question(item, "quality"))
        is_sure = bool(words)
        for task in map(CHECKS.__getitem__, words):
            row = self._row(item, task)
            if task == "inclusion" and row["abnormal"] is None and (row["value"] or 0) > 0.04:
                is_sure = False
            elif self._is_abnormal(item, task):
                return task
        if not is_sure:
            raise UnderivableError("the film is not known to be adequate")
        return None

    def _only_finding(self, item: Row) -> _Finding:
        question = self._question(item, "region").lower()
        found = []
        for task, (diagnosis, zone, edges) in MEASURED.items():
            if stated := re.search(rf"{diagnosis} \([^)]* at least ([^)]*)\)", question):
                if _numbers(_for_view(stated[1], self._view(item))) != [self._limit(item, task)]:
                    raise UnderivableError("the limit in the question is not the one in the rules")
                if self._is_abnormal(item, task):
                    value = self._row(item, task)["value"]
                    side = "left" if value > 0 else "right"
                    if task != "trachea_deviation":
                        points = self._points(item, task, edges)
                        side = self._side(item, zone, [point["x"] for point in points])
                    found.append(_Finding(diagnosis, task, zone, side, abs(value)))
        for name in self._rules.lesions:
            if re.search(rf"[:;] {re.escape(name.lower())}[;.]", question):
                found += self._lesion(item, name)
        if len(found) != 1:
            raise UnderivableError(f"the film shows {len(found)} of the findings that are sought")
        return found[0]

    def _lesion(self, item: Row, name: str) -> list[_Finding]:
        """From the first box. Any others must lie in its zone and on its side."""
        terms, term_of = self._rules.lesions[name].terms, self._facts.rules.findings.term
        boxes, labels = (
            [row for row in self._rows[table][item["image_id"]] if term_of(row["finding"]) in terms]
            for table in ("boxes", "labels")
        )
        if (
            not boxes
            and not self._rows["labels"][item["image_id"]] + (self._rows["boxes"][item["image_id"]])
        ):
            raise UnderivableError(f"nothing says whether the film shows {name}")
        if not boxes and any(row["status"] != "absent" for row in labels):
            raise UnderivableError(f"the film may show {name}, which has no box")
        lungs = self._points(item, "inclusion", "apex_", "side_", "bottom_")
        top, bottom = (pick(point["y"] for point in lungs) for pick in (min, max))
        walls = [point["x"] for point in self._points(item, "inclusion", "side_")]
        aspect = self._facts.images[item["image_id"]]["pixel_aspect"] or 1
        found = []
        for x_min, y_min, x_max, y_max in ([row[edge] for edge in EDGES] for row in boxes):
            depth = ((y_min + y_max) / 2 - top) / (bottom - top)
            zone = "upper" if depth < 1 / 3 else "middle" if depth < 0.6 else "lower"
            size = max(x_max - x_min, aspect * (y_max - y_min)) / (max(walls) - min(walls))
            side = self._side(item, zone, [x_min, x_max])
            found.append(_Finding(name.lower(), name, zone, side, size))
        return list({(each.zone, each.side): each for each in reversed(found)}.values())

    def _side(self, item: Row, zone: str, edges: list[float]) -> str:
        spine = self._points(item, "trachea_deviation", "midline_bottom") if zone == "upper" else []
        middle = [point["x"] for point in spine or self._points(item, "inclusion", "side_")]
        if not edges or not middle:
            raise UnderivableError("the landmarks that give its side are missing")
        return "right" if sum(edges) / len(edges) < sum(middle) / len(middle) else "left"

    def _grade(self, item: Row, found: _Finding) -> str:
        """By the printed scale, which must be the one in the rules."""
        scale = re.search(
            rf"{re.escape(found.diagnosis)}, by [^:]*: (.*?)\.( |$)",
            self._question(item, "grade").lower(),
        )
        bands = _for_view(scale[1], self._view(item)) if scale else ""
        printed = {g: float(at) for g, at in re.findall(rf"(?:^|, )(.+?) from ({NUMBER})", bands)}
        if found.name in self._rules.lesions:
            starts = self._rules.lesions[found.name].grades
        else:
            shares = self._rules.steps[found.name].grades or self._rules.grades
            limit = self._limit(item, found.name)
            starts = {grade: round(limit * (1 + share), 3) for grade, share in shares.items()}
        if printed != {grade.lower(): start for grade, start in starts.items()}:
            raise UnderivableError("the scale in the question is not the one in the rules")
        size = max(found.size, min(printed.values()))
        return str(max((start, grade) for grade, start in printed.items() if start <= size)[1])

    def _next_step(self, item: Row, found: _Finding) -> list[str]:
        facts = {
            "grade": self._grade(item, found),
            "fault": self._fault(item) and "fault",
            "view": self._view(item),
        }
        for sentence in re.split(r"\.(?: |$)", item["question"]):
            for pattern, step in RULES.items():
                rule = re.fullmatch(pattern, sentence)
                if rule and rule.groupdict().items() <= facts.items():
                    (option,) = _containing(item, f"^{step}" if step[0].isupper() else f"{step}$")
                    own = self._rules.lesions.get(found.name) or self._rules.steps[found.name]
                    if step.islower() and not option.startswith(own.next_step):
                        raise UnderivableError("it offers the work-up of another diagnosis")
                    return [option]
        raise UnderivableError("the question states no rule that applies")

    def _is_abnormal(self, item: Row, task: str) -> bool:
        """The finding must be clear, and agree with its own value."""
        row, limits = self._row(item, task), self._facts.rules.tasks[task].threshold.values
        if row["abnormal"] is None or row["borderline"]:
            raise UnderivableError(f"the film has no clear finding for {task}")
        value = row["value"]
        if task == "inclusion":
            margins = [limits[part] for part in ("apex", "side", "bottom")]
            agrees = value < max(margins) if row["abnormal"] else value >= min(margins)
        elif task in FAULTS:
            agrees = row["abnormal"] == (round(value, 2) < min(limits.values()))
        else:
            agrees = row["abnormal"] == (round(abs(value), 2) >= self._limit(item, task))
        if not agrees:
            raise UnderivableError(f"the finding for {task} contradicts its value, {value}")
        return bool(row["abnormal"])

    def _limit(self, item: Row, task: str) -> float:
        limits = self._facts.rules.tasks[task].threshold.values
        return limits[self._view(item)] if "PA" in limits else max(limits.values())

    def _view(self, item: Row) -> str:
        view = self._facts.images[item["image_id"]]["view"]
        return str(view or ("AP" if self._is_abnormal(item, "projection") else "PA"))

    def _question(self, item: Row, variant: str) -> str:
        if (item["case_id"], variant) not in self._questions:
            raise UnderivableError(f"its chain has no question on the {variant}")
        return str(self._questions[item["case_id"], variant])

    def _row(self, item: Row, task: str) -> Row:
        for row in self._rows["findings"][item["image_id"]]:
            if row["task"] == task:
                return row
        raise UnderivableError(f"the film has no finding for {task}")

    def _points(self, item: Row, task: str, *prefixes: str) -> list[Row]:
        rows = self._rows["landmarks"][item["image_id"]]
        return [row for row in rows if row["task"] == task and row["name"].startswith(prefixes)]


def _containing(item: Row, pattern: str) -> list[str]:
    return only([option for option in item["options"] if re.search(pattern, option)])


def _for_view(text: str, view: str) -> str:
    """The part of a lower-case text that is about this view, or all of it."""
    parts = re.fullmatch(r"(?P<PA>.*) on a pa film, and (?P<AP>.*) on an ap film", text)
    return parts[view] if parts else text


def _numbers(text: str) -> list[float]:
    return [float(number) for number in re.findall(NUMBER, text)]
