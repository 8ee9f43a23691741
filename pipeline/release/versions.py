"""Semantic versions, from what changed between two sets of items."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from pipeline.tables.schema import Row

KEY = ("answer", "answer_boxes")
WORDING = ("question", "options", "images", "split")


class Version(NamedTuple):
    major: int
    minor: int
    patch: int

    def __str__(self) -> str:
        return f"{self.major}.{self.minor}.{self.patch}"


FIRST = Version(1, 0, 0)


@dataclass(frozen=True)
class Changes:
    """Items as they are now, except for the removed ones."""

    added: list[Row]
    removed: list[Row]
    rekeyed: list[Row]
    # The key stands, but the question, a wrong option, an image or the split differs.
    altered: list[Row]


def compare(old_items: list[Row], new_items: list[Row]) -> Changes:
    old, new = ({item["item_id"]: item for item in items} for items in (old_items, new_items))
    changes = Changes([], [item for name, item in old.items() if name not in new], [], [])
    for name, item in new.items():
        if name not in old:
            changes.added.append(item)
        elif _key(item) != _key(old[name]):
            changes.rekeyed.append(item)
        elif any(item[column] != old[name][column] for column in WORDING):
            changes.altered.append(item)
    return changes


def _key(item: Row) -> list[object]:
    texts = [item["options"][ord(letter) - ord("A")] for letter in item["answer"]]
    return [texts, *(item[column] for column in KEY)]


def as_version(name: str) -> Version | None:
    match = re.fullmatch(r"(\d+)\.(\d+)\.(\d+)", name)
    return Version(*map(int, match.groups())) if match else None


def latest_version(releases: Path) -> Version | None:
    return max(filter(None, (as_version(path.name) for path in releases.glob("*"))), default=None)


def next_version(latest: Version, changes: Changes | None) -> Version:
    """Major if scores on the old items no longer compare, or if that cannot be told."""
    if changes is None or changes.removed or changes.rekeyed or changes.altered:
        return Version(latest.major + 1, 0, 0)
    if changes.added:
        return Version(latest.major, latest.minor + 1, 0)
    return latest._replace(patch=latest.patch + 1)
