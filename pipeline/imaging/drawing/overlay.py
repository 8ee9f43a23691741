"""What to draw on a film. It holds no pixels, so it can be passed on where the film cannot."""

import json
from dataclasses import dataclass
from typing import Self

from pipeline.tables.schema import Row

Point = tuple[float, float]
Segment = tuple[Point, Point]
MASK_COLUMNS = ("structure", "height", "width", "counts")


@dataclass(frozen=True)
class Overlay:
    """Rows of `masks`, and geometry in the file's pixels. Red, except for the reference in blue."""

    masks: tuple[Row, ...] = ()
    segments: tuple[Segment, ...] = ()
    reference_masks: tuple[Row, ...] = ()
    reference_segments: tuple[Segment, ...] = ()
    # Each is labelled with its coordinates in the drawn picture.
    points: tuple[Point, ...] = ()
    captions: tuple[str, ...] = ()
    # The film's own burnt-in text is taken off first.
    hide_text: bool = False

    def to_json(self) -> str:
        parts = {name: part for name, part in vars(self).items() if part}
        for name in {"masks", "reference_masks"} & parts.keys():
            parts[name] = [{key: row[key] for key in MASK_COLUMNS} for row in parts[name]]
        return json.dumps(parts, separators=(",", ":"))

    @classmethod
    def from_json(cls, text: str) -> Self:
        parts = json.loads(text)
        hide_text = parts.pop("hide_text", False)
        return cls(**{name: tuple(part) for name, part in parts.items()}, hide_text=hide_text)


def box_outline(x_min: float, y_min: float, x_max: float, y_max: float) -> tuple[Segment, ...]:
    corners = [(x_min, y_min), (x_max, y_min), (x_max, y_max), (x_min, y_max)]
    return tuple(zip(corners, corners[1:] + corners[:1], strict=True))
