"""What a suite's design lets a guesser know, and so how often each guesser may be right."""

import math
import re

from pipeline.tables.schema import Row

MEASUREMENTS = {("cxreasonbench", "path1", "3"), ("cxreasonbench", "re-path1", "3")}
# Of three ranges or more, the diagnosis settles one label's at most, and so half the cases.
RANGES_GIVEN_DIAGNOSIS = 0.75
# For items that state no `chance_with_history`, by suite, path and stage.
WITH_HISTORY = {
    ("cxreasonbench", "path1", "4"): 1,
    ("cxreasonbench", "path2", "3"): 1,
    ("cxreasonbench", "re-path1", "4"): 1,
    # Of the films on one side of the edge, two in three cross it.
    ("mmxu", "staged", "3"): 2 / 3,
    ("mmxu", "staged", "4"): 1,
}
# Here the question is which marking is the heart, say, or the landmarks are given to measure from.
ASKS_ABOUT_THE_DRAWING = {
    ("cxreasonbench", "path1", "2"),
    ("cxreasonbench", "path2", "1"),
    ("cxreasonbench", "path2", "2"),
    ("cxreasonbench", "re-path1", "2"),
    ("mmxu", "staged", "1"),
}
# A conversation of this many turns is never meant to be completed blind more often than this.
LONG_CONVERSATION, MOST_COMPLETED = 3, 0.25


def chance_alone(item: Row) -> float:
    return float(item["chance"])


def chance_with_history(item: Row) -> float:
    place, stated = _place(item), item.get("chance_with_history")
    if place == ("cxreasonbench", "path2", "1"):
        # Each round names another of the same four pictures.
        return 1 / (len(item["images"]) - int(item["round"]))
    if place in MEASUREMENTS:
        are_ranges = all(re.search(r"\d", option) for option in item["options"])
        return float(
            min(stated or RANGES_GIVEN_DIAGNOSIS, RANGES_GIVEN_DIAGNOSIS if are_ranges else 1)
        )
    return float(stated or WITH_HISTORY.get(place) or item["chance"])


def chance_with_drawing(item: Row) -> float:
    return 1 if _place(item) in ASKS_ABOUT_THE_DRAWING else chance_alone(item)


def chance_of_completing(turns: list[Row]) -> float:
    chance = math.prod(map(chance_with_history, turns))
    return min(chance, MOST_COMPLETED) if len(turns) >= LONG_CONVERSATION else chance


def _place(item: Row) -> tuple[str, str, str]:
    return item["suite"], item["path"], item["stage"]
