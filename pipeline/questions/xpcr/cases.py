"""A case as a value for each column, and cases from a manifest's own columns."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from pipeline.common.errors import CxrforgeError
from pipeline.questions.suite import Material
from pipeline.questions.xpcr.chain import Chain
from pipeline.tables.schema import Row


@dataclass(frozen=True)
class ChainCase:
    film: Row
    values: dict[str, str]
    evidence: list[Row]
    basis: str
    # By column: other values that might be true as well, and so cannot be offered as wrong.
    arguable: dict[str, set[str]] = field(default_factory=dict)
    # What a question's template may name. Those of cases that share options are joined.
    context: dict[str, str] = field(default_factory=dict)
    # By column: a whole scale to offer, where an earlier answer would else settle the choice.
    scales: dict[str, list[str]] = field(default_factory=dict)

    def rules_out(self, column: str, value: str) -> bool:
        return value != self.values.get(column) and value not in self.arguable.get(column, ())


def attribute_cases(chain: Chain, material: Material) -> tuple[list[ChainCase], list[str]]:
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
    cases, lacking = [], Counter[str]()
    for name, own in cells.items():
        values = _derived(own, chain, material) | own
        if missing := [stage.column for stage in chain.stages if stage.column not in values]:
            lacking[missing[0]] += 1
        else:
            evidence = [
                {"table": "attributes", "image_id": name, "name": c, "value": v}
                for c, v in own.items()
                if c in {s.column for s in chain.stages}
            ]
            cases.append(ChainCase(material.films[name], values, evidence, "record"))
    return cases, _other_modalities(chain, material) + [
        f"{count:,} images have no {column}"
        + (f", nor a {derived.column} that qc_rules/grading.toml knows." if derived else ".")
        for column, count in sorted(lacking.items())
        for derived in [chain.derived.get(column)]
    ]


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
