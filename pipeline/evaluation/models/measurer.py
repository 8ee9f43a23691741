"""A baseline that measures the pixels that it is sent, with the code behind `cxrforge.measure`.

It knows each task's method by heart, and never looks up a key that rests on the film. Where
it has no measurement, as in cxrbench or a user's own task, it guesses.
"""

import tempfile
import threading
from dataclasses import dataclass
from difflib import get_close_matches
from functools import lru_cache
from pathlib import Path
from string import ascii_uppercase

from pipeline.common.errors import ImageError
from pipeline.evaluation.judge.choices import DONT_KNOW
from pipeline.evaluation.judge.numbers import NUMBER, in_range
from pipeline.evaluation.judge.verdict import values_wanted
from pipeline.evaluation.models.builtin import guesser, option_series, oracle
from pipeline.evaluation.models.markings import is_marked, shows
from pipeline.evaluation.models.protocol import Query
from pipeline.evaluation.protocol import BRANCHING_SUITE
from pipeline.qc.one_film import FilmMeasurer
from pipeline.questions.cxreasonbench.overlays import FilmOverlays
from pipeline.questions.cxreasonbench.wording import common_wording, task_wordings
from pipeline.questions.mmxu.wording import wording as mmxu_wording
from pipeline.questions.templating import fill
from pipeline.segmentation.marks import SIDES
from pipeline.segmentation.stage import MaskStage
from pipeline.settings import Settings
from pipeline.tables.schema import Row
from pipeline.tasks import built_in_tasks
from pipeline.tasks.criteria import Observation

FILMS_KEPT = 256
CANNOT_MEASURE = "I cannot measure this film."


class UnmeasuredError(Exception):
    """The film does not give what the question needs."""


@dataclass(frozen=True)
class Seen:
    """A film as it was measured. QC is not applied, since an exam wants an answer regardless."""

    rows: dict[str, list[Row]]

    def measurements(self, task: str, needed: str) -> dict[str, float]:
        found = {r["name"]: r["value"] for r in self.rows["measurements"] if r["task"] == task}
        if needed not in found:
            raise UnmeasuredError
        return found

    def pictures_of(self, name: str, images: tuple[bytes, ...]) -> list[str]:
        """The letters of the images whose marking is this one."""
        (film,) = self.rows["images"]
        overlays = FilmOverlays(film, self.rows["masks"], self.rows["landmarks"], [])
        if overlays.missing_part(name):
            raise UnmeasuredError
        return [ascii_uppercase[at] for at in shows(images, overlays.get(name), film)]


