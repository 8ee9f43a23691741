"""The overlays that can be drawn on one film: options for stage 2, and Path 2's landmarks."""

from fnmatch import fnmatch
from functools import cache

from pipeline.imaging.drawing.overlay import Overlay, Point, Segment
from pipeline.imaging.rle import mask_area
from pipeline.questions.cxreasonbench.wording import (
    GuideSpec,
    OverlaySpec,
    Shapes,
    common_wording,
    task_wordings,
)
from pipeline.questions.item import cited
from pipeline.questions.templating import fill
from pipeline.tables.schema import Row

# Half the length of the marks that end a width, as a share of the image's height.
TICK = 0.02
# Below this a mask is too poor to show, even as a wrong option: it would give itself away.
MIN_CONFIDENCE = 0.8


@cache
def overlay_specs(visible_edges: bool = False) -> dict[str, OverlaySpec]:
    wordings = task_wordings(visible_edges).values()
    groups = [common_wording().overlays, *(words.overlays for words in wordings)]
    return {name: spec for group in groups for name, spec in group.items()}


class FilmOverlays:
    def __init__(
        self, film: Row, masks: list[Row], landmarks: list[Row], measurements: list[Row]
    ) -> None:
        self.measurements = measurements
        self._film = film
        self._masks = {row["structure"]: row for row in masks if mask_area(row)}
        self._landmarks = {f"{row['task']}.{row['name']}": row for row in landmarks}

    def get(self, name: str) -> Overlay:
        return Overlay(*self._shapes(overlay_specs()[name]))

    def can_draw(self, name: str) -> bool:
        try:
            overlay = self.get(name)
        except KeyError:
            return False
        return bool(overlay.masks or overlay.segments)

    def is_presentable(self, name: str) -> bool:
        if not self.can_draw(name):
            return False
        confidences = sorted(row["confidence"] or 1 for row in self.get(name).masks) or [1]
        return bool(confidences[len(confidences) // 2] >= MIN_CONFIDENCE)

    def guide(self, task: str, spec: GuideSpec) -> Overlay:
        values = {row["name"]: row["value"] for row in self.measurements if row["task"] == task}
        points = [
            self._point(name)
            for pattern in spec.points
            for name in self._landmarks
            if fnmatch(name, pattern)
        ]
        captions = tuple(fill(caption, **values) for caption in spec.captions)
        return Overlay(*self._shapes(spec.red), *self._shapes(spec.blue), tuple(points), captions)

    def evidence(self, name: str) -> list[Row]:
        spec = overlay_specs()[name]
        points = dict.fromkeys(point for pair in spec.lines + spec.widths for point in pair)
        masks = [cited("masks", row, "image_id", "structure") for row in self.get(name).masks]
        return masks + [cited("landmarks", self._landmarks[point]) for point in points]

    def _shapes(self, spec: Shapes) -> tuple[tuple[Row, ...], tuple[Segment, ...]]:
        masks = [self._masks[name] for name in spec.masks if "*" not in name]
        patterns = [name for name in spec.masks if "*" in name]
        masks += [row for p in patterns for name, row in self._masks.items() if fnmatch(name, p)]
        segments = [(self._point(start), self._point(end)) for start, end in spec.lines]
        for start, end in spec.widths:
            segments += self._width(self._point(start), self._point(end))
        return tuple(masks), tuple(segments)

    def _point(self, name: str) -> Point:
        return self._landmarks[name]["x"], self._landmarks[name]["y"]

    def _width(self, start: Point, end: Point) -> list[Segment]:
        y, tick = min(start[1], end[1]), round(TICK * self._film["height"])
        ticks = [((x, y - tick), (x, own_y + tick)) for x, own_y in (start, end)]
        return [((start[0], y), (end[0], y)), *ticks]
