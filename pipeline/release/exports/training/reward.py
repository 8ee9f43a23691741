"""Rewards for TRL's GRPOTrainer. This file is copied into the export, and needs no cxrforge.

Give the trainer `reward`, or its three parts with weights of your own. Each takes the completions
and the data set's columns, and returns a score from 0 to 1 for each completion. Only the last
statement of an answer, a value or a landmark counts, so listing several earns nothing.
"""

import math
import re
from typing import Any

Completion = str | list[dict[str, Any]]
WEIGHTS = {"answer": 0.4, "value": 0.3, "landmarks": 0.3}
NUMBER = r"-?(?:\d{1,9}(?:\.\d{1,20})?|\.\d{1,20})"
# Such as "B", "(B) No" or "B. No", but not the article in "A normal heart".
LETTER = re.compile(r"[\s(\[]*([A-Z])(?:[)\].:]|\s*$|\s+[-(])")
ANOTHER_LETTER = re.compile(r"\b[A-H]\b")


def reward(completions: list[Completion], **columns: Any) -> list[float]:
    """The weighted mean of the parts that the example has."""
    parts = {
        "answer": answer_reward(completions, **columns),
        "value": value_reward(completions, **columns),
        "landmarks": landmark_reward(completions, **columns),
    }
    totals = []
    for at in range(len(completions)):
        scored = [(WEIGHTS[n], score) for n, p in parts.items() if (score := p[at]) is not None]
        totals.append(sum(w * score for w, score in scored) / sum(w for w, _ in scored))
    return totals


def answer_reward(completions: list[Completion], answer: list[str], **_: Any) -> list[float | None]:
    """1 if the line 'FINAL ANSWER:' gives the right letter and no other."""
    return [
        float(_letter(_text(completion)) == right)
        for completion, right in zip(completions, answer, strict=True)
    ]


def value_reward(
    completions: list[Completion], values: list[list[float]], value_tolerance: list[float], **_: Any
) -> list[float | None]:
    """Falls from 1 at the key's value to 0 at the tolerance. None if no value is asked for."""
    scores: list[float | None] = []
    for completion, wanted, tolerance in zip(completions, values, value_tolerance, strict=True):
        stated = _values(_text(completion))
        if len(stated) != len(wanted):
            stated = [math.inf] * len(wanted)
        errors = [abs(given - right) for given, right in zip(stated, wanted, strict=True)]
        scores.append(_closeness(errors, tolerance))
    return scores


def landmark_reward(
    completions: list[Completion],
    landmark_names: list[list[str]],
    landmarks: list[list[list[float]]],
    landmark_tolerance: list[float],
    **_: Any,
) -> list[float | None]:
    """The same for each landmark's distance, averaged. One that is not given scores 0."""
    scores = []
    for at, completion in enumerate(completions):
        text = _text(completion)
        pairs = zip(landmark_names[at], landmarks[at], strict=True)
        distances = [math.dist(_point(text, name), right) for name, right in pairs]
        scores.append(_closeness(distances, landmark_tolerance[at]))
    return scores


def _closeness(errors: list[float], tolerance: float) -> float | None:
    return sum(max(0, 1 - error / tolerance) for error in errors) / len(errors) if errors else None


def _text(completion: Completion) -> str:
    content = completion if isinstance(completion, str) else completion[-1]["content"] or ""
    if not isinstance(content, str):
        content = "".join(part.get("text") or "" for part in content)
    return re.sub(r"[*`$]", "", content).replace("\N{MINUS SIGN}", "-")


def _last_line_after(label: str, text: str) -> str:
    *before, after = re.split(label, text, flags=re.IGNORECASE)
    return after.strip().partition("\n")[0] if before else ""


def _letter(text: str) -> str | None:
    line = _last_line_after(r"final answer\s*:", text)
    match = LETTER.match(line)
    return match[1] if match and not ANOTHER_LETTER.search(line, match.end()) else None


def _values(text: str) -> list[float]:
    return list(map(float, re.findall(NUMBER, _last_line_after(r"\bvalues?\s*:", text))))


def _point(text: str, name: str) -> tuple[float, float]:
    pattern = rf"\b{re.escape(name)}\s*[:=]?\s*[(\[]\s*({NUMBER})\s*,\s*({NUMBER})\s*[)\]]"
    found = re.findall(pattern, text, re.IGNORECASE)
    return (float(found[-1][0]), float(found[-1][1])) if found else (math.inf, math.inf)