class Measurer:
    def __init__(self, rules: Row) -> None:
        settings = Settings()
        stage = MaskStage(settings.segmenter)
        self._films = FilmMeasurer(stage, settings.segmenter.kind, settings.images.max_pixels)
        self._rules, self._lock = rules, threading.Lock()
        self._measured = lru_cache(FILMS_KEPT)(self._measure)

    def __call__(self, query: Query) -> str:
        item = query.item
        if item["tests"] != "image":
            return oracle(query)
        try:
            if item["suite"] == BRANCHING_SUITE and item["task"] in built_in_tasks():
                letters, values = self._about_a_film(query)
            elif item["suite"] == "mmxu" and item["basis"] == "measurement":
                letters, values = self._about_a_change(query)
            else:
                return guesser(query)
        except UnmeasuredError:
            return f"FINAL ANSWER: {DONT_KNOW}" if DONT_KNOW in item["options"] else CANNOT_MEASURE
        stated = ", ".join(f"{value:.3f}" for value in values)
        value_line = f"Value: {stated}\n" if values_wanted(item) else ""
        return f"{value_line}FINAL ANSWER: {', '.join(letters)}"

    def _about_a_film(self, query: Query) -> tuple[list[str], list[float]]:
        item, (film,) = query.item, self._latest_films(query, 1)
        task = built_in_tasks()[item["task"]]
        words = task_wordings(self._rules.get("visible_edges", False))[task.name]
        if len(item["images"]) > 1:
            return _needed_markings(query, film, words.needs), []
        found = film.measurements(task.name, task.index)
        limits = self._rules["tasks"][task.name]["threshold"]
        # Where the threshold depends on the view, the question states it.
        verdict = task.criterion.decide(
            Observation(found[task.index], 0, item["view"], found), limits
        )
        sides = [found[name] for side in SIDES if (name := f"ratio_{side}") in found]
        values = sides or [found[task.index]]
        if option_series(item):
            return _ranges_of(item, values), values
        if set(words.choices) <= set(item["options"]):
            texts = [text for text, label in words.choices.items() if label == verdict.label]
        else:
            detail = verdict.detail or ""
            said = words.details.get(detail) or fill(words.other_detail or "", detail=detail)
            texts = get_close_matches(said, item["options"], n=1, cutoff=0)
        return _letters(item, texts), values

    def _about_a_change(self, query: Query) -> tuple[list[str], list[float]]:
        item, measure = query.item, self._rules["change"]["measures"][query.item["finding"]]
        if len(item["images"]) > 2:
            # No plain film has been shown yet, and a marking does not hide what lies under it.
            images = _markings(query)
            name = mmxu_wording().measures[item["finding"]].overlay
            return self._seen(images[0]).pictures_of(name, images)[:1] or ["A"], []
        name = measure["measurement"] or built_in_tasks()[measure["task"]].index
        films = self._latest_films(query, 1 if option_series(item) else 2)
        values = [film.measurements(measure["task"], name)[name] for film in films]
        if option_series(item):
            return _ranges_of(item, values), values
        change = values[1] - values[0]
        word = measure["rises"] if change > 0 else measure["falls"]
        word = word if abs(change) >= measure["margin"] else mmxu_wording().unchanged
        return _letters(item, [text for text in item["options"] if word in text]), values

    def _latest_films(self, query: Query, count: int) -> list[Seen]:
        images = (image for message in reversed(query.messages) for image in message.images[::-1])
        films = []
        for image in (image for image in images if not is_marked(image)):
            films.append(self._seen(image))
            if len(films) == count:
                return films[::-1]
        raise UnmeasuredError

    def _seen(self, image: bytes) -> Seen:
        with self._lock:
            seen = self._measured(image)
        if seen is None:
            raise UnmeasuredError
        return seen

    def _measure(self, image: bytes) -> Seen | None:
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder) / "film.jpg").write_bytes(image)
            try:
                return Seen(self._films.rows(path, None))
            except ImageError:
                return None


def _markings(query: Query) -> tuple[bytes, ...]:
    """Path 2 asks several questions of the images that its first one shows."""
    images = next((m.images for m in reversed(query.messages) if m.images), ())
    if len(images) != len(query.item["images"]):
        raise UnmeasuredError
    return images


def _needed_markings(query: Query, film: Seen, needs: tuple[str, ...]) -> list[str]:
    item, words = query.item, common_wording()
    wanted = [needs[item["round"]]] if item["path"] == "path2" else needs
    found = [film.pictures_of(name, _markings(query))[:1] for name in wanted]
    letters = sorted({letter for each in found for letter in each})
    if not all(found) and words.need_new_options in item["options"]:
        return letters + _letters(item, [words.need_new_options])
    return letters or _letters(item, [words.none_of_the_above])


def _ranges_of(item: Row, values: list[float]) -> list[str]:
    """For each series, the range that holds its value, or else the nearest."""

    def distance(value: float, text: str) -> float:
        return (
            0 if in_range(value, text) else min(abs(value - float(n)) for n in NUMBER.findall(text))
        )

    return [
        min((distance(value, text), letter) for letter, text in series.items())[1]
        for series, value in zip(option_series(item), values, strict=False)
    ]


def _letters(item: Row, texts: list[str]) -> list[str]:
    if not texts or not set(texts) <= set(item["options"]):
        raise UnmeasuredError
    return [ascii_uppercase[item["options"].index(text)] for text in texts]
