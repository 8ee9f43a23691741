"""Boxes as [x_min, y_min, x_max, y_max]."""

from collections.abc import Sequence


def area(box: Sequence[float]) -> float:
    return max(0, box[2] - box[0]) * max(0, box[3] - box[1])


def iou(first: Sequence[float], second: Sequence[float]) -> float:
    shared = area([*map(max, first[:2], second[:2]), *map(min, first[2:], second[2:])])
    return shared / (area(first) + area(second) - shared) if shared else 0.0
