"""What a suite is given, and what it hands to a release."""

from collections.abc import Callable
from dataclasses import dataclass, field

from pipeline.imaging.drawing import Overlay
from pipeline.qc.rules import RuleBook
from pipeline.settings import ReleaseSettings
from pipeline.tables.published import Tables
from pipeline.tables.schema import Row


@dataclass(frozen=True)
class Material:
    tables: Tables
    rules: RuleBook
    settings: ReleaseSettings


@dataclass
class Draft:
    items: list[Row] = field(default_factory=list)
    # By image id, then by path within the release.
    pictures: dict[str, dict[str, Overlay]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Suite:
    name: str
    write: Callable[[Material], Draft]
