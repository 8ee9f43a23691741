"""One training example: a prompt, its worked answer, and the key that a reward is scored by."""

import random
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from string import ascii_uppercase

from pipeline.common.toml_files import read_toml
from pipeline.release.exports.training.shown import Shown
from pipeline.tables.schema import Row

Point = tuple[float, float]
# A landmark earns nothing from this share of the image's longer side away.
LANDMARK_TOLERANCE = 0.08


class LeftOutError(Exception):
    """The case gives no example. The message completes "left out because"."""


@dataclass
class Working:
    """The numbers of a worked answer. Each follows from the landmarks as they are printed."""

    # By plain name. The prompt asks for these, so their names must not depend on the answer.
    landmarks: dict[str, Point] = field(default_factory=dict)
    arithmetic: list[str] = field(default_factory=list)
    # Those that follow 'Value:', rounded, and what the prompt calls them.
    values: list[float] = field(default_factory=list)
    decimals: int = 2
    index: str = ""


@cache
def phrases() -> Row:
    return read_toml(Path(__file__).with_name("phrases.toml"))


@dataclass(frozen=True)
class Example:
    item: Row
    images: list[Shown]
    criterion: str
    working: Working
    # A sentence that sets the values against the threshold, if there are any.
    threshold: str = ""
    value_tolerance: float = 0

    @property
    def prompt(self) -> str:
        working, options = self.working, self.item["options"]
        sizes = " and ".join(f"{image.width} x {image.height}" for image in self.images)
        requests = [
            self._say("size" if len(self.images) == 1 else "sizes", sizes=sizes),
            working.landmarks and self._say("ask_landmarks", names="; ".join(working.landmarks)),
            working.values and self._say("ask_value", index=working.index),
            self._say("ask_answer"),
        ]
        lettered = [f"({a}) {text}" for a, text in zip(ascii_uppercase, options, strict=False)]
        return "\n".join([self.item["question"], *lettered, " ".join(r for r in requests if r)])

    @property
    def trace(self) -> str:
        working, (letter,) = self.working, self.item["answer"]
        points = [f"- {name}: ({x:g}, {y:g})" for name, (x, y) in working.landmarks.items()]
        values = ", ".join(f"{value:z.{working.decimals}f}" for value in working.values)
        parts = [
            self._say("criterion", criterion=self.criterion),
            points and "\n".join([self._say("landmarks"), *points]),
            working.arithmetic and "\n".join([self._say("arithmetic"), *working.arithmetic]),
            self.threshold and self._say("threshold", comparison=self.threshold),
            self._say("conclusion", answer=self.item["options"][ascii_uppercase.index(letter)]),
            values and f"Value: {values}",
            f"FINAL ANSWER: {letter}",
        ]
        return "\n".join(part for part in parts if part)

    @property
    def key(self) -> Row:
        longer_side = max(max(image.width, image.height) for image in self.images)
        return {
            "answer": self.item["answer"][0],
            "values": self.working.values,
            "value_tolerance": self.value_tolerance,
            "landmark_names": list(self.working.landmarks),
            "landmarks": list(map(list, self.working.landmarks.values())),
            "landmark_tolerance": LANDMARK_TOLERANCE * longer_side,
        }

    def _say(self, part: str, **values: str) -> str:
        phrasing = random.Random(f"{self.item['case_id']}/{part}").choice(phrases()[part])
        return str(phrasing.format(**values))
