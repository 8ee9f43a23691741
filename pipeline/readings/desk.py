"""A reader's work on one case: seeing it, moving its landmarks, and giving a verdict.

The finding is worked out by the functions that a build calls, so the next build gives the same.
"""

import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import pyarrow as pa

from pipeline.common.errors import CxrforgeError
from pipeline.qc.measured import Measured
from pipeline.qc.rules import RuleBook
from pipeline.qc.stage import decide, judge_images
from pipeline.qc.tokens import finding_token, tokens
from pipeline.readings.readers import as_input
from pipeline.readings.store import Correction, Store, now
from pipeline.readings.verdict import Decision, Verdict
from pipeline.segmentation.marks import marks_from_rows
from pipeline.tables.published import Tables
from pipeline.tables.schema import SCHEMAS, Row
from pipeline.tasks import all_tasks
from pipeline.tasks.stage import OBSTACLES, film_anatomy, measure_image, place_task

# By landmark: its x and y in the file's pixels, or None if it cannot be seen.
Moves = Mapping[str, Sequence[float] | None]
FILM_TABLES = ("images", "masks", "landmarks", "measurements")


@dataclass(frozen=True)
class Case:
    """A task on a film, from one reader's landmarks."""

    # A row of `findings`, with its label even where QC fails, since she may verify it.
    finding: Row
    token: str
    landmarks: list[Row]
    measurements: list[Row]
    # Rows of `qc`.
    failed_rules: list[Row]
    # The landmarks that she can move. The task works out the others from them.
    movable: list[str]
    moves: dict[str, list[float] | None]


