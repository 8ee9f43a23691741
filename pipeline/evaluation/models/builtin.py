"""Baselines that need no images. They write replies, which the judge reads like any others."""

import random
from string import ascii_uppercase

from pipeline.evaluation.judge.choices import DONT_KNOW
from pipeline.evaluation.judge.numbers import NUMBER
from pipeline.evaluation.judge.verdict import takes_several, values_wanted
from pipeline.evaluation.models.protocol import Model, Query
from pipeline.tables.schema import Row


def oracle(query: Query) -> str:
    item = query.item
    if not item["options"]:
        boxes = [[edge * item["shown_scale"] for edge in box] for box in item["answer_boxes"]]
        return f"FINAL ANSWER: {', '.join(map(_box, boxes)) or 'none'}\nConfidence: 1"
    ranges = [
        each for each in query.case if each["path"] == item["path"] and each["turn"] <= item["turn"]
    ]
    keys = [each["options"][ord(each["answer"][0]) - ord("A")] for each in ranges]
    return _reply(item, item["answer"], [key for key in keys if NUMBER.match(key)], 1)


def guesser(query: Query) -> str:
    """Chooses evenly among the options, except that it never says "I don't know"."""
    item, chance = query.item, random.Random(query.seed)
    if not item["options"]:
        xs, ys = (
            sorted(chance.sample(range(item[f"shown_{s}"] + 1), 2)) for s in ("width", "height")
        )
        return f"FINAL ANSWER: {chance.choice(['none', _box([xs[0], ys[0], xs[1], ys[1]])])}"
    letters = [
        a for a, text in zip(ascii_uppercase, item["options"], strict=False) if text != DONT_KNOW
    ]
    chosen = chance.sample(letters, chance.randint(1, 3) if takes_several(item) else 1)
    ranges = [text for each in query.case for text in each["options"] if NUMBER.match(text)]
    return _reply(
        item, sorted(chosen), chance.sample(ranges, min(1, len(ranges))), 1 / len(letters)
    )


def unsure(query: Query) -> str:
    """Does not know at first, and then follows the guidance."""
    if query.item["path"] == "path1" and DONT_KNOW in query.item["options"]:
        return f"FINAL ANSWER: {DONT_KNOW}"
    return oracle(query)


def _reply(item: Row, letters: list[str], ranges: list[str], confidence: float) -> str:
    """Any value that is asked for is the first number of the last range."""
    values = [ranges[-1].split()[0]] * values_wanted(item) if ranges else []
    lines = [f"Value: {', '.join(values)}"] * bool(values)
    return "\n".join(
        [*lines, f"FINAL ANSWER: {', '.join(letters)}", f"Confidence: {confidence:.2f}"]
    )


def _box(box: list[float] | list[int]) -> str:
    return f"[{', '.join(f'{edge:.3f}' for edge in box)}]"


BUILT_IN: dict[str, Model] = {"oracle": oracle, "random": guesser, "unsure": unsure}
