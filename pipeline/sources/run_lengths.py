"""Boxes from the run-length masks of SIIM-ACR and CANDID-PTX."""

import cv2
import numpy as np

from pipeline.imaging.arrays import bounding_box
from pipeline.sources.csv_table import CsvRow

SIDE = 1024
# Pieces nearer than this are one lesion, and a speck smaller than this is a slip of the pen.
JOINED_WITHIN, SMALLEST_AREA = 9, 20


def mask_boxes(row: CsvRow, column: str) -> list[list[float]]:
    """Pairs give the pixels to skip since the last run, and a length. They run down the columns."""
    if row[column] in ("", "-1"):
        return []
    words = row[column].split()
    if (
        len(words) % 2
        or not all(word.isdecimal() for word in words)
        or sum(map(int, words)) > SIDE**2
    ):
        raise row.fault(
            f"{column} is not a mask of {SIDE} x {SIDE} pixels. Download the table again."
        )
    lengths = [*map(int, words), SIDE**2 - sum(map(int, words))]
    flat = np.repeat(np.arange(len(lengths), dtype=np.uint16) % 2, lengths).astype(np.uint8)
    mask = np.ascontiguousarray(flat.reshape(SIDE, SIDE).T)
    count, lesions = cv2.connectedComponents(cv2.dilate(mask, np.ones((JOINED_WITHIN,) * 2)))
    pieces = [(lesions == number) & (mask > 0) for number in range(1, count)]
    kept = [piece for piece in pieces if piece.sum() >= SMALLEST_AREA] or pieces
    return [list(bounding_box(piece)) for piece in kept]
