"""One question, and the row of `items` that it becomes."""

import json
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from string import ascii_uppercase
from typing import Literal

from pipeline.tables.release_schema import ITEMS
from pipeline.tables.schema import Row


@dataclass(frozen=True)
class Turn:
    question: str
    options: Sequence[str]
    right: Sequence[str]
    evidence: Sequence[Row]
    images: Sequence[str] = ()
    # By default, one option in however many there are.
    chance: float | None = None
    tests: Literal["image", "knowledge", "consent"] = "image"
    variant: str | None = None
    # For a guesser who knows the earlier keys, where the design lets them help.
    chance_with_history: float | None = None
    # More than one option may be right.
    takes_several: bool = False
    # Names of the numbers that the reply must also give.
    reply_values: Sequence[str] = ()


def item_row(turn: Turn, film: Row, /, **columns: object) -> Row:
    letters = [ascii_uppercase[at] for at, text in enumerate(turn.options) if text in turn.right]
    row = {column: film[column] for column in ("patient_id", "image_id", "split")} | {
        "turn": 0,
        "round": 0,
        "variant": turn.variant,
        "question": turn.question,
        "options": list(turn.options),
        "answer": letters,
        "answer_boxes": [],
        "images": list(turn.images),
        "tests": turn.tests,
        "chance": turn.chance or (1 / len(turn.options) if turn.options else None),
        "chance_with_history": turn.chance_with_history,
        "reply": ("choices" if turn.takes_several else "choice") if turn.options else "boxes",
        "reply_values": list(turn.reply_values),
        # A case's turns cite much the same rows, and a training split has a million turns.
        "evidence": sys.intern(json.dumps(turn.evidence)),
    }
    return dict.fromkeys(ITEMS.names) | row | columns


def cited(table: str, row: Row, *columns: str) -> Row:
    """A row as evidence: all of it, or the columns that matter."""
    return {"table": table} | {column: row[column] for column in columns or row}
