"""Boxes for Chest ImaGenome's region names, from our own masks."""

import numpy as np

from pipeline.imaging.arrays import bounding_box, large_components
from pipeline.imaging.rle import decode_mask
from pipeline.tables.schema import Row

WHOLE = {
    "both lungs": ("right_lung", "left_lung"),
    "cardiac silhouette": ("heart",),
    "mediastinum": ("cardiomediastinum",),
    "upper mediastinum": ("upper_mediastinum",),
    "trachea": ("trachea",),
}
# Shares of a lung's box: from the chest wall inward, then from the apex down.
PARTS_OF_A_LUNG = {
    "lung": (0, 1, 0, 1),
    "apical zone": (0.3, 1, 0, 0.2),
    "upper lung zone": (0, 1, 0, 0.35),
    "mid lung zone": (0, 1, 0.3, 0.62),
    "lower lung zone": (0, 1, 0.58, 1),
    "hilar structures": (0.55, 1, 0.3, 0.62),
    "costophrenic angle": (0, 0.3, 0.8, 1),
    "hemidiaphragm": (0, 1, 0.72, 1),
}


def region_box(region: str, film: Row, masks: list[Row]) -> list[float] | None:
    """In the file's pixels. None if the masks do not give it."""
    side, _, part = region.partition(" ")
    structures = WHOLE.get(region) or ((f"{side}_lung",) if part in PARTS_OF_A_LUNG else ())
    pieces = [large_components(decode_mask(row)) for row in masks if row["structure"] in structures]
    if not pieces or not all(piece.any() for piece in pieces):
        return None
    box = bounding_box(np.logical_or.reduce(pieces))
    outer, inner, top, bottom = (0, 1, 0, 1) if region in WHOLE else PARTS_OF_A_LUNG[part]
    first, last = (1 - inner, 1 - outer) if side == "left" else (outer, inner)
    scale_x, scale_y = film["width"] / pieces[0].shape[1], film["height"] / pieces[0].shape[0]
    x_min, x_max = (round((box.x_min + at * box.width) * scale_x, 1) for at in (first, last))
    y_min, y_max = (round((box.y_min + at * box.height) * scale_y, 1) for at in (top, bottom))
    return [x_min, y_min, x_max, y_max]
