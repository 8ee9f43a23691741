"""What a chest film is known to show, and where: from our measurements, and people's boxes."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.common.errors import CxrforgeError
from pipeline.common.toml_files import suggestion
from pipeline.qc.suite_rules import Lesion
from pipeline.questions.labels import Labelled, Labels
from pipeline.questions.suite import Material
from pipeline.segmentation.marks import SIDES
from pipeline.tables.schema import Row

# Shares of the lungs' height, from the apex. The hila lie in the middle zone.
ZONES = {"upper": (-1.0, 0.33), "middle": (0.33, 0.6), "lower": (0.6, 2.0)}
# The hila start near the carina, whose median on NIH's films is here. Higher up, "above the hila"
# is a fair answer even within the middle zone.
ARGUABLE_ZONES = ZONES | {"upper": (-1.0, 0.43)}
# A box is in the zone that holds this share of its height, and clear of one that holds this little.
IN_ZONE, CLEAR_OF_ZONE = 0.6, 0.25
# A finding is on the side that holds this share of its width.
ON_ONE_SIDE = 0.58
# People draw loose boxes, so a lesion may be anything between these shares of its box.
BOX_FIT = (0.85, 1.05)
LIMIT_KEYS = ("abnormal_from", "deviated_beyond")
LUNG_ENDS = [f"{end}_{side}_lung" for end in ("apex", "side", "bottom") for side in SIDES]
SPINE = "midline_bottom"
Points = Mapping[str, Row]


@dataclass(frozen=True)
class Structure:
    # The two of the task's landmarks that tell its side.
    edges: tuple[str, str]
    # The zone that it is asked in, then any other that it reaches well into.
    zones: tuple[str, ...]


STRUCTURES = {
    "cardiomegaly": Structure(("heart_xmin", "heart_xmax"), ("lower",)),
    "mediastinal_widening": Structure(("mediastinum_xmin", "mediastinum_xmax"), ("upper",)),
    "trachea_deviation": Structure(("trachea_xmin", "trachea_xmax"), ("upper",)),
    "aortic_knob_enlargement": Structure(("aortic_knob_xmin", "aortic_knob_xmax"), ("upper",)),
    "descending_aorta_enlargement": Structure(
        ("desc_aorta_xmin", "desc_aorta_xmax"), ("lower", "middle")
    ),
    "descending_aorta_tortuous": Structure(("point_3", "point_5"), ("lower", "middle")),
}


@dataclass(frozen=True)
class Abnormality:
    # A task, or a lesion of `qc_rules/grading.toml`.
    name: str
    zone: str
    side: str
    grade: str
    # Other zones that it reaches well into.
    reaches: frozenset[str]
    # For a lesion: its box, and the term of `qc_rules/findings.toml` that the box is of.
    box: list[float] | None = None
    term: str | None = None


@dataclass
class Survey:
    """One film. A name that is doubtful in any way is neither found nor absent."""

    found: list[Abnormality] = field(default_factory=list)
    absent: set[str] = field(default_factory=set)


class Surveyor:
    def __init__(self, material: Material, image_ids: list[str]) -> None:
        self._material, rules = material, material.rules.grading.chest
        self.tasks = [t for t in STRUCTURES if t in rules.steps and material.releases(t)]
        self.lesions = _boxed_lesions(material)
        self._labels = Labels(material) if self.lesions else None
        self._ancestors = self._labels.relations.ancestors if self._labels else {}
        films = self._labels.films if self._labels else []
        self._labelled = {each.film["image_id"]: each for each in films}
        self._points = _points(material, image_ids, self.tasks)

    def zones_of(self, name: str) -> tuple[str, ...]:
        return self.lesions[name].zones if name in self.lesions else STRUCTURES[name].zones

    def grade_starts(self, name: str, view: str) -> dict[str, float]:
        """Lowest first, in the unit of the index."""
        if name in self.lesions:
            return dict(sorted(self.lesions[name].grades.items(), key=lambda pair: pair[1]))
        rules = self._material.rules
        limits = rules.tasks[name].threshold.values
        limit = next(limits[key] for key in (view, *LIMIT_KEYS) if key in limits)
        beyond = rules.grading.chest.steps[name].grades or rules.grading.chest.grades
        return {
            g: round(limit * (1 + beyond[g]), 3) for g in sorted(beyond, key=beyond.__getitem__)
        }

    def survey(self, film: Row, view: str, findings: dict[str, Row]) -> Survey | None:
        """None for a film whose lungs were not found."""
        points = self._points.get(film["image_id"], {})
        if not all(f"inclusion {end}" in points for end in LUNG_ENDS):
            return None
        survey, labelled = Survey(), self._labelled.get(film["image_id"])
        terms = self._material.rules.findings.terms
        named = labelled.present | labelled.uncertain if labelled else set()
        for task in self.tasks:
            is_abnormal = clearly_abnormal(findings.get(task))
            if is_abnormal and (found := self._measured(findings[task], view, points)):
                survey.found.append(found)
            elif is_abnormal is False and not any(task in terms[t].measured_by for t in named):
                survey.absent.add(task)
        if self._labels and labelled:
            # Only a report that names nothing may have said "no change" of an old finding.
            labelled = replace(labelled, suspected=set()) if labelled.present else labelled
            for name, lesion in self.lesions.items():
                if _is_absent(lesion, labelled, self._labels, view):
                    survey.absent.add(name)
                elif found := self._boxed(name, labelled, points):
                    survey.found.append(found)
        return survey

    def _measured(self, finding: Row, view: str, points: Points) -> Abnormality | None:
        task = finding["task"]
        zone, *reaches = STRUCTURES[task].zones
        edges = (points.get(f"{task} {name}") for name in STRUCTURES[task].edges)
        # The trachea's own finding says which way it is deviated.
        side = finding["detail"] or _side([edge["x"] for edge in edges if edge], zone, points)
        value, margin = abs(finding["value"]), finding["uncertainty"] / 2
        grade = _grade(self.grade_starts(task, view), value - margin, value + margin)
        if side in SIDES and grade:
            return Abnormality(task, zone, str(side), grade, frozenset(reaches))
        return None

    def _boxed(self, name: str, labelled: Labelled, points: Points) -> Abnormality | None:
        """Every box of the lesion must give the same answers."""
        terms = (labelled.present | labelled.uncertain) & set(self.lesions[name].terms)
        # A mass that nobody boxed may lie anywhere, whatever the nodule's box says.
        boxed = terms & labelled.boxes.keys()
        implied = {above for term in boxed for above in self._ancestors[term]}
        if labelled.uncertain & terms or terms - boxed - implied:
            return None
        found = [
            self._in_box(name, term, box, labelled.film, points)
            for term in sorted(terms)
            for box in labelled.boxes.get(term, [])
        ]
        answers = {each and (each.zone, each.side, each.grade, each.reaches) for each in found}
        return found[0] if len(answers) == 1 else None

    def _in_box(
        self, name: str, term: str, box: list[float], film: Row, points: Points
    ) -> Abnormality | None:
        x_min, y_min, x_max, y_max = box
        rows = [points[f"inclusion {end}"]["y"] for end in LUNG_ENDS]
        top, bottom = ((y - min(rows)) / (max(rows) - min(rows)) for y in (y_min, y_max))
        shares, arguable = (_shares(top, bottom, zones) for zones in (ZONES, ARGUABLE_ZONES))
        zone = max(shares, key=shares.__getitem__)
        reaches = frozenset(other for other in ZONES if arguable[other] > CLEAR_OF_ZONE) - {zone}
        right, left = _chest_walls(points)
        size = max(x_max - x_min, (y_max - y_min) * (film["pixel_aspect"] or 1)) / (left - right)
        grade = _grade(self.grade_starts(name, ""), *(size * fit for fit in BOX_FIT))
        side = _side([x_min, x_max], zone, points)
        if side and grade and shares[zone] >= IN_ZONE and zone in self.lesions[name].zones:
            return Abnormality(name, zone, side, grade, reaches, box, term)
        return None


def _shares(top: float, bottom: float, zones: dict[str, tuple[float, float]]) -> dict[str, float]:
    """How much of a box's height lies in each zone."""
    return {
        zone: (min(bottom, end) - max(top, start)) / (bottom - top)
        for zone, (start, end) in zones.items()
    }


