"""A case as an answer for each stage, and cases from a manifest's own columns."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from pipeline.common.errors import CxrforgeError
from pipeline.questions.suite import Material
from pipeline.questions.xpcr.chain import Chain
from pipeline.tables.schema import Row

MAX_OPTIONS = 5


@dataclass(frozen=True)
class ChainCase:
    film: Row
    values: dict[str, str]
    evidence: list[Row]
    basis: str
    # By column, for each stage that the case is asked.
    options: dict[str, tuple[str, ...]] = field(default_factory=dict)
    # Columns whose answers follow from earlier ones.
    settled: frozenset[str] = frozenset()
    # By column: other values that might be true as well, and so cannot be offered as wrong.
    arguable: dict[str, set[str]] = field(default_factory=dict)
    # What a question's template may name.
    context: dict[str, str] = field(default_factory=dict)
    # Whatever those questions name that differs between cases, and so might give an answer away.
    named: tuple[str, ...] = ()
    # More columns for its rows of `items`.
    columns: Row = field(default_factory=dict)
    # What it is about, where one film may give several cases.
    subject: tuple[str, ...] = ()

    def rules_out(self, column: str, value: str) -> bool:
        return value != self.values.get(column) and value not in self.arguable.get(column, ())


def attribute_cases(chain: Chain, material: Material) -> tuple[list[ChainCase], list[str]]:
    """An image is asked the stages for which it has a value, if that column varies."""
    cells = _cells(chain, material)
    values = {name: _derived(own, chain, material) | own for name, own in cells.items()}
    columns = [stage.column for stage in chain.stages]
    choices = {
        column: _choices({own[column] for own in values.values() if column in own}, material)
        for column in columns
    }
    cases = []
    for name, own in values.items():
        options = {c: choices[c][own[c]] for c in columns if own.get(c) in choices[c]}
        evidence = [
            {"table": "attributes", "image_id": name, "name": column, "value": value}
            for column, value in cells[name].items()
            if column in columns
        ]
        derived = frozenset(options.keys() - cells[name].keys())
        cases.append(ChainCase(material.films[name], own, evidence, "record", options, derived))
    return cases, [*_other_modalities(chain, material), *_unasked_stages(chain, cases)]


def _cells(chain: Chain, material: Material) -> dict[str, dict[str, str]]:
    cells: dict[str, dict[str, str]] = defaultdict(dict)
    spellings: dict[tuple[str, str], str] = {}
    for row in material.tables.read("attributes").to_pylist():
        film = material.films.get(row["image_id"])
        if film and (not chain.modalities or film["modality"] in chain.modalities):
            # "Mild" and "mild " are one value, and never each other's wrong option.
            text = spellings.setdefault(
                (row["name"], _plain(row["value"])), " ".join(row["value"].split())
            )
            cells[row["image_id"]][row["name"]] = text
    return cells


def _choices(values: set[str], material: Material) -> dict[str, tuple[str, ...]]:
    """The options that go with each value. Many values are dealt into sets that never mix."""
    ordered, sets = sorted(values, key=material.rank), math.ceil(len(values) / MAX_OPTIONS)
    dealt = (tuple(sorted(ordered[start::sets])) for start in range(sets))
    return {value: options for options in dealt for value in options if len(options) > 1}


def _unasked_stages(chain: Chain, cases: list[ChainCase]) -> Iterator[str]:
    for column in (stage.column for stage in chain.stages):
        if lacking := sum(column not in case.values for case in cases):
            derived = chain.derived.get(column)
            nor = f", nor a {derived.column} that qc_rules/grading.toml knows" if derived else ""
            yield f"{lacking:,} images have no {column}{nor}, so they skip that stage."
        if lacking < len(cases) and not any(column in case.options for case in cases):
            yield f"every image has the same {column}, so that stage is not asked."


def _other_modalities(chain: Chain, material: Material) -> list[str]:
    found = Counter(film["modality"] for film in material.films.values() if film["modality"])
    return [
        f"{count:,} images are left out, since their modality '{name}' is none of "
        f"{', '.join(chain.modalities)}."
        for name, count in sorted(found.items())
        if chain.modalities and name not in chain.modalities
    ]


def _derived(values: dict[str, str], chain: Chain, material: Material) -> dict[str, str]:
    found = {}
    for column, derived in chain.derived.items():
        if (lookup := material.rules.grading.lookups.get(derived.lookup)) is None:
            raise CxrforgeError(
                f"The chain '{chain.name}' names the lookup '{derived.lookup}'. Add it to the "
                f"settings as [rules.grading.lookups.{derived.lookup}]."
            )
        given = _plain(values.get(derived.column, ""))
        for text, keys in lookup.values.items():
            if given in map(_plain, keys):
                found[column] = text
    return found


def _plain(text: str) -> str:
    return " ".join(text.casefold().replace("_", " ").split()).removesuffix(".0")
