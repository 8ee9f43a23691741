"""What a source's labels say of each film, and so which findings would surely be wrong for it."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import chain

import pyarrow.compute as pc

from pipeline.qc.suite_rules import Ontology
from pipeline.questions.suite import Material
from pipeline.tables.schema import EDGES, Row

SLICES = ("head", "medium", "tail")
NORMAL = "no disease"
# Cardiothoracic ratios. They are not the cardiomegaly task's thresholds, since an edit of those
# must change no question on labels.
ENLARGED_ON_PA, ENLARGED_ON_AP = 0.5, 0.55


class Relations:
    def __init__(self, ontology: Ontology) -> None:
        self._terms = ontology.terms
        self.ancestors = {name: self._ancestors(name) for name in self._terms}
        # Each term with its parents and children, its lookalikes and their children.
        self.related = {name: {name} for name in self._terms}
        for name, term in self._terms.items():
            children = {
                other for other, above in self.ancestors.items() if above & set(term.resembles)
            }
            for other in self.ancestors[name] | set(term.resembles) | children:
                self.related[name].add(other)
                self.related[other].add(name)

    def _ancestors(self, name: str) -> set[str]:
        found, waiting = set(), list(self._terms[name].parents)
        while waiting:
            if (parent := waiting.pop()) not in found:
                found.add(parent)
                waiting += self._terms[parent].parents
        return found


@dataclass(slots=True)
class Labelled:
    film: Row
    origin: str = "person"
    present: set[str] = field(default_factory=set)
    uncertain: set[str] = field(default_factory=set)
    # Not labelled, but suggested by the patient's other films or by our own measurement.
    suspected: set[str] = field(default_factory=set)
    said_absent: set[str] = field(default_factory=set)
    said_normal: bool = False
    looks_clear: bool = True
    boxes: dict[str, list[list[float]]] = field(default_factory=dict)

    @property
    def is_normal(self) -> bool:
        return self.said_normal and self.looks_clear and not self.possible - {"device"}

    @property
    def possible(self) -> set[str]:
        return self.present | self.uncertain | self.suspected


class Labels:
    def __init__(self, material: Material) -> None:
        self._ontology = ontology = material.rules.findings
        self.relations = Relations(ontology)
        self.vocabulary: set[str] = set()
        films: dict[str, Labelled] = {}
        boxes = [row | {"status": "present"} for row in material.tables.read("boxes").to_pylist()]
        for row in chain(material.tables.rows("labels"), boxes):
            self.vocabulary.add(term := ontology.term(row["finding"]))
            if (film := material.frontal_films.get(row["image_id"])) is not None:
                if row["image_id"] not in films:
                    films[row["image_id"]] = Labelled(film)
                self._add(films[row["image_id"]], term, row)
        _doubt_mined_silence([each for each in films.values() if each.origin == "mined"], material)
        self.unknown = self.vocabulary - {*ontology.terms, *ontology.normal, *ontology.not_findings}
        self.films = [f for f in films.values() if not (f.present | f.uncertain) & self.unknown]
        counts = Counter(term for each in self.films for term in self.visible(each))
        self.slices = slices(counts + Counter({NORMAL: sum(each.is_normal for each in self.films)}))

    def visible(self, labelled: Labelled) -> list[str]:
        """The findings to ask about: the most specific, and none that a reader doubted."""
        implied = {above for term in labelled.present for above in self.relations.ancestors[term]}
        sure = labelled.present - labelled.uncertain - implied
        return sorted(term for term in sure if self._ontology.terms[term].asked)

    def rules_out(self, labelled: Labelled, term: str) -> bool:
        if term == NORMAL:
            return bool(set(self.visible(labelled)) - {"chest tube"}) and not labelled.said_normal
        return not self.relations.related[term] & labelled.possible

    def together(self) -> dict[str, Counter[str]]:
        """How often each finding is on one film with each other."""
        counts: dict[str, Counter[str]] = defaultdict(Counter)
        for each in self.films:
            for term in each.present:
                counts[term].update(each.present - {term})
        return counts

    def _add(self, labelled: Labelled, term: str, row: Row) -> None:
        labelled.origin = row.get("origin", labelled.origin)
        if term in self._ontology.normal:
            labelled.said_normal |= row["status"] == "present"
        elif row["status"] == "absent":
            labelled.said_absent.add(term)
        elif term not in self._ontology.not_findings:
            (labelled.present if row["status"] == "present" else labelled.uncertain).add(term)
            if "x_min" in row:
                labelled.boxes.setdefault(term, []).append([row[edge] for edge in EDGES])


def _doubt_mined_silence(films: list[Labelled], material: Material) -> None:
    """A report that says "no change" is mined as no finding, however ill the patient is."""
    passed = (pc.field("task") == "cardiomegaly") & pc.field("qc_passed")
    hearts = material.tables.rows("findings", ["image_id", "value", "uncertainty"], passed)
    lowest_ratios = {row["image_id"]: row["value"] - row["uncertainty"] for row in hearts}
    history: dict[str, set[str]] = defaultdict(set)
    for each in films:
        history[each.film["patient_id"]] |= each.present
    for each in films:
        name = each.film["image_id"]
        each.suspected = history[each.film["patient_id"]] - each.said_absent
        limit = ENLARGED_ON_PA if each.film["view"] == "PA" else ENLARGED_ON_AP
        if lowest_ratios.get(name, 0) >= limit:
            each.suspected.add("cardiomegaly")
        # That QC needs both lungs aerated and both heart borders in view.
        each.looks_clear = name in lowest_ratios


def slices(counts: Counter[str]) -> dict[str, str]:
    """The commonest third is the head, and the rarest the tail."""
    ranked = sorted(counts, key=lambda name: (-counts[name], name))
    return {name: SLICES[len(SLICES) * place // len(ranked)] for place, name in enumerate(ranked)}


def rarest(names: Iterable[str]) -> str:
    return max(names, key=SLICES.index)
