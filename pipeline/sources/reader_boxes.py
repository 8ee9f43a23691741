"""Merges the boxes that several readers drew around one kind of finding."""

import numpy as np

from pipeline.imaging.boxes import iou

SAME_LESION_IOU = 0.25


def merge_boxes(by_reader: list[list[list[float]]], readers_needed: int) -> list[list[float]]:
    """The mean box of each lesion that enough readers saw. A reader counts once per lesion."""
    lesions: list[dict[int, list[float]]] = []
    for reader, boxes in enumerate(sorted(map(sorted, by_reader))):
        for box in boxes:
            open_ones = [lesion for lesion in lesions if reader not in lesion]
            nearest = max(open_ones, key=lambda lesion: iou(box, _mean(lesion)), default=None)
            if nearest is not None and iou(box, _mean(nearest)) >= SAME_LESION_IOU:
                nearest[reader] = box
            else:
                lesions.append({reader: box})
    return [_mean(lesion) for lesion in lesions if len(lesion) >= readers_needed]


def _mean(lesion: dict[int, list[float]]) -> list[float]:
    return [round(float(edge), 1) for edge in np.mean(list(lesion.values()), axis=0)]
