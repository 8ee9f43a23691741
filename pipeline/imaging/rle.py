"""Masks as COCO run-length text."""

import warnings

import numpy as np
from pycocotools import mask as coco

from pipeline.imaging.arrays import Mask
from pipeline.tables.schema import Row

# pycocotools' decoder predates NumPy 2's array protocol, which NumPy still honours.
warnings.filterwarnings("ignore", category=DeprecationWarning, module="pycocotools")


def encode_mask(mask: Mask) -> Row:
    counts = coco.encode(np.asfortranarray(mask).view(np.uint8))["counts"]
    return {"height": mask.shape[0], "width": mask.shape[1], "counts": counts.decode()}


def decode_mask(row: Row) -> Mask:
    encoded = {"size": [row["height"], row["width"]], "counts": row["counts"].encode()}
    return np.ascontiguousarray(coco.decode(encoded)).view(bool)


def mask_area(row: Row) -> int:
    return int(coco.area({"size": [row["height"], row["width"]], "counts": row["counts"].encode()}))
