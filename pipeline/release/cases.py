"""A case: the items of one conversation, which enter and leave a release together."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from pipeline.common.fingerprint import digest
from pipeline.release.versions import KEY, WORDING
from pipeline.tables.schema import Row

Key = TypeVar("Key")


@dataclass(frozen=True, eq=False)
class Case:
    items: list[Row]

    def __getitem__(self, column: str) -> str:
        """A column of its first item."""
        value: str = self.items[0][column]
        return value

    @cached_property
    def asked(self) -> str:
        """Equal for two cases if a score on one is a score on the other."""
        return digest([[item[k] for k in ("item_id", *WORDING, *KEY)] for item in self.items])

    @property
    def evidence(self) -> list[Row]:
        texts = dict.fromkeys(item["evidence"] for item in self.items)
        return [row for text in texts for row in json.loads(text)]


def as_cases(items: Iterable[Row]) -> list[Case]:
    by_id = defaultdict(list)
    for item in items:
        by_id[item["case_id"]].append(item)
    return [Case(own) for own in by_id.values()]


def grouped(cases: Iterable[Case], key: Callable[[Case], Key]) -> dict[Key, list[Case]]:
    groups = defaultdict(list)
    for case in cases:
        groups[key(case)].append(case)
    return groups
