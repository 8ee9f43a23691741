"""Draws blocks of films that one box fits, so that its place and size are no clue to the answer.

Cardiomegaly's own box is always wide and central, and a nodule's always small. So a block's films
all get the same box: the smallest that holds each one's finding. A normal film completes it.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from functools import cache
from itertools import islice

import numpy as np
import pyarrow.compute as pc

from pipeline.imaging.arrays import Array
from pipeline.imaging.boxes import area
from pipeline.questions.blocks import SEARCH_DEPTH, Candidate
from pipeline.questions.cxrbench.task import Bench
from pipeline.questions.labels import NORMAL, Labelled
from pipeline.questions.regions import WHOLE, region_box
from pipeline.questions.sampling import Ledger
from pipeline.tables.schema import Row

MAX_OPTIONS = 4
# Each finding's own box covers at least this share of the one that is drawn.
MIN_FILL = 0.4
# Of this many normal films, the one whose chest lies most like the finding's is taken.
NORMALS_COMPARED = 8


def boxed_findings(bench: Bench, labelled: Labelled) -> list[str]:
    return [term for term in bench.labels.visible(labelled) if term in labelled.boxes]


def draw_shared_boxes(task: str, bench: Bench) -> Iterator[tuple[list[Candidate], list[float]]]:
    """Each block with its box, in shares of a film's width and height. Findings take turns."""
    drawer, room = _Drawer(task, bench), bench.material.settings.case_limit
    uses = Counter[str]()
    while room > 1 and (answers := sorted(name for name, queue in drawer.seeds.items() if queue)):
        seed = drawer.seeds[min(answers, key=uses.__getitem__)].popleft()
        block = drawer.around(seed, min(room, MAX_OPTIONS))
        if len(block) > 1:
            for member in block:
                drawer.ledger.use(member.film)
                uses[member.answer] += 1
            room -= len(block)
            yield block, _around([m.about["box"] for m in block if m.answer != NORMAL]).tolist()


class _Drawer:
    def __init__(self, task: str, bench: Bench) -> None:
        self._bench, material = bench, bench.material
        self.ledger = Ledger(material.settings.max_cases_per_patient)
        self.seeds: dict[str, deque[Candidate]] = defaultdict(deque)
        # By the films' shape.
        self._boxed: dict[object, list[Candidate]] = defaultdict(list)
        self._normal: dict[object, deque[Candidate]] = defaultdict(deque)
        for each in sorted(
            bench.labels.films, key=lambda e: material.rank(task, e.film["image_id"])
        ):
            if (task, each.film["image_id"]) not in material.rejected:
                self._add(each)
        self._boxes = {
            shape: np.array([each.about["box"] for each in own])
            for shape, own in self._boxed.items()
        }
        self._lungs = self._lung_masks()
        self._chest = cache(self._chest_box)

    def around(self, seed: Candidate, size: int) -> list[Candidate]:
        if not self.ledger.is_free(seed.film):
            return []
        block = [seed]
        boxes, own = self._boxes[seed.group], seed.about["box"]
        unions = np.c_[np.minimum(boxes[:, :2], own[:2]), np.maximum(boxes[:, 2:], own[2:])]
        near = np.minimum(_areas(boxes), _areas(own)) >= MIN_FILL * _areas(unions)
        others = (self._boxed[seed.group][at] for at in np.flatnonzero(near))
        rivals = (o for o in others if o.answer != seed.answer and self.ledger.is_free(o.film))
        for other in islice(rivals, SEARCH_DEPTH):
            if len(block) < size and self._suits(other, block) and _fit([*block, other]):
                block.append(other)
        # "No disease detected" is in most blocks, as a reader must always reckon with it.
        kept = block[: size - 1]
        return [*kept, normal] if (normal := self._normal_for(kept)) else block

    def _add(self, labelled: Labelled) -> None:
        film, shape = labelled.film, self._bench.shape(labelled.film, drawn=True)
        if labelled.is_normal:
            self._normal[shape].append(Candidate(film, NORMAL, shape, about={"labelled": labelled}))
            return
        for term in boxed_findings(self._bench, labelled):
            box = np.divide(max(labelled.boxes[term], key=area), _sides(film))
            if _areas(box) > 0:
                candidate = Candidate(film, term, shape, about={"labelled": labelled, "box": box})
                self._boxed[shape].append(candidate)
                self.seeds[term].append(candidate)

    def _suits(self, new: Candidate, block: list[Candidate]) -> bool:
        """Its answer is surely wrong for each of the others, and theirs for it."""
        rules_out = self._bench.labels.rules_out
        return all(
            new.film["patient_id"] != old.film["patient_id"]
            and rules_out(new.about["labelled"], old.answer)
            and rules_out(old.about["labelled"], new.answer)
            for old in block
        )

    def _normal_for(self, block: list[Candidate]) -> Candidate | None:
        seed, queue = block[0].film, self._normal[block[0].group]
        while queue and not self.ledger.is_free(queue[0].film):
            queue.popleft()
        free = islice((each for each in queue if self.ledger.is_free(each.film)), SEARCH_DEPTH)
        suitable = islice((each for each in free if self._suits(each, block)), NORMALS_COMPARED)

        def unlikeness(each: Candidate) -> tuple[bool, float]:
            offsets = self._chest(each.film["image_id"]) - self._chest(seed["image_id"])
            return each.film["view"] != seed["view"], float(np.abs(offsets).sum())

        return min(suitable, key=unlikeness, default=None)

    def _lung_masks(self) -> dict[str, list[Row]]:
        """Of the boxed films, and of as many normal ones as could be compared with them."""
        limit, ids = self._bench.material.settings.case_limit, set()
        for shape, boxed in self._boxed.items():
            normal = islice(self._normal[shape], min(limit, len(boxed)) + SEARCH_DEPTH)
            ids |= {each.film["image_id"] for each in (*boxed, *normal)}
        masks = defaultdict(list)
        if ids:
            wanted = pc.field("structure").isin(WHOLE["both lungs"])
            wanted &= pc.field("image_id").isin(sorted(ids))
            for row in self._bench.material.tables.rows("masks", where=wanted):
                masks[row["image_id"]].append(row)
        return masks

    def _chest_box(self, image_id: str) -> Array:
        film = self._bench.material.films[image_id]
        box = region_box("both lungs", film, self._lungs.get(image_id, []))
        return np.divide(box, _sides(film)) if box else np.array([0.0, 0, 1, 1])


def _fit(block: list[Candidate]) -> bool:
    boxes = [member.about["box"] for member in block]
    return bool(_areas(np.array(boxes)).min() >= MIN_FILL * _areas(_around(boxes)))


def _around(boxes: list[Array]) -> Array:
    return np.concatenate([np.min(boxes, axis=0)[:2], np.max(boxes, axis=0)[2:]])


def _areas(boxes: Array) -> Array:
    areas: Array = (boxes[..., 2:] - boxes[..., :2]).clip(0).prod(axis=-1)
    return areas


def _sides(film: Row) -> list[int]:
    return [film["width"], film["height"]] * 2
