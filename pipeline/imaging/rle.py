"""Masks as COCO run-length text."""

import warnings

import cv2
import numpy as np
from pycocotools import mask as coco

from pipeline.imaging.arrays import Box, Mask, bounding_box
from pipeline.imaging.runs import transposed
from pipeline.tables.schema import Row

# pycocotools' decoder predates NumPy 2's array protocol, which NumPy still honours.
warnings.filterwarnings("ignore", category=DeprecationWarning, module="pycocotools")


def encode_mask(mask: Mask, within: Box | None = None) -> Row:
    """The runs are found within the mask's box, which for most structures is small."""
    (height, width), box = mask.shape, within or bounding_box(mask)
    runs = [height * width]
    if mask[box.slices].any():
        # COCO reads down the columns. A blank cell at each end makes every run start and stop.
        columns = np.zeros((box.width, box.height + 2), np.uint8)
        columns[:, 1:-1] = cv2.transpose(mask[box.slices].astype(np.uint8))
        flat = columns.ravel()
        column, row = np.divmod(np.flatnonzero(flat[1:] != flat[:-1]), box.height + 2)
        edges = (column + box.x_min) * height + row + box.y_min
        # A run that stops at the bottom and starts again at the top is one run.
        joined = np.flatnonzero(edges[1:] == edges[:-1])
        edges = np.delete(edges, [*joined, *joined + 1]) if joined.size else edges
        runs = [int(edges[0]), *(edges[1:] - edges[:-1]).tolist()]
        runs += [height * width - int(edges[-1])] * int(edges[-1] < height * width)
    counts = coco.frPyObjects({"size": [height, width], "counts": runs}, height, width)["counts"]
    return {"height": height, "width": width, "counts": counts.decode()}


def decode_mask(row: Row) -> Mask:
    return transposed(decode_columns(row))


def decode_columns(row: Row) -> Mask:
    """The mask's transpose."""
    encoded = {"size": [row["height"], row["width"]], "counts": row["counts"].encode()}
    columns: Mask = coco.decode(encoded).T.view(bool)
    return columns


def mask_area(row: Row) -> int:
    return int(coco.area({"size": [row["height"], row["width"]], "counts": row["counts"].encode()}))
