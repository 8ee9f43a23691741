"""Baselines that need no images. They write replies, which the judge reads like any others."""

import random
from itertools import cycle, islice
from string import ascii_uppercase

from pipeline.evaluation.judge.choices import DONT_KNOW
from pipeline.evaluation.judge.numbers import NUMBER, RANGE
from pipeline.evaluation.judge.verdict import takes_several, values_wanted
from pipeline.evaluation.models.protocol import Model, Query
from pipeline.tables.schema import Row


def oracle(query: Query) -> str:
    item = query.item
    if not item["options"]:
        boxes = [[edge * item["shown_scale"] for edge in box] for box in item["answer_boxes"]]
        return f"FINAL ANSWER: {', '.join(map(_box, boxes)) or 'none'}\nConfidence: 1"
    so_far = [
        each for each in query.case if each["path"] == item["path"] and each["turn"] <= item["turn"]
    ]
    keys = [[each["options"][ord(a) - ord("A")] for a in each["answer"]] for each in so_far]
    ranges: list[str] = next((k for k in reversed(keys) if k and RANGE.fullmatch(k[0])), [])
    return _reply(item, item["answer"], ranges, 1)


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
    count = chance.randint(1, min(3, len(letters))) if takes_several(item) else 1
    chosen = chance.sample(letters, count)
    # Where the options form a series for each side, one of each is right.
    if len(sides := option_series(item)) > 1:
        chosen = [chance.choice(list(series)) for series in sides]
    ranges = [text for each in query.case for text in each["options"] if RANGE.fullmatch(text)]
    return _reply(
        item, sorted(chosen), chance.sample(ranges, min(1, len(ranges))), 1 / len(letters)
    )


def unsure(query: Query) -> str:
    """Does not know at first, and then follows the guidance."""
    if query.item["path"] == "path1" and DONT_KNOW in query.item["options"]:
        return f"FINAL ANSWER: {DONT_KNOW}"
    return oracle(query)


def option_series(item: Row) -> list[dict[str, str]]:
    """The options that are ranges, by letter. Projection has a series for each side."""
    series: dict[str, dict[str, str]] = {}
    for letter, text in zip(ascii_uppercase, item["options"], strict=False):
        if RANGE.fullmatch(text):
            series.setdefault(text.rpartition(":")[0], {})[letter] = text
    return list(series.values())


def _reply(item: Row, letters: list[str], ranges: list[str], confidence: float) -> str:
    """Any value that is asked for is the first number of its range."""
    firsts = [NUMBER.findall(text)[0] for text in ranges]
    values = list(islice(cycle(firsts), values_wanted(item)))
    lines = [f"Value: {', '.join(values)}"] * bool(values)
    return "\n".join(
        [*lines, f"FINAL ANSWER: {', '.join(letters)}", f"Confidence: {confidence:.2f}"]
    )


def _box(box: list[float] | list[int]) -> str:
    return f"[{', '.join(f'{edge:.3f}' for edge in box)}]"


WITHOUT_IMAGES: dict[str, Model] = {"oracle": oracle, "random": guesser, "unsure": unsure}
