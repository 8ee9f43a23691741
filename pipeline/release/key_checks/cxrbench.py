"""CXR-BENCH's keys. An option counts as wrong only if the tables refute it."""

import re
from collections.abc import Callable

from pipeline.imaging.boxes import area
from pipeline.release.key_checks import Deriver, Facts, KeyCheck, UnderivableError, only
from pipeline.tables.schema import EDGES, Row

PHRASE = re.compile(
    r"(?P<no>no )?(?P<size>(small|large|mild|severe) )?(?P<side>(right|left) )?(?P<finding>.+)"
)
SIZES = {"mild": "small", "severe": "large"}


class _Films:
    def __init__(self, items: list[Row], facts: Facts) -> None:
        self._facts, self._ontology = facts, facts.rules.findings
        ids = {item["image_id"] for item in items}
        names = ("labels", "boxes", "mentions", "source_questions")
        self._tables = {name: facts.tables.by_image(name, ids) for name in names}

    def derive(self, item: Row) -> list[str] | list[list[float]]:
        if item["task"] == "view_classification":
            self._facts.check_text_is_hidden(item)
        elif item["task"] != "grounded_diagnosis":
            self._facts.check_own_film(item)
        if item["task"] == "abnormality_grounding":
            return self._boxes(item)
        holds: Callable[[Row, str], bool] = getattr(self, f"_{item['task']}")
        return only([option for option in item["options"] if holds(item, option.lower())])

    def _single_disease(self, item: Row, option: str) -> bool:
        statuses = self._statuses(item)
        if option.startswith("no disease"):
            if any(statuses.get(name) == "present" for name in self._ontology.normal):
                return True
            if "present" not in statuses.values():
                raise UnderivableError("the film may have no disease")
            return False
        return self._is_present(option, statuses)

    def _multi_disease(self, item: Row, option: str) -> bool:
        verdicts = [self._is_present(term, self._statuses(item)) for term in option.split(", ")]
        return all(verdicts)

    def _grounded_diagnosis(self, item: Row, option: str) -> bool:
        sides = self._facts.drawn(item["images"][0], item["image_id"])["segments"]
        xs, ys = zip(*(corner for side in sides for corner in side), strict=True)
        right = self._single_disease(item, option)
        drawn = [min(xs), min(ys), max(xs), max(ys)]
        is_boxed = any(_encloses(drawn, box) for box in self._boxes_of(item, option))
        if right and not is_boxed and not option.startswith("no disease"):
            raise UnderivableError("the box that is drawn does not fit around the source's")
        return right

    def _view_classification(self, item: Row, option: str) -> bool:
        return bool(option.upper() == self._facts.images[item["image_id"]]["view"])

    def _view_matching(self, item: Row, option: str) -> bool:
        first, second = (self._facts.images_by_path[path] for path in item["images"])
        same = [first[column] == second[column] for column in ("patient_id", "study_id")]
        if first["pixel_digest"] == second["pixel_digest"] or same == [True, False]:
            raise UnderivableError("the films are one image, or one patient's on two occasions")
        return (option == "yes") == all(same)

    def _closed_vqa(self, item: Row, option: str) -> bool:
        rows = self._rows("source_questions", item)
        return any((r["question"], r["answer"].lower()) == (item["question"], option) for r in rows)

    def _image_text_matching(self, item: Row, option: str) -> bool:
        phrase = PHRASE.fullmatch(option)
        assert phrase
        rows = [
            r | {"finding": self._ontology.term(r["finding"])} for r in self._rows("mentions", item)
        ]
        own = [row for row in rows if row["finding"] == phrase["finding"]]
        statuses = {
            row["finding"]: row["status"] for row in sorted(rows, key=lambda row: row["status"])
        }
        if not self._is_present(phrase["finding"], statuses):
            return bool(phrase["no"] and own)
        claimed = {axis: phrase[axis].strip() for axis in ("size", "side") if phrase[axis]}
        return not phrase["no"] and all(
            {row[axis] for row in own} - {None} == {SIZES.get(word, word)}
            for axis, word in claimed.items()
        )

    def _boxes(self, item: Row) -> list[list[float]]:
        named = re.search(r" any (.+?) on this ", item["question"])
        if named is None or named[1] not in self._ontology.terms:
            raise UnderivableError("the question names no finding")
        boxes = self._boxes_of(item, named[1])
        if self._is_present(named[1], self._statuses(item)) and not boxes:
            raise UnderivableError("the finding is there, and has no box")
        return boxes

    def _is_present(self, term: str, statuses: dict[str, str]) -> bool:
        if statuses.get(term) == "present":
            return True
        for other, status in statuses.items():
            if status != "absent" and (self._descends(term, other) or self._descends(other, term)):
                raise UnderivableError(f"'{term}' is not surely wrong: '{other}' is {status}")
        return False

    def _descends(self, term: str, ancestor: str) -> bool:
        parents = self._ontology.terms[term].parents if term in self._ontology.terms else ()
        return term == ancestor or any(self._descends(parent, ancestor) for parent in parents)

    def _statuses(self, item: Row) -> dict[str, str]:
        """Where two labels mean one term, doubt outranks presence, and presence absence."""
        rows = [row | {"status": "present"} for row in self._rows("boxes", item)] + self._rows(
            "labels", item
        )
        ordered = sorted(rows, key=lambda row: row["status"])
        return {self._ontology.term(row["finding"]): row["status"] for row in ordered}

    def _boxes_of(self, item: Row, term: str) -> list[list[float]]:
        rows = [r for r in self._rows("boxes", item) if self._ontology.term(r["finding"]) == term]
        return [[row[edge] for edge in EDGES] for row in rows]

    def _rows(self, table: str, item: Row) -> list[Row]:
        return self._tables[table].get(item["image_id"], [])


def _encloses(drawn: list[float], box: list[float]) -> bool:
    """The drawn box is rounded to a tenth of a pixel."""
    gaps = [box[0] - drawn[0], box[1] - drawn[1], drawn[2] - box[2], drawn[3] - box[3]]
    return min(gaps) > -0.1 and area(box) >= area(drawn) / 3


def _prepare(items: list[Row], facts: Facts) -> Deriver:
    return _Films(items, facts).derive


CXRBENCH = KeyCheck("cxrbench", _prepare)
