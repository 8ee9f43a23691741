"""Text on a picture, placed so that it covers neither other text nor what is drawn."""

import itertools
import math
from collections.abc import Sequence

import cv2

from pipeline.imaging.arrays import Array, Box

FONT, FONT_SCALE, PADDING = cv2.FONT_HERSHEY_SIMPLEX, 0.7, 3
YELLOW_BGR, BLACK = (0, 235, 255), (0, 0, 0)
POINT_RADIUS = 4
DISTANCES = (14, 40, 75, 120, 170)
# From the level, on the side away from the picture's middle.
DEGREES = (45, -45, 0, 22, -22, 90, -90, 135, -135, 180, 158, -158)
# A label goes a pixel farther from its point to uncover this much.
COST_OF_DISTANCE = 4


def write_labels(picture: Array, labels: dict[tuple[int, int], str], costs: Array) -> None:
    """`costs` says, for each pixel, how bad it is to cover it."""
    reach = POINT_RADIUS + 4
    taken = [Box(x - reach, y - reach, x + reach, y + reach) for x, y in labels]
    boxes: list[Box] = []
    for point, text in labels.items():
        boxes.append(_free_box(point, text, taken + boxes, costs))
    for (x, y), box in zip(labels, boxes, strict=True):
        nearest = min(max(x, box.x_min), box.x_max), min(max(y, box.y_min), box.y_max)
        cv2.line(picture, (x, y), nearest, YELLOW_BGR, 1, cv2.LINE_AA)
    for (point, text), box in zip(labels.items(), boxes, strict=True):
        _write(picture, text, box)
        cv2.circle(picture, point, POINT_RADIUS + 1, BLACK, -1, cv2.LINE_AA)
        cv2.circle(picture, point, POINT_RADIUS, YELLOW_BGR, -1, cv2.LINE_AA)


def write_captions(picture: Array, captions: Sequence[str]) -> None:
    bottom = len(picture) - 6
    for text in reversed(captions):
        width, height = _size(text)
        _write(picture, text, Box(6, bottom - height, 6 + width, bottom))
        bottom -= height


def _free_box(point: tuple[int, int], text: str, taken: list[Box], costs: Array) -> Box:
    """Of the places that no other label or point has, one that is near and covers little."""
    (width, height), (x, y) = _size(text), point
    outward = 1 if 2 * x > costs.shape[1] else -1
    places = []
    for distance, degrees in itertools.product(DISTANCES, DEGREES):
        across, up = outward * math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
        left = x + across * distance + (round(across) - 1) * width / 2
        top = y - up * distance - (round(up) + 1) * height / 2
        left = int(min(max(left, 0), costs.shape[1] - width))
        top = int(min(max(top, 0), costs.shape[0] - height))
        box = Box(left, top, left + width, top + height)
        cost = int(costs[box.slices].sum()) + COST_OF_DISTANCE * distance
        places.append((sum(_overlaps(box, other) for other in taken), cost, box))
    return min(places, key=lambda place: place[:2])[2]


def _overlaps(first: Box, second: Box) -> bool:
    return (
        first.x_min <= second.x_max
        and second.x_min <= first.x_max
        and first.y_min <= second.y_max
        and second.y_min <= first.y_max
    )


def _size(text: str) -> tuple[int, int]:
    (width, height), below = cv2.getTextSize(text, FONT, FONT_SCALE, 1)
    return width + 2 * PADDING, height + below + 2 * PADDING


def _write(picture: Array, text: str, box: Box) -> None:
    picture[box.slices] //= 4
    below = cv2.getTextSize(text, FONT, FONT_SCALE, 1)[1]
    origin = box.x_min + PADDING, box.y_max - PADDING - below
    cv2.putText(picture, text, origin, FONT, FONT_SCALE, YELLOW_BGR, 1, cv2.LINE_AA)
