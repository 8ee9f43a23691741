"""Measured values, confidences and boxes in a reply."""

import re
from collections.abc import Collection
from itertools import takewhile

from pipeline.evaluation.judge.text import plain
from pipeline.tasks.criteria import rounded

NUMBER = re.compile(r"(?<![\w.])-?(?:\d{1,9}(?:\.\d{1,20})?|\.\d{1,20})(?:[eE]-\d{1,2})?(?!\.?\d)")
VALUE = re.compile(rf"({NUMBER.pattern})\s*(%)?")
RANGE = re.compile(r"(?:[^:]+: )?(-?[\d.]+)(?: to (-?[\d.]+)| or (less|more))?")
LABEL = re.compile(r"\bvalues?\"?\s*[:=]", re.IGNORECASE)
SIDE = re.compile(r"\b(?:(?i:right|left)|[RL])\b")
LISTED = re.compile(rf"\s*(?:[-•] |{SIDE.pattern}|[\d.]+\s*%?\s*(?:$|[(/]))")
# Commas and brackets within a calculation do not end its clause.
CLAUSE = re.compile(r"(?:\([^()\n]*\)|(?<=\d),(?=\d{3}\b)|(?!\band\b|\bor\b)[^,;\n])+")
BRACKETED = re.compile(r"\([^()]*\)")
_QUANTITY = r"\d[\d,.]{0,20}\s?(?:[cm]m|px|pixels)?"
DIVISION = re.compile(rf"(?<![\w.]){_QUANTITY}\s*/\s*{_QUANTITY}\s*(?=[=≈])")
ROUNDING = re.compile(r"(?<![\w.])(\d{1,9}\.\d{1,20})\s*[=≈]\s*(\d{1,9}(?:\.(\d{1,20}))?)( ?%)?")
COMPARED = re.compile(rf"[=≈]\s*({NUMBER.pattern}\s*%?)\s*(?:[<>]=?|[≤≥])\s*[\d.]")
HEDGE = re.compile(r"\d\s*%?\s*(?:or|to|-)\s*\.?\d")
SUPPOSED = re.compile(r"\b(?:if|would|were|suppose|either|or|example)\b", re.IGNORECASE)
SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n")
SPAN = re.compile(
    rf"{NUMBER.pattern}\s*(?:-|to)\s*[\d.]+|{NUMBER.pattern} or (?:more|less)|±\s*[\d.]+"
)
REMARK = re.compile(
    r"[(;<>≥≤]|\b(?:which|above|below|over|under"
    r"|threshold|greater|less|exceed\w*|final answer|confidence)\b",
    re.IGNORECASE,
)
CONFIDENCE = re.compile(
    rf"confidence(?: level| score)?\"?(?: is| of)?\s*[:=]?\s*(?:about |~)?\"?"
    rf"({NUMBER.pattern})\s*(%|/\s*100?\b)?"
    rf"|({NUMBER.pattern})\s*(%) (?:confiden|sure|certain)",
    re.IGNORECASE,
)
_N = r"\s*(-?\d{1,6}(?:\.\d{1,20})?)\s*"
BOX = re.compile(
    rf"[\[(]{_N},{_N},{_N},{_N}[\])]|[\[(]{_N},{_N}[\])]\s*(?:,|to|-)?\s*[\[(]{_N},{_N}[\])]"
    rf"|x_?(?:min|1)\"?\s*[:=]{_N},?\s*\"?y_?(?:min|1)\"?\s*[:=]{_N},?\s*"
    rf"\"?x_?(?:max|2)\"?\s*[:=]{_N},?\s*\"?y_?(?:max|2)\"?\s*[:=]{_N}"
    rf"|^{_N},{_N},{_N},{_N}\.?$",
    re.IGNORECASE | re.MULTILINE,
)
FINAL = re.compile(r"final answer\W", re.IGNORECASE)
NOTHING = re.compile(
    r"\bnone\b|\[\s*\]|\A\W*no\b|\bthere (?:is|are) no\b"
    r"|\bno (?:evidence|signs?)\b|\babsent\b|\bnot (?:present|seen|visible)\b",
    re.IGNORECASE,
)


def read_values(
    reply: str, quoted: Collection[float], count: int = 1, order: str = "RL"
) -> list[float] | None:
    """After `Value:`, or else in the prose. Two sides come back in the `order` that was asked."""
    text = ROUNDING.sub(_as_rounded, CONFIDENCE.sub("", plain(reply)))
    *before, after = LABEL.split(text)
    if not before:
        return _in_prose(text, quoted, count, order)
    stated = _statement(after, count)
    if count == 1:
        results = CLAUSE.sub(lambda clause: _result(clause[0]), stated)
        values = _unquoted(_numbers(REMARK.split(results)[0]), quoted, count)
        return values if len(values) == count else None
    if HEDGE.search(stated.replace("\n", ";")):
        return None
    # A fraction of whole numbers that is not worked out is not two values.
    results = re.sub(r"(?<![\d.])\d+ ?/ ?\d+(?![\d%]|\.\d)", "", DIVISION.sub("", stated))
    # Brackets hold a remark or the working, unless the values are nowhere else.
    outside = BRACKETED.sub(_sides_alone, results)
    for each in (outside, results):
        if len(values := _unquoted(_numbers(each), quoted, count)) == count:
            return _in_order(values, each, order)
    return None


