"""Semantic versions, from what changed between two sets of items."""

import re
from pathlib import Path
from typing import NamedTuple

from pipeline.tables.schema import Row

ASKED = ("question", "options", "answer", "answer_boxes", "images", "split")


class Version(NamedTuple):
    major: int
    minor: int
    patch: int

    def __str__(self) -> str:
        return f"{self.major}.{self.minor}.{self.patch}"


FIRST = Version(1, 0, 0)


def latest_version(releases: Path) -> Version | None:
    matches = (re.fullmatch(r"(\d+)\.(\d+)\.(\d+)", path.name) for path in releases.glob("*"))
    return max((Version(*map(int, match.groups())) for match in matches if match), default=None)


def next_version(latest: Version, old_items: list[Row] | None, new_items: list[Row]) -> Version:
    """Major if scores on the old items no longer compare; minor if items were only added."""
    new = {item["item_id"]: [item[column] for column in ASKED] for item in new_items}
    if old_items is None or any(
        new.get(item["item_id"]) != [item.get(column) for column in ASKED] for item in old_items
    ):
        return Version(latest.major + 1, 0, 0)
    if len(new) > len(old_items):
        return Version(latest.major, latest.minor + 1, 0)
    return latest._replace(patch=latest.patch + 1)
