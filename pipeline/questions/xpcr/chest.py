"""Cases for the chest chain: one abnormality of a film, with its answers and its options."""

import json
from collections import defaultdict
from collections.abc import Iterator

import pyarrow.compute as pc

from pipeline.questions.item import cited
from pipeline.questions.suite import Material
from pipeline.questions.templating import fill
from pipeline.questions.xpcr.abnormalities import (
    STRUCTURES,
    ZONES,
    Abnormality,
    Surveyor,
    clearly_abnormal,
)
from pipeline.questions.xpcr.cases import ChainCase
from pipeline.questions.xpcr.chain import Chain
from pipeline.tables.schema import Row

COLUMNS = ["image_id", "task", "value", "uncertainty", "abnormal", "borderline", "detail"]
ADEQUATE, VIEWS = "adequate", ("PA", "AP")
# With this share of the field beyond every lung, none is cut off, though an angle may be hidden.
WIDE_MARGIN = 0.05


def chest_cases(chain: Chain, material: Material) -> tuple[list[ChainCase], list[str]]:
    checks = [task for task in chain.words["checked"] if material.releases(task)]
    boxed = material.tables.read("boxes", ["image_id"])["image_id"].to_pylist()
    ill = _clearly_abnormal_in(material, list(filter(material.releases, STRUCTURES))) | set(boxed)
    films = released_findings(material, [*checks, "projection", *STRUCTURES], ill)
    qualities = {name: _quality(checks, findings) for name, findings in films.items()}
    # An experimental task cannot key a fault, but it can keep a film from being adequate.
    suspect = _clearly_abnormal_in(material, [t for t in chain.words["checked"] if t not in checks])
    judged = [
        name
        for name, quality in qualities.items()
        if quality and not (quality == ADEQUATE and name in suspect)
    ]
    writer = _CaseWriter(chain, material, checks, Surveyor(material, judged))
    cases = (writer.cases(material.films[n], str(qualities[n]), films[n]) for n in judged)
    return [case for own in cases for case in own], []


def released_findings(
    material: Material, tasks: list[str], image_ids: set[str]
) -> dict[str, dict[str, Row]]:
    """By film and task. A finding that a reviewer rejected is left out."""
    wanted = pc.field("task").isin([task for task in tasks if material.releases(task)] or [""])
    wanted &= pc.field("image_id").isin(list(image_ids) or [""])
    films: dict[str, dict[str, Row]] = defaultdict(dict)
    for row in material.tables.rows("findings", COLUMNS, wanted):
        name, task = row["image_id"], row["task"]
        if name in material.frontal_films and (task, name) not in material.rejected:
            films[name][task] = row
    return films


def _clearly_abnormal_in(material: Material, tasks: list[str]) -> set[str]:
    wanted = pc.field("task").isin(tasks or [""]) & pc.field("abnormal") & ~pc.field("borderline")
    return {row["image_id"] for row in material.tables.rows("findings", ["image_id"], wanted)}


def _quality(checks: list[str], findings: dict[str, Row]) -> str | None:
    """The first fault, in the order that the question gives. None if that is not clear."""
    quality: str | None = ADEQUATE if checks else None
    for task in checks:
        finding = findings.get(task)
        if is_fault := clearly_abnormal(finding):
            return task
        if is_fault is None:
            if task != "inclusion" or not finding or (finding["value"] or 0) < WIDE_MARGIN:
                return None
            # A later fault can still be the first, but the film cannot be called adequate.
            quality = None
    return quality


def _view(film: Row, projection: Row | None) -> str | None:
    """The recorded view or the scapulae's, unless they disagree."""
    looks_ap = clearly_abnormal(projection)
    views = {film["view"]} & set(VIEWS)
    views |= set() if looks_ap is None else {"AP" if looks_ap else "PA"}
    return views.pop() if len(views) == 1 else None


