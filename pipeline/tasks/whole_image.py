"""Measurements of the whole film, which the rules in `image.toml` test."""

import numpy as np

from pipeline.imaging.runs import between_rows
from pipeline.tasks.anatomy import Anatomy
from pipeline.tasks.lungs import LUNGS
from pipeline.tasks.task import Reading

CHECKS = (
    "frontal_view",
    "age_years",
    "for_processing",
    "other_modality",
    "burnt_in_identification",
    "field_size",
    "not_frontal_chest",
    "upside_down",
    "sideways",
    "negative",
    "mirrored",
    "lung_area",
    "lung_confidence",
    "heart_offset",
)


def measure_whole_image(anatomy: Anatomy, reading: Reading) -> None:
    areas = [np.count_nonzero(anatomy.whole(lung)) for lung in LUNGS]
    reading.record("lung_area", min(areas) / np.count_nonzero(anatomy.mask("exposed_field")))
    if (confidence := anatomy.confidence(*LUNGS)) is not None:
        reading.record("lung_confidence", confidence)
    thorax = anatomy.thorax
    heart_x = np.average(np.arange(anatomy.width), weights=anatomy.mask("heart").sum(0, np.uint16))
    # The gap between the upper lungs stays where it is when a side of the film is cut off.
    right, left = (
        np.flatnonzero(
            between_rows(
                anatomy.mask(lung), stop=anatomy.box(lung).y_min + 0.2 * thorax.height
            ).any(axis=0)
        )
        for lung in LUNGS
    )
    reading.record("heart_offset", (heart_x - (right[-1] + left[0]) / 2) / thorax.width)
