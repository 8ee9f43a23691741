"""What a source says about its films."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from pipeline.tables.schema import Row


@dataclass(frozen=True, slots=True)
class Record:
    """One film. What is None here may still be found in the file's own header."""

    image_id: str
    path: str
    patient_id: str | None = None
    study_id: str | None = None
    stated_view: str | None = None
    age_years: float | None = None
    day: int | None = None
    seconds: float | None = None
    # Set by sources that number their visits and give no dates.
    visit_order: int | None = None
    source_split: str | None = None
    # Pairs of finding and status.
    labels: tuple[tuple[str, str], ...] = ()


@dataclass
class Listing:
    name: str
    terms: str
    records: list[Record] = field(default_factory=list)
    # Files that the source's tables list and the folder lacks.
    absent: list[str] = field(default_factory=list)
    # In the source's own frame, which each row states.
    boxes: list[Row] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Layout:
    """Layouts are tried from the lowest `rank` up. `read` also gets the folder's image files."""

    rank: int
    recognises: Callable[[Path], bool]
    read: Callable[[Path, list[str]], Listing]