class _CaseWriter:
    def __init__(
        self, chain: Chain, material: Material, checks: list[str], surveyor: Surveyor
    ) -> None:
        self._words, self._material, self._surveyor = chain.words, material, surveyor
        self._checks, self._names = checks, [*surveyor.tasks, *surveyor.lesions]
        self._scales = {name: self._scale(name) for name in self._names}
        self._criteria = {name: self._criterion(name) for name in self._names}

    def cases(self, film: Row, quality: str, findings: dict[str, Row]) -> Iterator[ChainCase]:
        """One for each abnormality that can be asked about. At most one of them will be.

        The film may show others. So the questions name only this one and those that are absent.
        """
        view = _view(film, findings.get("projection"))
        if not view or not (survey := self._surveyor.survey(film, view, findings)):
            return
        for focus in survey.found:
            sought = [name for name in self._names if name == focus.name or name in survey.absent]
            diagnoses = self._diagnoses(focus, sought)
            zones = {zone for name in sought for zone in self._surveyor.zones_of(name)}
            if len(diagnoses) > 1 and len(zones) > 1:
                yield self._case(film, quality, view, focus, sought, diagnoses, findings)

    def _possible_in(self, zone: str) -> list[str]:
        return [name for name in self._names if zone in self._surveyor.zones_of(name)]

    def _diagnoses(self, focus: Abnormality, sought: list[str]) -> list[str]:
        """Those that could lie in its zone. One with no rival there is offered with the others."""
        possible = self._possible_in(focus.zone)
        return [name for name in sought if name in possible or len(possible) == 1]

    def _settled(self, zone: str) -> frozenset[str]:
        """Without boxes, only the heart and the aorta can be in the lower zone: both are left."""
        possible = self._possible_in(zone)
        follows = {
            "side": zone == "lower" and not self._surveyor.lesions.keys() & set(possible),
            "diagnosis": len(possible) == 1,
            "decision": True,
        }
        return frozenset(column for column, is_settled in follows.items() if is_settled)

    def _case(
        self,
        film: Row,
        quality: str,
        view: str,
        focus: Abnormality,
        sought: list[str],
        diagnoses: list[str],
        findings: dict[str, Row],
    ) -> ChainCase:
        words, grades = self._words, list(self._surveyor.grade_starts(focus.name, view))
        steps = self._steps(focus.name)
        values = {
            "quality": words["quality"][quality],
            "region": words["zones"][focus.zone],
            "side": words["sides"][focus.side],
            "diagnosis": self._diagnosis(focus.name),
            "grade": focus.grade,
            "decision": steps[_decision(grades, focus.grade, quality, view)],
        }
        options = {
            "quality": tuple(words["quality"][each] for each in (ADEQUATE, *self._checks)),
            "region": tuple(words["zones"][zone] for zone in ZONES if zone not in focus.reaches),
            "side": tuple(words["sides"].values()),
            "diagnosis": tuple(map(self._diagnosis, diagnoses)),
            "grade": tuple(grades),
            "decision": tuple(steps.values()),
        }
        context = {
            "checked": _in_a_row([words["checked"][task] for task in self._checks]),
            "sought": "; ".join(self._criteria[name] for name in sought),
            "scales": " ".join(self._scales[name] for name in diagnoses),
            "lowest": grades[0].lower(),
            "highest": grades[-1].lower(),
        }
        tasks = dict.fromkeys([focus.name, *sought, *self._checks, "projection"])
        evidence = [cited("findings", findings[task]) for task in tasks if task in findings]
        columns = {"finding": values["diagnosis"].lower()}
        if focus.box:
            owner = {"table": "boxes", "image_id": film["image_id"]}
            evidence.insert(0, owner | {"finding": focus.term, "box": focus.box})
            columns["details"] = json.dumps({"box": focus.box})
        basis = "person" if focus.box else "measurement"
        return ChainCase(
            film,
            values,
            evidence,
            basis,
            options,
            settled=self._settled(focus.zone),
            context=context,
            named=tuple(sought),
            columns=columns,
            subject=(focus.name,),
        )

    def _diagnosis(self, name: str) -> str:
        return name if name in self._surveyor.lesions else self._words[name]["diagnosis"]

    def _steps(self, name: str) -> dict[str, str]:
        rules = self._material.rules.grading.chest
        step = (rules.lesions.get(name) or rules.steps[name]).next_step
        return {key: fill(text, step=step) for key, text in self._words["decisions"].items()}

    def _by_view(self, name: str, describe: str) -> str:
        """A template's text for the grades' starts, once or else for each view."""
        texts = {
            view: fill(describe, starts=self._surveyor.grade_starts(name, view)) for view in VIEWS
        }
        if len(set(texts.values())) == 1:
            return texts["PA"]
        return fill(self._words["scale"]["by_view"], **texts)

    def _criterion(self, name: str) -> str:
        if name in self._surveyor.lesions:
            return name.lower()
        limit = self._by_view(name, self._words["scale"]["limit"])
        return fill(self._words["scale"]["criterion"], limit=limit, **self._words[name])

    def _scale(self, name: str) -> str:
        words = self._words["scale"]
        index = words["box_index"] if name in self._surveyor.lesions else self._words[name]["index"]
        bands = self._by_view(name, words["bands"])
        return fill(words["text"], diagnosis=self._diagnosis(name), index=index, bands=bands)


def _decision(grades: list[str], grade: str, quality: str, view: str) -> str:
    """The rule that the last question states."""
    if grade == grades[-1]:
        return "urgent"
    if quality != ADEQUATE:
        return "repeat"
    if view == "AP":
        return "confirm"
    return "follow" if grade == grades[0] else "routine"


def _in_a_row(words: list[str]) -> str:
    *others, last = words
    return f"{', '.join(others)} and {last}" if others else last
