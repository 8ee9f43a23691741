"""What a source says about its films."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from pipeline.sources.download import Download
from pipeline.tables.schema import EDGES, Row


@dataclass(frozen=True, slots=True)
class Record:
    """One film. What is None here may still be found in the file's own header."""

    image_id: str
    path: str
    patient_id: str | None = None
    study_id: str | None = None
    stated_view: str | None = None
    age_years: float | None = None
    sex: str | None = None
    day: int | None = None
    seconds: float | None = None
    # Set by sources that number their visits and give no dates.
    visit_order: int | None = None
    source_split: str | None = None
    original_width: int | None = None
    original_height: int | None = None
    view_is_guessed: bool = False
    modality: str | None = None
    # Pairs of finding and status.
    labels: tuple[tuple[str, str], ...] = ()
    labelled_by: Literal["person", "mined"] = "mined"
    # The text itself, or its file's path from the source.
    report: str | None = None
    report_file: str | None = None
    # Pairs of column and cell, and of question and answer.
    attributes: tuple[tuple[str, str], ...] = ()
    questions: tuple[tuple[str, str], ...] = ()
    # The short name of its collection, if there are several.
    source: str | None = None


@dataclass
class Listing:
    name: str
    terms: str
    records: list[Record] = field(default_factory=list)
    # Files that the source's tables list and the folder lacks.
    absent: list[str] = field(default_factory=list)
    # Those of them, and of the excluded ones, that have a place among a patient's visits.
    unread: list[Record] = field(default_factory=list)
    # In the source's own frame, which each row states.
    boxes: list[Row] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    # The source is credentialed: its pixels and text may not be passed on.
    restricted: bool = False
    # Reports that could not be read: each file's path, and the cause.
    broken: list[tuple[str, str]] = field(default_factory=list)
    # The folders in which it was recognised, and those in which its reports may lie.
    homes: list[Path] = field(default_factory=list)
    report_folders: list[Path] = field(default_factory=list)
    # A known dataset, as against the user's own list or folder.
    is_published: bool = False
    # If it joins several collections: each by its short name. Their records have moved here.
    parts: dict[str, "Listing"] = field(default_factory=dict)

    def collections(self) -> list[Row]:
        """For the card and the report. Empty for a single collection."""
        counts = Counter(record.source for record in self.records)
        return [
            {"source": key, "name": part.name, "terms": part.terms}
            | {"restricted": part.restricted, "images": counts[key], "absent": len(part.absent)}
            for key, part in self.parts.items()
        ]

    def add(self, record: Record, listed_as: str) -> None:
        """A record with no path is of a file that is absent."""
        (self.records if record.path else self.unread).append(record)
        self.absent += [] if record.path else [listed_as]

    def add_box(
        self, image_id: str, finding: str, box: list[float], width: int | None, height: int | None
    ) -> None:
        """`width` and `height` are those of the image that it was drawn on; None for the file's."""
        frame = {"frame_width": width, "frame_height": height}
        edges = dict(zip(EDGES, box, strict=True))
        self.boxes.append({"image_id": image_id, "finding": finding, **edges, **frame})


@dataclass(frozen=True)
class Layout:
    """Layouts are tried from the lowest `rank` up."""

    rank: int
    recognises: Callable[[Path], bool]
    read: Callable[[Download], Listing]
    # Folders of one family hold the same people. None makes each folder a collection.
    family: str | None = None
