"""Derives every key again from the tables, reading the questions as a candidate would.

Nothing here may import `pipeline.questions`: a fault shared with the templates would go unseen.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.common.discovery import discover
from pipeline.qc.rules import RuleBook
from pipeline.tables.published import Tables
from pipeline.tables.schema import Row


class UnderivableError(Exception):
    """The tables do not support the question at all."""


@dataclass(frozen=True)
class Facts:
    tables: Tables
    rules: RuleBook
    # Rows of the release's `pictures`, by path.
    pictures: dict[str, Row]
    # Set by `wrong_keys`.
    items: Sequence[Row] = ()

    @cached_property
    def images(self) -> dict[str, Row]:
        """Of the patients whose films the items name. A whole collection would fill memory."""
        ids = pa.array({item["image_id"] for item in self.items}, pa.string())
        paths = pa.array({path for item in self.items for path in item["images"]}, pa.string())
        named = pc.field("image_id").isin(ids) | pc.field("path").isin(paths)
        patients = self.tables.read("images", ["patient_id"], named)["patient_id"]
        rows = self.tables.read("images", where=pc.field("patient_id").isin(patients))
        return {row["image_id"]: row for row in rows.to_pylist()}

    @cached_property
    def images_by_path(self) -> dict[str, Row]:
        return {row["path"]: row for row in self.images.values()}

    def drawn(self, path: str, image_id: str) -> Row:
        """What a picture shows, which must be on this film."""
        picture = self.pictures.get(path)
        if picture is None or picture["image_id"] != image_id:
            raise UnderivableError(f"{path} is not drawn on {image_id}")
        return dict(json.loads(picture["overlay"]))

    def check_own_film(self, item: Row) -> None:
        if item["images"][:1] != [self.images[item["image_id"]]["path"]]:
            raise UnderivableError("it shows another film")

    def check_text_is_hidden(self, item: Row) -> None:
        """For a question on the view, which words on the film would answer."""
        for path in item["images"]:
            if path not in self.pictures or not self.drawn(path, item["image_id"]).get("hide_text"):
                raise UnderivableError(f"{path} is shown with its burnt-in text")


# From one item to the texts of its right options, or to its boxes if it has no options.
Deriver = Callable[[Row], list[str] | list[list[float]]]


@dataclass(frozen=True)
class KeyCheck:
    suite: str
    prepare: Callable[[list[Row], Facts], Deriver]


def wrong_keys(items: list[Row], facts: Facts) -> Iterator[str]:
    facts = replace(facts, items=items)
    checks = {check.suite: check for check in discover(__name__, KeyCheck)}
    by_suite, splits = defaultdict(list), defaultdict(set)
    for item in items:
        by_suite[item["suite"]].append(item)
        splits[item["patient_id"]].add(item["split"])
    yield from (f"patient {name} is in two splits" for name, own in splits.items() if len(own) > 1)
    repeats = Counter(item["item_id"] for item in items)
    yield from (f"{name} names {count} items" for name, count in repeats.items() if count > 1)
    for suite, own in by_suite.items():
        derive = checks[suite].prepare(own, facts)
        for item in own:
            if fault := _fault(item, derive):
                yield f"{item['item_id']} ({item['task']}, {item['image_id']}): {fault}"


def keyed(item: Row) -> list[str]:
    return [item["options"][ord(letter) - ord("A")] for letter in item["answer"]]


def only(matches: list[str]) -> list[str]:
    if len(matches) != 1:
        raise UnderivableError(f"{len(matches)} options fit the tables, and exactly one must")
    return matches


def _fault(item: Row, derive: Deriver) -> str | None:
    if len(set(item["options"])) < len(item["options"]):
        return "two options are the same"
    if item["options"] and not item["answer"]:
        return "no option is keyed"
    try:
        derived = derive(item)
    except UnderivableError as error:
        return str(error)
    key = keyed(item) if item["options"] else item["answer_boxes"]
    return (
        None if sorted(derived) == sorted(key) else f"the key is {key}; the tables give {derived}"
    )
