"""A chain, declared as data over the columns of a table."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from pipeline.common.errors import CxrforgeError
from pipeline.common.toml_files import Section, read_toml, validated
from pipeline.questions.templating import check_syntax
from pipeline.sources.csv_table import column_name

FOLDER = Path(__file__).with_name("chains")
EVEN_ODDS = 0.5
Tier = Literal["resident", "attending", "specialist"]
Column = Annotated[str, AfterValidator(column_name)]
Template = Annotated[str, AfterValidator(check_syntax)]
Phrasings = Annotated[tuple[Template, ...], Field(min_length=1)]


class Stage(Section):
    column: Column
    tier: Tier
    question: Phrasings
    # No answer of this stage is right in more than this share of the chains.
    max_share: float = Field(default=EVEN_ODDS, ge=EVEN_ODDS, lt=1)
    # Later columns, within each of whose values this stage is balanced too.
    independent_of: tuple[Column, ...] = ()


class Derived(Section):
    """Fills an empty cell from another column, through a lookup of `qc_rules/grading.toml`."""

    column: Column
    lookup: str


class CrossQuestion(Section):
    tier: Tier
    question: Phrasings
    # Filled from `first` and `second`, the columns of the case's two images.
    answer: Template
    # The answer is one of this column's values, or stands for one.
    column: Column
    shows: Literal[1, 2] = 2
    # Columns in which the two images must not contradict each other.
    agree: tuple[Column, ...] = ()


class Chain(Section):
    name: str = Field(pattern=r"^[a-z][a-z0-9_]*$")
    table: Literal["attributes", "findings"] = "attributes"
    needs: str = "a manifest with the columns that its stages name"
    # Of `images.modality`. With none listed, any will do.
    modalities: tuple[str, ...] = ()
    # Columns of `images` within each of whose values every stage is balanced.
    match: tuple[Literal["view", "modality", "sex"], ...] = ()
    stages: tuple[Stage, ...] = Field(min_length=2)
    derived: dict[Column, Derived] = Field(default_factory=dict)
    cross: dict[str, CrossQuestion] = Field(default_factory=dict)
    # For the findings table: each task's text for each column.
    words: dict[str, dict[str, str]] = Field(default_factory=dict)


def load_chains(own: Sequence[Path]) -> list[Chain]:
    """A user's chain replaces a bundled one of the same name."""
    paths = [*sorted(FOLDER.glob("*.toml")), *own]
    chains = {}
    for path in paths:
        chain = validated(Chain, read_toml(path), path)
        if chain.table == "findings" and path.parent != FOLDER:
            raise CxrforgeError(f"{path}: a chain of your own reads a manifest. Remove `table`.")
        chains[chain.name] = chain
    return list(chains.values())
