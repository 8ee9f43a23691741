"""Measured values, confidences and boxes in a reply."""

import re
from collections.abc import Collection

from pipeline.evaluation.judge.text import plain
from pipeline.tasks.criteria import rounded

NUMBER = re.compile(r"(?<![\w.])-?(?:\d{1,9}(?:\.\d{1,20})?|\.\d{1,20})(?:[eE]-\d{1,2})?(?!\.?\d)")
VALUE = re.compile(rf"({NUMBER.pattern})\s*(%)?")
AFTER_LABEL = re.compile(r"\bvalues?\"?\s*[:=]\s*(.*)", re.IGNORECASE)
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


def read_values(reply: str, quoted: Collection[float], count: int = 1) -> list[float] | None:
    """After `Value:`; or else the only numbers that are not ones the question itself gave."""
    text = CONFIDENCE.sub("", plain(reply))
    if labelled := AFTER_LABEL.findall(text):
        stated = (
            labelled[-1].rpartition("=")[2] if count == 1 and "/" in labelled[-1] else labelled[-1]
        )
        values = _numbers(REMARK.split(stated)[0] if count == 1 else stated)
        if len(values) > count:
            values = [value for value in values if value not in quoted]
    else:
        values = [value for value in _numbers(SPAN.sub(" ", text)) if value not in quoted]
        values = list(dict.fromkeys(values)) if len(values) > count else values
    return values if len(values) == count else None


def in_range(value: float, option: str) -> bool:
    """`option` is such as `0.42 to 0.49`, `0.50 or more` or `9`. The value is rounded as it is."""
    match = re.fullmatch(r"(-?[\d.]+)(?: to (-?[\d.]+)| or (less|more))?", option)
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
