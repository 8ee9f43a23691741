"""What a released case rests on. It stays in later releases while none of that changes."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.common.fingerprint import code_digest, digest
from pipeline.common.text_files import read_text
from pipeline.questions.suite import Material
from pipeline.release.cases import Case
from pipeline.release.key_checks import Facts, wrong_keys
from pipeline.tables.schema import SCHEMAS, Row
from pipeline.tasks.own import own_tasks_digest

# Not the order of visits, which an earlier film that arrives late would renumber.
FILM_FACTS = ("sha256", "path", "patient_id", "study_id", "split", "view", "modality", "day")
STATED = ("labels", "boxes", "mentions", "attributes", "source_questions")
# These say how far a finding is trusted, and not what it is.
TRUST = ("verified", "status", "basis")
MEASURED, CORRECTED = "measurement", "reader"
# All that a change between two visits takes from each film's finding.
READING = ("value", "uncertainty", "qc_passed")


def recipe(suite: str, material: Material) -> str:
    """All that shapes a suite's cases, apart from the films and the tasks' own rules."""
    rules, settings = material.rules.model_dump(), material.settings
    model = settings.language_model
    own: dict[str, object] = {
        "mmxu": [rules["change"], model and model.model_dump(include={"model", "reword", "check"})],
        "cxrbench": rules["findings"],
        "xpcr": [rules["grading"], rules["findings"], list(map(read_text, settings.chains))],
    }
    code = code_digest("questions/**/*.py", "questions/**/*.toml"), own_tasks_digest("*.toml")
    return digest(code, settings.seed, material.rules.visible_edges, _unexplained(own.get(suite)))


def _unexplained(value: object) -> object:
    """Without the prose that explains a rule."""
    if isinstance(value, dict):
        return {k: _unexplained(v) for k, v in value.items() if k not in ("reason", "source")}
    return list(map(_unexplained, value)) if isinstance(value, list) else value


def key_faults(items: list[Row], material: Material, pictures: dict[str, Row]) -> Iterator[str]:
    """The key check. A measurement is checked alike, whoever placed its landmarks."""
    measured = [i | {"basis": MEASURED} if i["basis"] == CORRECTED else i for i in items]
    return wrong_keys(measured, Facts(material.tables, material.rules, pictures))


class Grounds:
    """Today's rows for everything that some cases rest on."""

    def __init__(self, cases: list[Case], material: Material, pictures: Mapping[str, Row]) -> None:
        self._material = material
        self._by_path = {film["path"]: name for name, film in material.films.items()}
        self._pictures = pictures
        findings: set[tuple[str, str]] = set()
        stated = defaultdict(set)
        for case in cases:
            evidence = case.evidence
            findings.update((name, task) for name, task, _ in self._cited_findings(evidence))
            for table, name in _cited_statements(evidence):
                stated[table].add(name)
        self._stated = {
            table: material.tables.by_image(table, ids) for table, ids in stated.items()
        }
        films = pc.field("image_id").isin(pa.array({name for name, _ in findings}, pa.string()))
        self._findings = {
            key: row
            for row in material.tables.rows("findings", where=films)
            if (key := (row["image_id"], row["task"])) in findings
        }

    def films(self, case: Case) -> list[Row | None]:
        """Those that it shows, with None for one that may no longer be asked about."""
        shown = (
            self._pictures[path]["image_id"] if path in self._pictures else self._by_path.get(path)
            for item in case.items
            for path in item["images"]
        )
        names = dict.fromkeys([case["image_id"], *shown])
        return [self._material.films.get(name or "") for name in names]

    def is_rejected(self, case: Case) -> bool:
        cited = [(task, name) for name, task, _ in self._cited_findings(case.evidence)]
        own = case["task"], case["image_id"]
        return any(each in self._material.rejected for each in (own, *cited))

    def state(self, case: Case) -> str:
        material, evidence = self._material, case.evidence
        films = [
            film and [film["image_id"] in material.frontal_films, *map(film.get, FILM_FACTS)]
            for film in self.films(case)
        ]
        findings = [
            row and [material.releases(task) or row["verified"], *map(row.get, columns)]
            for name, task, columns in self._cited_findings(evidence)
            for row in [self._findings.get((name, task))]
        ]
        tasks = sorted({row.get("task", "") for row in evidence if row["table"] == "qc_rules"})
        rules = material.rules.tasks
        thresholds = [rules[task].threshold.values for task in tasks if task in rules]
        stated = [self._stated[table].get(name) for table, name in _cited_statements(evidence)]
        quotes_reports = case["suite"] == "mmxu" and material.settings.include_reports
        return digest(films, findings, thresholds, stated, quotes_reports)

    def mark_basis(self, case: Case) -> None:
        """A measured case is a reader's if a person corrected any finding that it cites."""
        cited = self._cited_findings(case.evidence)
        rows = (self._findings.get((name, task), {}) for name, task, _ in cited)
        basis = CORRECTED if any(row.get("basis") == CORRECTED for row in rows) else MEASURED
        for item in case.items:
            if item["basis"] in (MEASURED, CORRECTED):
                item["basis"] = basis

    def refreshed(self, case: Case) -> Case:
        """With evidence that quotes today's rows, such as a finding that has been verified."""
        texts = {
            text: json.dumps(list(map(self._today, json.loads(text))))
            for text in {item["evidence"] for item in case.items}
        }
        return Case([item | {"evidence": texts[item["evidence"]]} for item in case.items])

    def _today(self, cited: Row) -> Row:
        row: Row = {}
        if cited["table"] == "images":
            row = self._material.films.get(cited.get("image_id", ""), {})
        elif cited["table"] == "findings":
            row = self._findings.get((cited["image_id"], cited["task"]), {})
        return {column: row.get(column, value) for column, value in cited.items()}

    def _cited_findings(self, evidence: list[Row]) -> list[tuple[str, str, tuple[str, ...]]]:
        """The image id and task of each, with the columns that the case rests on."""
        found: set[tuple[str, str, tuple[str, ...]]] = set()
        for row in evidence:
            if row["table"] == "findings":
                columns = (row.keys() & SCHEMAS["findings"].names) - set(TRUST)
                found.add((row["image_id"], row["task"], tuple(sorted(columns | {"qc_passed"}))))
            elif row["table"] == "comparisons" and row["basis"] == "measurement":
                task = self._material.rules.change.measures[row["finding"]].task
                found.update((row[film], task, READING) for film in ("prior_image_id", "image_id"))
        return sorted(found)


def _cited_statements(evidence: list[Row]) -> list[tuple[str, str]]:
    """The table and image id of whatever the source itself says."""
    return sorted({(row["table"], row["image_id"]) for row in evidence if row["table"] in STATED})
