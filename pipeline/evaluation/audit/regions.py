"""The part of a film that a case's key rests on, and an equal part elsewhere, on a coarse grid."""

import cv2
import numpy as np

from pipeline.common.fingerprint import stable_fraction
from pipeline.imaging.arrays import Mask
from pipeline.imaging.drawing.overlay import Overlay
from pipeline.imaging.drawing.picture import as_jpeg
from pipeline.imaging.rle import decode_mask
from pipeline.release.rendering import FILM_QUALITY
from pipeline.release.stored import StoredRelease
from pipeline.tables.schema import Row
from pipeline.tasks.lungs import LUNGS

GRID = 32
# In cells, around every structure, line and landmark.
MARGIN = 2
MID_GREY = 128


def key_region(release: StoredRelease, case: list[Row], film: Row) -> Mask:
    """From what Path 2 marks: the structures of its stage 1, and the landmarks of its stage 2."""
    paths = []
    for turn in (turn for turn in case if turn["path"] == "path2"):
        if turn["stage"] == "1":
            paths += [p for at, p in enumerate(turn["images"]) if chr(65 + at) in turn["answer"]]
        elif turn["stage"] == "2":
            paths += turn["images"]
    region, size = np.zeros((GRID, GRID), bool), np.array([film["width"], film["height"]])
    for path in paths:
        overlay = Overlay.from_json(release.pictures[path]["overlay"])
        # Boxes, since a hole of the structure's own shape would show what it hides.
        boxes = [np.array([point]) / size for point in overlay.points]
        # The lungs fill most of the film, and their landmarks are the part that is measured.
        for row in (row for row in overlay.masks if row["structure"] not in LUNGS):
            boxes.append(np.argwhere(decode_mask(row))[:, ::-1] / (row["width"], row["height"]))
        boxes += [np.array([end]) / size for segment in overlay.segments for end in segment]
        for corners in (corners for corners in boxes if len(corners)):
            left, top = np.maximum(0, (GRID * corners.min(axis=0)).astype(int) - MARGIN)
            right, bottom = (GRID * corners.max(axis=0)).astype(int) + MARGIN + 1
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
    """The JPEG with the region in mid grey."""
    pixels = cv2.imdecode(np.frombuffer(film, np.uint8), cv2.IMREAD_GRAYSCALE)
    assert pixels is not None
    rows, columns = (np.arange(side) * GRID // side for side in pixels.shape)
    pixels[region[np.ix_(rows, columns)]] = MID_GREY
    return as_jpeg(pixels, FILM_QUALITY)
