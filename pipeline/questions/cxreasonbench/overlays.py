"""The overlays that can be drawn on one film, for stage 2's right and wrong options."""

from functools import cache

from pipeline.fingerprint import code_digest, digest
from pipeline.imaging.drawing import Overlay, Segment
from pipeline.imaging.rle import mask_area
from pipeline.questions.cxreasonbench.wording import OverlaySpec, common_wording, task_wordings
from pipeline.tables.schema import Row

# Half the length of the marks that end a width, as a share of the image's height.
TICK = 0.02
# Below this a mask is too poor to show, even as a wrong option: it would give itself away.
MIN_CONFIDENCE = 0.8


@cache
def overlay_specs() -> dict[str, OverlaySpec]:
    groups = [common_wording().overlays, *(words.overlays for words in task_wordings().values())]
    return {name: spec for group in groups for name, spec in group.items()}


class FilmOverlays:
    def __init__(self, image: Row, masks: list[Row], landmarks: list[Row]) -> None:
        self._image = image
        self._masks = {row["structure"]: row for row in masks if mask_area(row)}
        self._points = {f"{row['task']}.{row['name']}": (row["x"], row["y"]) for row in landmarks}

    def get(self, name: str) -> Overlay | None:
        spec = overlay_specs()[name]
        try:
            masks = tuple(
                self._masks[structure] for structure in spec.masks if "*" not in structure
            )
            segments = [(self._points[start], self._points[end]) for start, end in spec.lines]
            for start, end in spec.widths:
                segments += self._width(self._points[start], self._points[end])
        except KeyError:
            return None
        for prefix in (name.rstrip("*") for name in spec.masks if "*" in name):
            masks += tuple(row for name, row in self._masks.items() if name.startswith(prefix))
        return Overlay(masks, tuple(segments)) if masks or segments else None

    def is_presentable(self, name: str) -> bool:
        overlay = self.get(name)
        if overlay is None:
            return False
        confidences = sorted(row["confidence"] or 1 for row in overlay.masks)
        return not confidences or confidences[len(confidences) // 2] >= MIN_CONFIDENCE

    def path(self, overlay: Overlay) -> str:
        """Named for its content, which tells a model nothing."""
        shapes = [row["counts"] for row in overlay.masks], overlay.segments
        return (
            f"images/{digest(self._image['sha256'], shapes, code_digest('imaging/drawing.py'))}.jpg"
        )

    def _width(self, start: tuple[float, float], end: tuple[float, float]) -> list[Segment]:
        y, tick = min(start[1], end[1]), TICK * self._image["height"]
        ticks = [((x, y - tick), (x, own_y + tick)) for x, own_y in (start, end)]
        return [((start[0], y), (end[0], y)), *ticks]