def clearly_abnormal(finding: Row | None) -> bool | None:
    """None if the film failed the task's QC, or is borderline."""
    return None if finding is None or finding["borderline"] else finding["abnormal"]


def _is_absent(lesion: Lesion, labelled: Labelled, labels: Labels, view: str) -> bool:
    is_silence = labelled.origin == "mined" and not labelled.said_absent & set(lesion.terms)
    if is_silence and view == "AP" and lesion.unreported_at_bedside:
        return False
    return all(labels.rules_out(labelled, term) for term in lesion.terms)


def _boxed_lesions(material: Material) -> dict[str, Lesion]:
    """Those of which this collection has boxes. Its silence on any other means nothing."""
    ontology, lesions = material.rules.findings, material.rules.grading.chest.lesions
    for name, lesion in lesions.items():
        for term in sorted(set(lesion.terms) - ontology.terms.keys()):
            raise CxrforgeError(
                f"rules.grading.chest.lesions: '{name}' names '{term}', which is no term of "
                f"findings.toml. {suggestion(term, ontology.terms)}"
            )
    rows = material.tables.rows("boxes", ["image_id", "finding"])
    boxed = {ontology.term(row["finding"]) for row in rows if row["image_id"] in material.films}
    return {name: lesion for name, lesion in lesions.items() if boxed & set(lesion.terms)}


def _points(material: Material, image_ids: list[str], tasks: list[str]) -> dict[str, Points]:
    """By film, then by task and name."""
    edges = [name for task in tasks for name in STRUCTURES[task].edges]
    wanted = (
        pc.field("task").isin(["inclusion", "trachea_deviation", *tasks])
        & pc.field("name").isin([*LUNG_ENDS, SPINE, *edges])
        & pc.field("image_id").isin(pa.array(image_ids, pa.string()))
    )
    points: dict[str, dict[str, Row]] = defaultdict(dict)
    for row in material.tables.rows("landmarks", ["image_id", "task", "name", "x", "y"], wanted):
        points[row["image_id"]][f"{row['task']} {row['name']}"] = {"x": row["x"], "y": row["y"]}
    return dict(points)


def _chest_walls(points: Points) -> tuple[float, float]:
    return points["inclusion side_right_lung"]["x"], points["inclusion side_left_lung"]["x"]


def _side(edges: list[float], zone: str, points: Points) -> str | None:
    """The spinous processes are marked only in the upper chest. Elsewhere, the chest's middle."""
    if len(set(edges)) < 2:
        return None
    spine = points.get(f"trachea_deviation {SPINE}") if zone == "upper" else None
    midline = spine["x"] if spine else sum(_chest_walls(points)) / 2
    on_the_right = (midline - min(edges)) / (max(edges) - min(edges))
    if on_the_right >= ON_ONE_SIDE:
        return "right"
    return "left" if 1 - on_the_right >= ON_ONE_SIDE else None


def _grade(starts: dict[str, float], low: float, high: float) -> str | None:
    """None if the edge between two grades lies between `low` and `high`."""
    lowest, *higher = starts
    first, second = (
        [lowest, *(grade for grade in higher if value >= starts[grade])][-1]
        for value in (low, high)
    )
    return first if first == second else None
