"""One reply, or several samples, judged against an item's key."""

from collections import Counter
from dataclasses import dataclass, replace

from pipeline.evaluation.judge.choices import DONT_KNOW, read_choice
from pipeline.evaluation.judge.numbers import NUMBER, read_boxes, read_confidence, read_values
from pipeline.imaging.boxes import iou
from pipeline.tables.schema import Row

RIGHT, WRONG, DECLINED = 1, 0, -1
MATCHING_IOU = 0.5
# The word with which the language-model judge gives up.
UNCLEAR = "UNCLEAR"


@dataclass(frozen=True)
class Verdict:
    item: Row
    reply: str
    score: int
    readable: bool
    chosen: tuple[str, ...] = ()
    values: list[float] | None = None
    confidence: float | None = None
    # Each box in the file's pixels, and its IoU with the true box that it was matched to.
    boxes: list[list[float]] | None = None
    overlaps: tuple[float, ...] = ()
    finish_reason: str | None = None
    read_by_judge: bool = False


def takes_several(item: Row) -> bool:
    """Never by the key, which would give away how many are right."""
    if item.get("reply") == "choices":
        return bool(item["reply"] == "choices")
    # An older release does not say.
    return bool(
        item["suite"] == "cxreasonbench" and item["stage"] == "2" and item["path"] != "path2"
    )


def values_wanted(item: Row) -> int:
    if item.get("reply_values"):
        return len(item["reply_values"])
    # In an older release, only the wording says.
    return ("'Value:'" in item["question"]) + ("right then left" in item["question"])


def judge(item: Row, reply: str, reading: str | None = None) -> Verdict:
    """`reading` is a language model's account of which options the reply chose."""
    if not item["options"]:
        return _judge_boxes(item, reply)
    chosen = sorted(read_choice(reply, item["options"], takes_several(item)) or ())
    if not chosen and reading and UNCLEAR not in reading:
        chosen = sorted(read_choice(reading, item["options"], takes_several(item)) or ())
    texts = [item["options"][ord(letter) - ord("A")] for letter in chosen]
    score = RIGHT if chosen == sorted(item["answer"]) else WRONG
    if texts == [DONT_KNOW] or (item["tests"] == "consent" and score != RIGHT):
        score = DECLINED
    quoted = {float(number) for number in NUMBER.findall(item["question"])}
    order = "LR" if item.get("reply_values") == ["left", "right"] else "RL"
    values = read_values(reply, quoted, count, order) if (count := values_wanted(item)) else None
    verdict = Verdict(
        item, reply, score, bool(chosen), tuple(chosen), values, read_confidence(reply)
    )
    return replace(verdict, read_by_judge=bool(reading and chosen))


def majority(samples: list[Verdict]) -> Verdict:
    """A tie is declined if any sample declined, and otherwise wrong."""
    (score, votes), *others = Counter(sample.score for sample in samples).most_common()
    if others and others[0][1] == votes:
        score = DECLINED if any(sample.score == DECLINED for sample in samples) else WRONG
    agreeing = [sample for sample in samples if sample.score == score] or samples
    return replace(max(agreeing, key=lambda sample: sample.readable), score=score)


def _judge_boxes(item: Row, reply: str) -> Verdict:
    shown = read_boxes(reply, item["shown_width"], item["shown_height"])
    if shown is None:
        return Verdict(item, reply, WRONG, False)
    boxes = [[edge / item["shown_scale"] for edge in box] for box in shown]
    truths, overlaps = item["answer_boxes"], [0.0] * len(boxes)
    pairs = [
        (iou(box, truth), at, which)
        for at, box in enumerate(boxes)
        for which, truth in enumerate(truths)
    ]
    matched = set()
    for overlap, at, which in sorted(pairs, reverse=True):
        if not overlaps[at] and which not in matched:
            overlaps[at] = overlap
            matched.add(which)
    right = len(boxes) == len(truths) and all(overlap >= MATCHING_IOU for overlap in overlaps)
    confidence = read_confidence(reply)
    return Verdict(
        item, reply, int(right), True, confidence=confidence, boxes=boxes, overlaps=tuple(overlaps)
    )
