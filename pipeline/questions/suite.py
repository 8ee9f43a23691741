"""What a suite is given, and what it hands to a release."""

import random
from collections.abc import Callable, Container
from dataclasses import dataclass, field
from functools import cached_property

import pyarrow.compute as pc

from pipeline.common.fingerprint import digest, stable_fraction
from pipeline.imaging.drawing.overlay import Overlay
from pipeline.qc.rules import RuleBook
from pipeline.questions.shapes import film_shapes
from pipeline.settings import ReleaseSettings
from pipeline.tables.published import Tables
from pipeline.tables.schema import Row

RENDERED = "rendered"
REJECTED = "a reviewer rejected it"
SHOWN_PROPERLY = (
    "frontal_view",
    "field_size",
    "not_frontal_chest",
    "upside_down",
    "sideways",
    "negative",
    "mirrored",
)


@dataclass(frozen=True)
class Barred:
    """Stands in for the rejected cases, to make a suite pass over others as well."""

    # From a task and an image id.
    holds: Callable[[str, str], bool]

    def __contains__(self, case: object) -> bool:
        return isinstance(case, tuple) and self.holds(*case)


@dataclass(frozen=True)
class Material:
    tables: Tables
    rules: RuleBook
    settings: ReleaseSettings
    # By image id: the rows of `images` that may be asked about, each with its `split`.
    films: dict[str, Row]
    restricted: bool = False
    # The task and image id of each case that a reviewer rejected. A suite passes over these
    # before it balances its answers.
    rejected: Container[tuple[str, str]] = frozenset()
    # The collection that `films` are of, if the tables hold several.
    source: str | None = None
    # The task and image id of each case that a person accepted.
    verified: frozenset[tuple[str, str]] = frozenset()
    # The ids of the released cases that the new ones will join. Their films are in `rejected`. A
    # suite that allows its answers some slack counts these too, or the slack would add up.
    kept: frozenset[str] = frozenset()

    @property
    def is_training(self) -> bool:
        """Whether `films` are those of the unlimited training split, which is written apart."""
        first = next(iter(self.films.values()), None)
        return first is not None and self.settings.is_unlimited(first["split"])

    @cached_property
    def frontal_films(self) -> dict[str, Row]:
        """Shown the right way round. Their masks may be poor, which does not matter to a label."""
        failed = ~pc.field("passed") & pc.field("rule").isin(SHOWN_PROPERLY)
        unfit = set(self.tables.read("qc", ["image_id"], failed)["image_id"].to_pylist())
        return {
            n: film for n, film in self.films.items() if not film["modality"] and n not in unfit
        }

    @cached_property
    def shapes(self) -> dict[bool, dict[str, str]]:
        """By whether the film is drawn, and then by image id: a key that like sizes share."""
        return {drawn: film_shapes(self.films.values(), drawn) for drawn in (False, True)}

    def rank(self, *values: object) -> float:
        """An order that looks random, and that new images do not disturb.

        If the values begin with the task and image id of a verified case, it comes first.
        """
        is_verified = bool(self.verified) and tuple(map(str, values[:2])) in self.verified
        return stable_fraction(self.settings.seed, *values) - is_verified

    def chance(self, *values: object) -> random.Random:
        return random.Random(digest(self.settings.seed, *values))

    def releases(self, task: str) -> bool:
        """Whether anything may rest on this task's findings."""
        experimental = self.rules.tasks[task].status == "experimental"
        return not experimental or task in self.settings.experimental_tasks


@dataclass
class Draft:
    items: list[Row] = field(default_factory=list)
    # Rows of the release's `pictures`, by path.
    pictures: dict[str, Row] = field(default_factory=dict)
    sampling: list[Row] = field(default_factory=list)
    comparisons: list[Row] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def picture(self, film: Row, name: str, overlay: Overlay) -> str:
        """Orders it drawn. Its name is a digest of what it shows, which tells a model nothing."""
        recipe = overlay.to_json()
        content = digest(film["image_id"], film["sha256"], recipe)
        path = f"{RENDERED}/{content}.jpg"
        owner = {"path": path, "image_id": film["image_id"]}
        self.pictures[path] = owner | {"name": name, "overlay": recipe}
        return path


@dataclass(frozen=True)
class Suite:
    name: str
    write: Callable[[Material], Draft]
