"""How an item's key differs between two releases: in what it says, or only in its letter."""

import json
import re
from collections import defaultdict

from pipeline.questions.cxreasonbench.wording import common_wording
from pipeline.release.balance import MOST_FILMS_SHOWN
from pipeline.release.stored import StoredRelease
from pipeline.tables.schema import Row

REKEYED, RESHUFFLED, ALTERED = "re-keyed", "reshuffled", "altered"


class Keys:
    """One release's keys, in words."""

    def __init__(self, release: StoredRelease) -> None:
        self._pictures = release.pictures
        self.items = {item["item_id"]: item for item in release.items}
        self._rounds = defaultdict(list)
        for item in release.items:
            self._rounds[item["case_id"], item["path"], item["stage"]].append(item)

    def text(self, item: Row) -> str:
        """Such as "B: No"."""
        if not item["options"]:
            return json.dumps(item["answer_boxes"]) if item["answer_boxes"] else "no box"
        right = zip(item["answer"], self._right(item), strict=True)
        return "; ".join(f"{letter}: {meaning}" for letter, meaning in right)

    def meanings(self, item: Row) -> list[str]:
        """Its options, where one that points to a picture stands for what the picture shows."""
        shown = item["images"] if len(item["images"]) > MOST_FILMS_SHOWN else []
        names = [self._pictures[path]["name"] for path in shown if path in self._pictures]
        return [*names, *item["options"][len(names) :]]

    def truth(self, item: Row) -> tuple[set[str], list[list[float]]]:
        """What is right in the item's stage, whichever round and letter it was dealt to."""
        rounds = self._rounds[item["case_id"], item["path"], item["stage"]]
        is_dealt = "two-round" in str(item["variant"]) or item["variant"] == "basic"
        right = {text for each in (rounds if is_dealt else [item]) for text in self._right(each)}
        return right - {common_wording().need_new_options}, sorted(item["answer_boxes"])

    def _right(self, item: Row) -> list[str]:
        meanings = self.meanings(item)
        return [meanings[ord(letter) - ord("A")] for letter in item["answer"]]


def key_change(item_id: str, old: Keys, new: Keys) -> Row:
    """For an item that is in both releases, and differs."""
    before, after = old.items[item_id], new.items[item_id]
    options = old.meanings(before), new.meanings(after)
    if old.truth(before) != new.truth(after):
        kind = REKEYED
    else:
        is_reordered = options[0] != options[1] and sorted(options[0]) == sorted(options[1])
        kind = RESHUFFLED if is_reordered or old.text(before) != new.text(after) else ALTERED
    # A value that has not moved may still be keyed to another range, if the ranges have.
    is_recut = (
        all(re.search(r"\d", text) for text in (*old.truth(before)[0], *new.truth(after)[0]))
        and set(options[0]) != set(options[1])
        and _measured(before) == _measured(after) != []
    )
    return {
        "change": kind,
        "old_key": old.text(before),
        "new_key": new.text(after),
        "truth": "changed" if kind == REKEYED and not is_recut else "same",
    }


def _measured(item: Row) -> list[list[object]]:
    rows = (r for r in json.loads(item["evidence"]) if r["table"] in ("findings", "comparisons"))
    return [[row.get(column) for column in ("prior_value", "value", "label")] for row in rows]