def _sides_alone(bracket: re.Match[str]) -> str:
    return " " if NUMBER.search(bracket[0]) else bracket[0]


def _statement(after_label: str, count: int) -> str:
    """The rest of the label's line, and the list below it if that line does not hold it all."""
    first, *below = list(filter(str.strip, after_label.split("\n"))) or [""]
    on_its_line = _numbers(DIVISION.sub("", after_label.partition("\n")[0]))
    if len(on_its_line) >= count:
        return first
    return "\n".join([first, *takewhile(LISTED.match, below)])


def _result(clause: str) -> str:
    """What a division comes to, without its working."""
    # An equation in brackets is a remark on the value before it.
    masked = BRACKETED.sub(lambda m: "(" * len(m[0]) if re.search("[=≈]", m[0]) else m[0], clause)
    head = re.split(r"[<>≥≤]", masked)[0]
    if "/" in head and (equals := re.search("[=≈]", head[head.rindex("/") :])):
        return " " + clause[head.rindex("/") + equals.end() :]
    return clause


def _as_rounded(match: re.Match[str]) -> str:
    """`0.447 ≈ 0.45` and `0.45 = 45%` each state one value."""
    exact = float(match[1]) * (100 if match[4] else 1)
    agrees = abs(exact - float(match[2])) <= 0.5 * 10 ** -len(match[3] or "") + 1e-9
    return match[2] + (match[4] or "") if agrees else match[0]


def _in_prose(text: str, quoted: Collection[float], count: int, order: str) -> list[float] | None:
    """The only numbers that the question did not give, or the only ones set against a limit."""
    sentences = SENTENCE_END.split(DIVISION.sub("", SPAN.sub(" ", text)))
    compared = [" ".join(COMPARED.findall(s)) * (not SUPPOSED.search(s)) for s in sentences]
    for parts in (sentences, compared):
        found = [[value for value in _numbers(part) if value not in quoted] for part in parts]
        values = [value for each in found for value in each]
        values = list(dict.fromkeys(values)) if len(values) > count else values
        if len(values) == count:
            holding = " ".join(s for s, each in zip(sentences, found, strict=True) if each)
            return values if count == 1 else _in_order(values, holding, order)
    return None


def _in_order(values: list[float], text: str, order: str) -> list[float] | None:
    """Sides pair with values in the order named. With none named, the order is the question's."""
    # What follows the last value's clause is a remark, once both sides have been named.
    remark = re.search(r"[,;.]\D*$", text)
    if remark and len(SIDE.findall(text[: remark.start()])) == 2:
        text = text[: remark.start()]
    sides = "".join(side[0].upper() for side in SIDE.findall(text))
    return {"": values, order: values, order[::-1]: values[::-1]}.get(sides)


def _unquoted(values: list[float], quoted: Collection[float], count: int) -> list[float]:
    return [value for value in values if value not in quoted] if len(values) > count else values


def in_range(value: float, option: str) -> bool:
    """`option` is such as `0.42 to 0.49`, `Left: 0.50 or more` or `9`.

    The value is rounded as the option is.
    """
    match = RANGE.fullmatch(option)
    if match is None:
        return False
    value, first = rounded(value, len(match[1].partition(".")[2])), float(match[1])
    return (match[3] == "less" or value >= first) and (
        match[3] == "more" or value <= float(match[2] or first)
    )


def read_confidence(reply: str) -> float | None:
    """From 0 to 1. A bare number above 10 is a percentage; one from 1 to 10 could be either."""
    matches = CONFIDENCE.findall(plain(reply))
    if not matches:
        return None
    number, unit = filter(None, (*matches[-1][::2], matches[-1][1] or matches[-1][3] or " "))
    value = float(number)
    scale = 100 if unit == "%" or (unit == " " and value > 10) else float(unit.strip("/ ") or 1)
    return value / scale if 0 <= value <= scale else None


def read_boxes(reply: str, width: float, height: float) -> list[list[float]] | None:
    """In pixels of an image of this size; empty if the reply says that there is nothing."""
    text = FINAL.split(CONFIDENCE.sub("", plain(reply)))[-1].strip()
    boxes = [[float(number) for number in match if number] for match in BOX.findall(text)]
    if not boxes:
        return [] if NOTHING.search(text) else None
    if any(box[0] >= box[2] or box[1] >= box[3] for box in boxes):
        return None
    scale = (width, height) * 2 if max(map(max, boxes)) <= 1 else (1,) * 4
    distinct = dict.fromkeys(map(tuple, boxes))
    return [[edge * size for edge, size in zip(box, scale, strict=True)] for box in distinct]


def _numbers(text: str) -> list[float]:
    return [float(number) / (100 if percent else 1) for number, percent in VALUE.findall(text)]
