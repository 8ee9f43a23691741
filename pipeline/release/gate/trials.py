"""Tries the guessers on one cell of questions, or on every cell of one kind of conversation."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from pipeline.imaging.arrays import Mask
from pipeline.release.gate.design import chance_alone, chance_of_completing
from pipeline.release.gate.guessers import GUESSERS, HISTORY, POSITION, QUESTION_WORDS
from pipeline.release.gate.sheet import Sheet
from pipeline.release.gate.verdicts import p_value
from pipeline.tables.schema import Row

MARGIN = 0.05
EVERY_STAGE = "all stages"


def try_positions(items: list[Row]) -> Iterator[Row]:
    sheet = Sheet(items)
    if scorer := GUESSERS[POSITION].prepare(sheet):
        chances = list(map(chance_alone, items))
        yield _result(items[0]["stage"], POSITION, items, sheet.hits(scorer), chances)


def try_conversations(conversations: list[list[Row]]) -> Iterator[Row]:
    """Each stage by each guesser that has something to go on, and then all the stages in a row."""
    stages = defaultdict(list)
    for number, turns in enumerate(conversations):
        for item in (item for item in turns if item["chance"] < 1):
            stages[item["stage"], item["tests"]].append((number, item))
    completed = np.ones(len(conversations), bool)
    for (stage, tests), numbered in stages.items():
        owners, items = np.array([number for number, _ in numbered]), [i for _, i in numbered]
        if tests != "image":
            yield from try_positions(items)
            continue
        sheet, hits = Sheet(items), {}
        for name, guesser in GUESSERS.items():
            if scorer := guesser.prepare(sheet):
                hits[name] = sheet.hits(scorer)
                yield _result(stage, name, items, hits[name], list(map(guesser.chance, items)))
        completed[owners[~hits.get(HISTORY, hits[QUESTION_WORDS])]] = False
    asked = [[item for item in turns if item["tests"] == "image"] for turns in conversations]
    if chains := [number for number, turns in enumerate(asked) if len(turns) > 1]:
        chances = [chance_of_completing(asked[number]) for number in chains]
        openings = [asked[number][0] for number in chains]
        yield _result(EVERY_STAGE, HISTORY, openings, completed[chains], chances)


def _result(
    stage: str | None, guesser: str, items: list[Row], hits: Mask, chances: Sequence[float]
) -> Row:
    """A binomial test against chance plus the margin, on the questions' effective number."""
    accuracy, chance = float(hits.mean()), float(np.mean(chances))
    residuals = hits - accuracy
    _, patients = np.unique([item["patient_id"] for item in items], return_inverse=True)
    # One patient's questions tend to be right or wrong together, and so count for less.
    clustering = np.sum(np.bincount(patients, residuals) ** 2) / (np.sum(residuals**2) or 1)
    effective = max(1, round(len(hits) / max(1, clustering)))
    return {
        "stage": stage,
        "guesser": guesser,
        "questions": len(hits),
        "effective_questions": effective,
        "accuracy": round(accuracy, 4),
        "chance": round(chance, 4),
        "p_value": float(f"{p_value(round(accuracy * effective), effective, chance + MARGIN):.3g}"),
    }
