"""Everything that a release will hold, before it has a version or a place."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pyarrow as pa

from pipeline.common.fingerprint import digest
from pipeline.questions.suite import Draft, Material
from pipeline.readings.agreement import acceptance
from pipeline.release.drift import profile
from pipeline.release.parent import Lineage
from pipeline.settings import Settings
from pipeline.sources.listing import Listing
from pipeline.tables.files import ROWS_PER_GROUP
from pipeline.tables.release_schema import ITEMS
from pipeline.tables.schema import Row

FACTS = ("patient_id", "study_id", "view", "age_years", "sex", "visit_order", "source_split")
ITEMS_AT_ONCE = 5000


def in_parts(rows: list[Row], schema: pa.Schema, size: int = ROWS_PER_GROUP) -> Iterator[pa.Table]:
    for start in range(0, len(rows), size):
        yield pa.Table.from_pylist(rows[start : start + size], schema)


@dataclass(frozen=True)
class Provenance:
    source: Path
    listing: Listing
    settings: Settings
    fingerprints: dict[str, str]
    reviews: list[Row]
    # Between readers, and between each reader and the pipeline.
    agreement: Row

    @property
    def restricted(self) -> bool:
        return self.listing.restricted or self.settings.release.restricted


class Contents:
    def __init__(
        self,
        drafts: list[Draft],
        material: Material,
        provenance: Provenance,
        lineage: Lineage,
        parent: str | None,
    ) -> None:
        """`parent` is the version whose cases and splits it continues."""
        self.acceptance = acceptance(provenance.reviews)
        self.material, self.provenance = material, provenance
        self.lineage, self.parent = lineage, parent
        self.items = [item for draft in drafts for item in draft.items]
        self.pictures = dict(sorted(pair for draft in drafts for pair in draft.pictures.items()))
        self.notes = [note for draft in drafts for note in draft.notes]

    @cached_property
    def films(self) -> list[Row]:
        paths = {path for item in self.items for path in item["images"]}
        drawn_on = {picture["image_id"] for picture in self.pictures.values()}
        return [
            film
            for film in self.material.films.values()
            if film["path"] in paths or film["image_id"] in drawn_on
        ]

    @property
    def pictures_to_draw(self) -> list[Row]:
        """Those of the training split are too many to store, and are drawn on request."""
        films, settings = self.material.films, self.material.settings
        return [
            picture
            for picture in self.pictures.values()
            if not settings.is_unlimited(films[picture["image_id"]]["split"])
        ]

    @cached_property
    def fingerprint(self) -> str:
        """Equal if a new version would tell its readers nothing new."""
        provenance, rules = self.provenance, self.material.rules
        embedded = provenance.settings.release.include_source_images
        statuses = {name: task.status for name, task in rules.tasks.items()}
        films = [[film[fact] for fact in ("sha256", "sex", "age_years")] for film in self.films]
        # As they are stored, so that a case kept from a release equals the same one written anew.
        ordered = sorted(self.items, key=lambda item: item["item_id"])
        items = [digest(part.to_pylist()) for part in in_parts(ordered, ITEMS, ITEMS_AT_ONCE)]
        return digest(
            [items, films, statuses, provenance.restricted, embedded],
            [self.acceptance, provenance.agreement],
            # The next release keeps a case only if its state is on record.
            self.lineage.states,
        )

    @cached_property
    def profile(self) -> Row:
        return profile(self.material.tables)

    def inventory(self) -> list[Row]:
        labels = {record.image_id: record.labels for record in self.provenance.listing.records}
        return [
            {
                "image_id": image["image_id"],
                "file": image["sha256"][:12],
                "facts": digest([image[fact] for fact in FACTS], labels[image["image_id"]])[:8],
            }
            for image in self.material.tables.rows("images", ["image_id", "sha256", *FACTS])
        ]
