"""Change that is measured from the pixels, between films that can be compared."""

import math
from collections import defaultdict
from collections.abc import Iterator

import pyarrow.compute as pc

from pipeline.qc.suite_rules import Measure, Seen
from pipeline.questions.mmxu.candidate import UNCHANGED, Comparison, pair_fault
from pipeline.questions.suite import Material
from pipeline.tables.schema import Row
from pipeline.tasks.stage import squash

# A patient with a hundred films would otherwise give five thousand pairs.
NEAREST_PRIORS = 8
PIXEL_SHAPE_TOLERANCE = 0.02
Reading = tuple[float, float]


def measured_candidates(material: Material) -> Iterator[Comparison]:
    patients = defaultdict(list)
    for film in material.films.values():
        if film["view"] != "LATERAL" and not film["modality"]:
            patients[film["patient_id"]].append(film)
    series = [films for films in patients.values() if len({f["study_id"] for f in films}) > 1]
    geometry = {
        name: _measurements(material, rule.task, rule.measurement)
        for name, rule in material.rules.change.comparable.items()
    }
    hidden = {name: _failing(material, rule) for name, rule in material.rules.change.seen.items()}
    for name, measure in material.rules.change.measures.items():
        if measure.enabled and material.releases(measure.task):
            comparer = _Comparer(name, measure, material, geometry, hidden)
            for films in series:
                yield from comparer.within(films)


def judge_change(before: Reading, after: Reading, measure: Measure) -> str | None:
    difference, margin = after[0] - before[0], measure.margin
    doubt = math.hypot(before[1], after[1])
    # The question calls anything under the margin no change, so a key must clear it with room.
    if abs(difference) > max(before[1] + after[1], margin + doubt / 2):
        return measure.rises if difference > 0 else measure.falls
    return UNCHANGED if abs(difference) + doubt < margin else None


class _Comparer:
    def __init__(
        self,
        name: str,
        measure: Measure,
        material: Material,
        geometry: dict[str, dict[str, float]],
        hidden: dict[str, set[str]],
    ) -> None:
        self._name, self._measure, self._rejected = name, measure, material.rejected
        self._tolerances = [
            (rule, geometry[key])
            for key, rule in material.rules.change.comparable.items()
            if key not in measure.ignores and name in (rule.only_for or [name])
        ]
        self._hidden = [
            (rule.reason, hidden[key])
            for key, rule in material.rules.change.seen.items()
            if key not in measure.ignores
        ]
        passed = (pc.field("task") == measure.task) & pc.field("qc_passed")
        if measure.measurement and measure.uncertainty:
            # Another of a task's measurements counts only where the task found nothing amiss.
            sound = passed & ~pc.field("abnormal") & ~pc.field("borderline")
            names = material.tables.read("findings", ["image_id"], sound)["image_id"].to_pylist()
            values = _measurements(material, measure.task, measure.measurement)
            self._readings = {n: (values[n], measure.uncertainty) for n in names if n in values}
        else:
            rows = material.tables.read("findings", ["image_id", "value", "uncertainty"], passed)
            self._readings = {
                r["image_id"]: (r["value"], r["uncertainty"]) for r in rows.to_pylist()
            }

    def within(self, films: list[Row]) -> Iterator[Comparison]:
        usable = [film for film in films if not self._film_fault(film)]
        usable.sort(key=lambda film: -film["visit_order"])
        for film in films:
            fault = self._film_fault(film)
            priors = (
                []
                if fault
                else [p for p in usable if p["view"] == film["view"] and not pair_fault(p, film)]
            )
            if not priors:
                yield self._comparison(
                    film, None, None, fault or "no earlier film of its view passed QC"
                )
            for prior in priors[:NEAREST_PRIORS]:
                readings = self._readings[prior["image_id"]], self._readings[film["image_id"]]
                change = judge_change(*readings, self._measure)
                fault = self._incomparable(prior, film)
                unsure = (
                    None
                    if change
                    else "the difference is neither clearly a change nor clearly none"
                )
                comparison = self._comparison(
                    film, prior, None if fault else change, fault or unsure
                )
                comparison.readings = readings
                yield comparison

    def _comparison(
        self, film: Row, prior: Row | None, change: str | None, discard: str | None
    ) -> Comparison:
        return Comparison(
            "measurement", film, prior, self._measure.region, self._name, change, discard
        )

    def _film_fault(self, film: Row) -> str | None:
        if film["image_id"] not in self._readings:
            return "the film failed this measurement's QC"
        if (self._measure.task, film["image_id"]) in self._rejected:
            return "a reviewer rejected its measurement"
        for reason, films in self._hidden:
            if film["image_id"] in films:
                return reason
        if film["view"] is None:
            return "the view is unknown"
        return "the order of the visits is unknown" if film["visit_order"] is None else None

    def _incomparable(self, prior: Row, film: Row) -> str | None:
        stretch = squash(film) / squash(prior)
        if self._measure.same_pixel_shape and abs(stretch - 1) > PIXEL_SHAPE_TOLERANCE:
            return "the source squashed the two films differently"
        for rule, values in self._tolerances:
            before, after = (values.get(each["image_id"]) for each in (prior, film))
            if before is None or after is None:
                if rule.if_unknown == "pass":
                    continue
                return "the lungs could not be compared"
            if rule.measurement.endswith("_aspect"):
                before, after = before * squash(prior), after * squash(film)
            if abs(after - before) > rule.max_difference:
                return rule.reason
        return None


def _measurements(material: Material, task: str, name: str) -> dict[str, float]:
    wanted = (pc.field("task") == task) & (pc.field("name") == name)
    table = material.tables.read("measurements", ["image_id", "value"], wanted)
    return dict(zip(*table.to_pydict().values(), strict=True))


def _failing(material: Material, seen: Seen) -> set[str]:
    failed = (
        (pc.field("task") == seen.task) & pc.field("rule").isin(seen.rules) & ~pc.field("passed")
    )
    return set(material.tables.read("qc", ["image_id"], failed)["image_id"].to_pylist())
