"""Runs every guesser on every cell of questions, and decides which results are leaks."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.special import bdtrc

from pipeline.common.fingerprint import code_digest, digest, stable_fraction
from pipeline.imaging.arrays import Mask
from pipeline.release.gate.guessers import GUESSERS, POSITION
from pipeline.release.gate.sheet import Sheet
from pipeline.tables.schema import Row

MARGIN = 0.05
FALSE_ALARM_RATE = 0.05
# Enough to find a leak of three points beyond the margin; more would only cost time.
MAX_QUESTIONS = 5000
CELL = ("suite", "task", "path", "stage")
# All that a guesser or the score reads of an item.
SEEN = ("patient_id", "question", "options", "answer", "chance")
EVERY_TASK = "all tasks"


@dataclass(frozen=True)
class Gate:
    """`results` has a row for each cell and guesser."""

    results: list[Row]

    @property
    def leaks(self) -> list[Row]:
        return [result for result in self.results if result["leak"]]

    def as_manifest(self) -> Row:
        limits = {"margin": MARGIN, "false_alarm_rate": FALSE_ALARM_RATE}
        return {"passed": not self.leaks, **limits, "results": self.results}


def run_gate(items: list[Row], earlier: Iterable[Row] = ()) -> Gate:
    """An `earlier` result is used again if its questions and this code are the same."""
    known = {(row.get("sheet"), row["guesser"]): row for row in earlier}
    results: list[Row] = []
    for cell, questions in _cells(items).items():
        questions.sort(key=lambda item: stable_fraction("gate", item["patient_id"]))
        asked = questions[:MAX_QUESTIONS]
        content = digest(
            cell, code_digest("release/gate/*.py"), [[i[k] for k in SEEN] for i in asked]
        )
        sheet = None
        needs_image = cell[1] != EVERY_TASK and questions[0]["tests"] == "image"
        for name in GUESSERS if needs_image else [POSITION]:
            if (content, name) in known:
                results.append(dict(known[content, name]))
                continue
            sheet = sheet or Sheet(asked)
            trial = dict(zip(CELL, cell, strict=True)) | {"guesser": name, "sheet": content}
            results.append(trial | _score(sheet, sheet.hits(GUESSERS[name](sheet))))
    for result in results:
        result["leak"] = result["p_value"] < FALSE_ALARM_RATE / len(results)
    return Gate(results)


def describe_result(result: Row) -> str:
    stage = f"stage {result['stage']}" if result["stage"] else None
    where = ", ".join(filter(None, [*(result[key] for key in CELL[:3]), stage]))
    return (
        f"{where}: guessing by {result['guesser']} gets {result['accuracy']:.1%} of "
        f"{result['questions']:,} questions right, against a chance of {result['chance']:.1%}"
    )


def _cells(items: list[Row]) -> dict[tuple[str, ...], list[Row]]:
    """Letters are also tested across a suite's tasks, where a small release has more evidence."""
    cells = defaultdict(list)
    for item in map(_as_choice, items):
        if item["tests"] != "consent":
            suite, task, path, stage = (item[key] for key in CELL)
            cells[suite, task, path, stage].append(item)
            cells[suite, EVERY_TASK, path, stage].append(item)
    return dict(sorted(cells.items(), key=lambda pair: str(pair[0])))


def _as_choice(item: Row) -> Row:
    """Of a question that asks for boxes, a guesser could only tell whether there are any."""
    if item["options"]:
        return item
    answer = "A" if item["answer_boxes"] else "B"
    return item | {"options": ["present", "absent"], "answer": [answer], "chance": 0.5}


def _score(sheet: Sheet, hits: Mask) -> Row:
    """A binomial test against chance plus the margin, on the questions' effective number."""
    accuracy, chance = hits.mean(), np.mean([item["chance"] for item in sheet.items])
    residuals = hits - accuracy
    # One patient's questions tend to be right or wrong together, and so count for less.
    clustering = np.sum(np.bincount(sheet.patient, residuals) ** 2) / (np.sum(residuals**2) or 1)
    effective = max(1, round(len(hits) / max(1, clustering)))
    p_value = bdtrc(round(accuracy * effective) - 1, effective, min(1, chance + MARGIN))
    return {
        "questions": len(hits),
        "accuracy": round(float(accuracy), 4),
        "chance": round(float(chance), 4),
        "p_value": float(f"{p_value:.3g}"),
    }
