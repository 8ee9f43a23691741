"""The part of a film that a case's key rests on, and an equal part elsewhere, on a coarse grid."""

import json
from collections import defaultdict
from collections.abc import Iterator

import cv2
import numpy as np

from pipeline.common.fingerprint import stable_fraction
from pipeline.evaluation.protocol import BRANCHING_SUITE
from pipeline.imaging.arrays import Array, Mask
from pipeline.imaging.drawing.overlay import Overlay
from pipeline.imaging.drawing.picture import as_jpeg
from pipeline.imaging.rle import decode_mask
from pipeline.release.landmarks import measured_tasks, release_landmarks
from pipeline.release.rendering import FILM_QUALITY
from pipeline.release.stored import StoredRelease
from pipeline.tables.schema import Row
from pipeline.tasks.lungs import LUNGS

GRID = 32
# In cells, around every structure, line and landmark.
MARGIN = 2
MID_GREY = 128
WHOLE_FILM = np.ones((GRID, GRID), bool)
# The boxes in an item's `details`, each with the place of its film among the item's images.
DETAIL_BOXES = {"box": 0, "prior_box": 0, "current_box": -1}


class KeyRegions:
    def __init__(self, release: StoredRelease, cases: dict[str, list[Row]]) -> None:
        self._release, self._cases = release, cases
        self._landmarks = defaultdict(list)
        for row in release_landmarks(release, (turns[0] for turns in cases.values())):
            self._landmarks[row["image_id"], row["task"]].append((row["x"], row["y"]))

    def of(self, case_id: str) -> dict[str, Mask]:
        """By image id, for each of the case's films. Empty where no place is known."""
        turns, regions = self._cases[case_id], {}
        films = [self._release.film_of(path) for turn in turns for path in turn["images"]]
        for film in {film["image_id"]: film for film in films}.values():
            if turns[0]["suite"] == BRANCHING_SUITE:
                parts = list(self._marked(turns, film))
            else:
                parts = list(self._measured(turns, film)) or list(self._boxed(turns[0], film))
            regions[film["image_id"]] = _covering(parts, film)
        return regions

    def _marked(self, turns: list[Row], film: Row) -> Iterator[Array]:
        """What Path 2 marks: the structures of its stage 1, and the landmarks of its stage 2."""
        paths = []
        for turn in (turn for turn in turns if turn["path"] == "path2"):
            if turn["stage"] == "1":
                paths += [turn["images"][ord(letter) - ord("A")] for letter in turn["answer"]]
            elif turn["stage"] == "2":
                paths += turn["images"]
        for path in paths:
            overlay = Overlay.from_json(self._release.pictures[path]["overlay"])
            ends = [end for segment in overlay.segments for end in segment]
            yield from (np.array([point]) for point in (*overlay.points, *ends))
            # The lungs fill most of the film, and their landmarks are the part that is measured.
            for row in (row for row in overlay.masks if row["structure"] not in LUNGS):
                cell = film["width"] / row["width"], film["height"] / row["height"]
                yield np.argwhere(decode_mask(row))[:, ::-1] * cell

    def _measured(self, turns: list[Row], film: Row) -> Iterator[Array]:
        rules = self._release.manifest["rules"]
        for image_id, task in {pair for turn in turns for pair in measured_tasks(turn, rules)}:
            if image_id == film["image_id"]:
                yield from (np.array([point]) for point in self._landmarks[image_id, task])

    def _boxed(self, item: Row, film: Row) -> Iterator[Array]:
        details = json.loads(item["details"] or "{}")
        boxes = [(box, 0) for box in item["answer_boxes"]]
        boxes += [(details[name], at) for name, at in DETAIL_BOXES.items() if details.get(name)]
        for box, at in boxes:
            if self._release.film_of(item["images"][at])["image_id"] == film["image_id"]:
                yield np.reshape(box, (2, 2))


def _covering(parts: list[Array], film: Row) -> Mask:
    """A box around each part's points, since a hole of its own shape would show what it hides."""
    region = np.zeros((GRID, GRID), bool)
    for cells in (GRID * part / (film["width"], film["height"]) for part in parts if len(part)):
        left, top = np.maximum(0, cells.min(axis=0).astype(int) - MARGIN)
        right, bottom = cells.max(axis=0).astype(int) + MARGIN + 1
        region[top:bottom, left:right] = True
    return region


def equal_region_elsewhere(region: Mask, *seed: object) -> Mask | None:
    """The free cells nearest to a random one. None if the region is over half of the film."""
    free, area = np.argwhere(~region), int(region.sum())
    if area > len(free):
        return None
    centre = free[int(stable_fraction(*seed) * len(free))]
    nearest = free[np.argsort(((free - centre) ** 2).sum(axis=1), kind="stable")[:area]]
    other = np.zeros_like(region)
    other[nearest[:, 0], nearest[:, 1]] = True
    return other


def hidden(film: bytes, region: Mask) -> bytes:
    """The JPEG with the region in mid grey, and any markings there with it."""
    pixels = cv2.imdecode(np.frombuffer(film, np.uint8), cv2.IMREAD_UNCHANGED)
    assert pixels is not None
    rows, columns = (np.arange(side) * GRID // side for side in pixels.shape[:2])
    pixels[region[np.ix_(rows, columns)]] = MID_GREY
    return as_jpeg(pixels, FILM_QUALITY)
