"""The one set of structures that tasks see, whichever segmenter drew them.

docs/segmenters.md defines each. What a segmenter lacks is derived here, where that is possible.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace

import cv2
import numpy as np

from pipeline.imaging.arrays import Mask, bounding_box, large_components
from pipeline.imaging.runs import between_rows, column_extents, fork, row_extents
from pipeline.segmentation.marks import SIDES
from pipeline.segmentation.protocol import Region

RIBS = tuple(f"right_posterior_rib_{number}" for number in range(1, 12))
STRUCTURES = (
    *(
        f"{side}_{part}"
        for part in ("lung", "hemidiaphragm", "clavicle", "scapula")
        for side in SIDES
    ),
    "heart",
    "cardiomediastinum",
    "upper_mediastinum",
    "trachea",
    "tracheal_bifurcation",
    "ascending_aorta",
    "aortic_arch",
    "descending_aorta",
    "spinal_midline",
    *RIBS,
)
# The trachea and main bronchi in one mask, which is split on arrival.
AIRWAYS = "airways"
BIFURCATION_ABOVE_CARINA = 1.2  # tracheal widths
SHARED_EDGE_GAP = 0.05  # thoracic widths
DIAPHRAGM_DEPTH = 0.06  # lung heights
SECOND_PIECE = 0.3  # of the largest piece's area


def _trachea(airways: Mask, bifurcation: Mask) -> Mask:
    return airways & ~bifurcation


def _bifurcation(airways: Mask) -> Mask:
    airways = large_components(airways)
    carina = fork(airways)
    if carina is None:
        return np.zeros_like(airways)
    _, first, last = row_extents(between_rows(airways, stop=carina[1] + 1))
    return between_rows(airways, carina[1] - BIFURCATION_ABOVE_CARINA * np.median(last - first + 1))


def _upper_mediastinum(whole: Mask, bifurcation: Mask, right_lung: Mask, left_lung: Mask) -> Mask:
    """It shares its edges with the lungs, so a narrow gap between the masks is split evenly."""
    carina = fork(bifurcation)
    upper = between_rows(large_components(whole), stop=carina[1] if carina else 0)
    narrow = SHARED_EDGE_GAP * bounding_box(right_lung | left_lung).width
    rows, first, last = row_extents(upper)
    steps = np.arange(int(narrow) + 1)
    right_gaps, left_gaps = (
        lung[rows[:, None], columns.clip(0, upper.shape[1] - 1)].argmax(axis=1)
        for lung, columns in (
            (right_lung, first[:, None] - steps),
            (left_lung, last[:, None] + steps),
        )
    )
    starts, stops = first - right_gaps // 2, last + 1 + left_gaps // 2
    for row, start, stop in zip(rows.tolist(), starts.tolist(), stops.tolist(), strict=True):
        upper[row, start:stop] = True
    return upper


def _hemidiaphragm(lung: Mask, heart: Mask) -> Mask:
    """A band under the lung, where it rests on the dome and not on the heart."""
    lung = large_components(lung)
    box = bounding_box(lung)
    band = np.zeros_like(lung)
    near_heart = cv2.dilate(heart.view(np.uint8), np.ones((7, 7), np.uint8))
    columns, _, bottoms = column_extents(lung)
    resting = (bottoms > box.y_min + 0.55 * box.height) & (near_heart[bottoms, columns] == 0)
    depth = round(DIAPHRAGM_DEPTH * box.height)
    for column, bottom in zip(columns[resting].tolist(), bottoms[resting].tolist(), strict=True):
        band[bottom + 1 : bottom + 1 + depth, column] = True
    return large_components(band) & ~heart


# In order: later ones may use earlier ones. Each inherits the confidence of its first input.
DERIVED: dict[str, tuple[Callable[..., Mask], tuple[str, ...]]] = {
    "tracheal_bifurcation": (_bifurcation, (AIRWAYS,)),
    "trachea": (_trachea, (AIRWAYS, "tracheal_bifurcation")),
    "upper_mediastinum": (
        _upper_mediastinum,
        ("cardiomediastinum", "tracheal_bifurcation", "right_lung", "left_lung"),
    ),
    "right_hemidiaphragm": (_hemidiaphragm, ("right_lung", "heart")),
    "left_hemidiaphragm": (_hemidiaphragm, ("left_lung", "heart")),
}


def available_structures(drawn: Iterable[str]) -> set[str]:
    names = set(drawn)
    for name, (_, inputs) in DERIVED.items():
        if names.issuperset(inputs):
            names.add(name)
    return names & set(STRUCTURES)


def standardise(drawn: dict[str, Region], field: Mask) -> dict[str, Region]:
    regions = {name: _inside(field, region) for name, region in drawn.items()}
    for side in SIDES:
        if lung := regions.get(f"{side}_lung"):
            regions[f"{side}_lung"] = replace(lung, mask=_visible_lung(lung.mask, side, regions))
    for name, (derive, inputs) in DERIVED.items():
        if name not in regions and regions.keys() >= set(inputs):
            mask = derive(*(regions[needed].mask for needed in inputs))
            regions[name] = replace(regions[inputs[0]], mask=mask, within=None)
    return {name: _without_islands(regions[name]) for name in STRUCTURES if name in regions}


def _without_islands(region: Region) -> Region:
    """A large second piece stays: a rib or a clavicle can be drawn in two parts."""
    return replace(region, mask=large_components(region.mask, SECOND_PIECE, region.within))


def _inside(field: Mask, region: Region) -> Region:
    if region.within and field[region.within.slices].all():
        return region
    return replace(region, mask=region.mask & field)


def _visible_lung(lung: Mask, side: str, regions: dict[str, Region]) -> Mask:
    """Some segmenters carry the lung on behind the heart and below the dome."""
    if heart := regions.get("heart"):
        lung = lung & ~heart.mask
    if dome := regions.get(f"{side}_hemidiaphragm"):
        lung = lung & ~np.logical_or.accumulate(large_components(dome.mask), axis=0)
    return lung