class Desk:
    def __init__(self, build_folder: Path, rules: RuleBook, tables: Tables | None = None) -> None:
        self._folder, self._rules = build_folder, rules
        self._tables, self._store = tables or Tables(build_folder), Store(build_folder)
        self._moving = threading.Lock()
        self._rows = lru_cache(maxsize=64)(self._read_rows)
        self._as_placed = lru_cache(maxsize=64)(self._uncorrected_case)

    def case(self, reader: str, task: str, image_id: str) -> Case:
        """With her own corrections and nobody else's, so that readers stay independent."""
        film = self._film(image_id)
        correction = self._correction(reader, task, film)
        if correction is None:
            return self._as_placed(task, image_id, self._fingerprints())
        return self._case(task, film, correction)

    def preview(self, reader: str, task: str, image_id: str, moves: Moves) -> Case:
        film = self._film(image_id)
        return self._case(task, film, self._corrected(reader, task, film, moves))

    def move(self, reader: str, task: str, image_id: str, moves: Moves, restore: str = "") -> Case:
        """Adds to her earlier moves, so that two tabs merge. `restore` takes one of them back."""
        with self._moving:
            earlier = self.case(reader, task, image_id).moves
            kept = {name: place for name, place in earlier.items() if name != restore}
            return self.correct(reader, task, image_id, {**kept, **moves})

    def correct(self, reader: str, task: str, image_id: str, moves: Moves) -> Case:
        """`moves` are all of hers on this case, so none takes the correction back."""
        film = self._film(image_id)
        correction = self._corrected(reader, task, film, moves)
        self._store.add_correction(correction)
        return self._case(task, film, correction)

    def judge(
        self,
        reader: str,
        task: str,
        image_id: str,
        decision: Decision,
        *,
        answer: bool | None = None,
        note: str = "",
        queue: str = "",
        adjudicates: bool = False,
    ) -> Verdict:
        """On a task of any suite. The decision `withdrawn` takes her verdict back."""
        film = self._film(image_id)
        verdict = Verdict("", reader, decision, now(), note, answer, None, None, queue, adjudicates)
        if task in self._rules.tasks and task in all_tasks() and film["masks"]:
            hers, own = self.case(reader, task, image_id), self.case("", task, image_id)
            keys = {"key": hers.finding["abnormal"], "pipeline_key": own.finding["abnormal"]}
            verdict = replace(verdict, token=hers.token, **keys)
        else:
            verdict = replace(verdict, token=tokens(self._tables, [(task, image_id)]).popitem()[1])
        self._store.add_verdict(image_id, verdict)
        return verdict

    def _fingerprints(self) -> tuple[str | None, ...]:
        """A rebuild while the room is open changes them, and so empties the caches."""
        return tuple(map(self._tables.fingerprint, FILM_TABLES))

    def _uncorrected_case(self, task: str, image_id: str, _fingerprints: object) -> Case:
        return self._case(task, self._film(image_id), None)

    def _film(self, image_id: str) -> dict[str, list[Row]]:
        film = self._rows(image_id, self._fingerprints())
        if not film["images"]:
            raise CxrforgeError(f"{self._folder} has no image '{image_id}'. Check the id.")
        return film

    def _read_rows(self, image_id: str, _fingerprints: object) -> dict[str, list[Row]]:
        rows = {name: self._tables.by_image(name, [image_id]) for name in FILM_TABLES}
        return {name: found.get(image_id, []) for name, found in rows.items()}

    def _correction(self, reader: str, task: str, film: dict[str, list[Row]]) -> Correction | None:
        return next(
            (
                each
                for each in self._store.corrections(task, film["images"][0]["image_id"])
                if each.reader == reader and each.pixel_digest == film["images"][0]["pixel_digest"]
            ),
            None,
        )

    def _placed(self, task: str, film: dict[str, list[Row]]) -> dict[str, list[float | None]]:
        if task not in all_tasks():
            raise CxrforgeError(f"'{task}' rests on no landmarks that can be moved.")
        if not film["masks"]:
            return {}
        anatomy = film_anatomy(film["images"][0], film["masks"], marks_from_rows(film["landmarks"]))
        reading, obstacle = place_task(all_tasks()[task], anatomy)
        # With some landmarks missing, no move of the others could give an index.
        return {} if obstacle else {name: list(at) for name, at in reading.landmarks.items()}

    def _corrected(
        self, reader: str, task: str, film: dict[str, list[Row]], moves: Moves
    ) -> Correction:
        image, earlier = film["images"][0], self._correction(reader, task, film)
        placed = self._placed(task, film)
        # The points that she saw stay, even if new weights would now place them elsewhere.
        kept = (
            {n: p for n, p in earlier.points.items() if n not in earlier.moved} if earlier else {}
        )
        points = {name: kept.get(name, point) for name, point in placed.items()}
        for name, place in moves.items():
            if name not in points:
                raise CxrforgeError(f"'{name}' is no landmark of {task} that can be moved here.")
            if place is None:
                points[name] = [*points[name][:2], 0, 0]
                continue
            x, y = place
            if not (0 <= x <= image["width"] and 0 <= y <= image["height"]):
                raise CxrforgeError(f"{name} lies outside the film. Move it back.")
            points[name] = [round(x, 2), round(y, 2), 0, 1]
        moved = {name: [value or 0 for value in placed[name][:2]] for name in moves}
        unseen = [name for name, place in moves.items() if place is None]
        owner = task, image["image_id"], image["pixel_digest"], reader
        return Correction(*owner, now(), points, moved, unseen, image["width"])

    def _case(self, task: str, film: dict[str, list[Row]], correction: Correction | None) -> Case:
        image, movable = film["images"][0], list(self._placed(task, film))
        given = {task: as_input(correction)} if correction and correction.moved else {}
        rows = measure_image(
            image, film["masks"], [all_tasks()[task]], None, film["landmarks"], given
        )
        own = [row for row in rows["measurements"] if row["task"] == task]
        whole = [row for row in film["measurements"] if row["task"] is None]
        measured = pa.Table.from_pylist(whole + own, SCHEMAS["measurements"])
        obstacles = pa.Table.from_pylist(rows["obstacles"], OBSTACLES)
        judged = judge_images([image], measured, obstacles, self._rules, {}, tasks=[task])
        finding = judged["findings"].to_pylist()[0]
        token = finding_token(image, finding)
        if finding["value"] is not None:
            values = Measured([image["image_id"]], measured).of(0, task)
            finding |= decide(all_tasks()[task], self._rules.tasks[task], values, image["view"])
        moves = {
            name: None if name in each["unseen"] else each["points"][name][:2]
            for each in given.values()
            for name in each["moved"]
        }
        landmarks = [row for row in rows["landmarks"] if row["task"] == task]
        failed = [row for row in judged["qc"].to_pylist() if not row["passed"]]
        return Case(finding, token, landmarks, own, failed, movable, moves)
