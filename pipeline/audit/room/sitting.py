"""A reader's way through an exam. The models' protocol says which question comes next."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from string import ascii_uppercase

from pydantic import BaseModel, Field, FiniteFloat

from pipeline.audit import words
from pipeline.audit.room.pictures import rendered_picture
from pipeline.audit.room.refusals import NotFoundError, RefusedError
from pipeline.common.fingerprint import digest
from pipeline.evaluation.conversation import Conversation
from pipeline.evaluation.exam import open_exam
from pipeline.evaluation.judge.verdict import takes_several, values_wanted
from pipeline.evaluation.messages import showings
from pipeline.evaluation.options import Options
from pipeline.evaluation.protocol import converse
from pipeline.evaluation.reply import Reply
from pipeline.evaluation.store import RunFolder
from pipeline.release.stored import StoredRelease
from pipeline.tables.schema import Row

MOST_BOXES = 20


class Answer(BaseModel):
    # The `step` of the question that it answers.
    step: int
    letters: list[str] = []
    values: list[FiniteFloat] = []
    # In the picture's pixels.
    boxes: list[tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]] = Field(
        default=[], max_length=MOST_BOXES
    )
    confidence: float | None = Field(default=None, ge=0, le=1)


@dataclass(frozen=True)
class Question:
    conversation: Conversation
    item: Row

    @property
    def case_id(self) -> str:
        return str(self.conversation.first["case_id"])

    @property
    def turns(self) -> list[Row]:
        return [*(verdict.item for verdict in self.conversation.verdicts), self.item]


class _UnansweredError(Exception):
    """Stops the protocol at the first question that has no reply."""


class Sitting:
    """It keeps no replies. They are in the run's folder, so a kill or a second tab loses none."""

    def __init__(self, release_folder: Path, options: Options) -> None:
        self.options, self.release = options, StoredRelease(release_folder, options.source)
        self.exam = open_exam(release_folder, options, needs_images=True)
        by_task = defaultdict(list)
        for item in self.exam.items:
            by_task[item["suite"], item["task"]].append(item)
        # A case's course depends only on the cases of its own task, so each task can run alone.
        self._tasks = [by_task[name] for name in sorted(by_task)]
        self._tasks_finished = 0

    def films_by_case(self) -> dict[str, set[str]]:
        films: dict[str, set[str]] = defaultdict(set)
        for item in self.exam.items:
            shown = {self.release.film_of(path)["image_id"] for path in item["images"]}
            films[item["case_id"]] |= {item["image_id"], *shown}
        return films

    def next_question(self, run: RunFolder) -> Question | None:
        def stored(conversation: Conversation, item: Row) -> list[Reply]:
            key = conversation.first["case_id"], item["item_id"], 0
            if key not in run.replies:
                raise _UnansweredError(Question(conversation, item))
            return [run.replies[key]]

        for items in self._tasks[self._tasks_finished :]:
            try:
                converse(items, stored, self.options.seed)
            except _UnansweredError as stop:
                question: Question = stop.args[0]
                return question
            self._tasks_finished += 1
        return None

    def view(self, question: Question, run: RunFolder) -> Row:
        """Names each field that it sends, so that no column of an item can slip through."""
        item, turns = question.item, question.turns
        shown = showings(turns)
        # The film is what a follow-up question is about. Path 2 has the landmarks drawn on it.
        starts = [at for at in shown if turns[at]["turn"] == 0 and turns[at]["path"] != "path2"]
        follows_film = starts and not item["images"] and item["path"] != "path2"
        size = None if item["options"] else [item["shown_width"], item["shown_height"]]
        begun = {case_id for case_id, _, _ in run.replies} | {question.case_id}
        return {
            "step": len(run.replies),
            "cases_begun": len(begun),
            "suite": words.title(item["suite"]),
            "question": item["question"],
            "options": item["options"],
            "takes_several": takes_several(item),
            "values": _value_names(item),
            "takes_confidence": item["suite"] == "xpcr" or not item["options"],
            "box_frame": size,
            "pictures": [
                {"turn": at + 1, "names": [_picture_name(run, question, path) for path in paths]}
                for at, paths in shown.items()
            ],
            "shown_turn": (starts[-1] if follows_film else max(shown, default=0)) + 1,
            "history": [
                {
                    "question": each.item["question"],
                    "answer": _as_said(each.item, each.chosen, each.values),
                }
                for each in question.conversation.verdicts
            ],
        }

    def picture(self, question: Question, run: RunFolder, name: str) -> bytes:
        """One that this conversation has reached, exactly as a model is sent it."""
        for path in (path for turn in question.turns for path in turn["images"]):
            if _picture_name(run, question, path) == name:
                is_rendered = path in self.release.pictures
                return (
                    rendered_picture(self.release, path) if is_rendered else self.exam.image(path)
                )
        raise NotFoundError("That picture is not part of the present question.")


def reply_text(item: Row, answer: Answer) -> str:
    """In the form that a model is asked for, so that the same judge reads it."""
    lines = []
    if item["options"]:
        letters, offered = sorted(set(answer.letters)), ascii_uppercase[: len(item["options"])]
        is_offered = letters and set(letters) <= set(offered)
        if not is_offered or (len(letters) > 1 and not takes_several(item)):
            raise RefusedError("Choose among the options.")
        if len(answer.values) != values_wanted(item):
            raise RefusedError("Give the values that the question asks for.")
        if answer.values:
            lines.append(f"Value: {', '.join(map(_decimal, answer.values))}")
        lines.append(f"FINAL ANSWER: {', '.join(letters)}")
    else:
        boxes = [[round(edge) for edge in box] for box in answer.boxes]
        if any(not (0 <= x < right and 0 <= y < bottom) for x, y, right, bottom in boxes):
            raise RefusedError("A box has no area. Drag its corners apart, or remove it.")
        lines.append(f"FINAL ANSWER: {', '.join(map(str, boxes)) or 'none'}")
    if answer.confidence is not None:
        lines.append(f"Confidence: {answer.confidence:.2f}")
    return "\n".join(lines)


def _value_names(item: Row) -> list[str]:
    """An older release does not name them."""
    usual = [[], ["value"], ["right", "left"]]
    names = item.get("reply_values") or usual[values_wanted(item)]
    return [words.capitalised(name) for name in names]


def _decimal(value: float) -> str:
    return f"{value:.6f}".rstrip("0").rstrip(".")


def _picture_name(run: RunFolder, question: Question, path: str) -> str:
    """A file's own name may hold a diagnosis, or let the film be looked up."""
    return digest(run.folder.name, question.case_id, path)


def _as_said(item: Row, chosen: tuple[str, ...], values: list[float] | None) -> str:
    options = "; ".join(item["options"][ascii_uppercase.index(letter)] for letter in chosen)
    return f"{options} ({', '.join(map(_decimal, values))})" if values else options
