"""The overlays that can be drawn on one film: options for stage 2, and Path 2's landmarks."""

from fnmatch import fnmatch

from pipeline.common.errors import CxrforgeError
from pipeline.common.toml_files import suggestion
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
from pipeline.tasks import all_tasks
from pipeline.tasks.own import own_tasks
from pipeline.tasks.templates import template_file

# Half the length of the marks that end a width, as a share of the image's height.
TICK = 0.02
# Below this a mask is too poor to show, even as a wrong option: it would give itself away.
MIN_CONFIDENCE = 0.8


class NotOnFilmError(KeyError):
    """Its argument is a mask or a landmark that the film does not have."""


def overlay_specs(visible_edges: bool = False) -> dict[str, OverlaySpec]:
    wordings = task_wordings(visible_edges).values()
    groups = [common_wording().overlays, *(words.overlays for words in wordings)]
    return {name: spec for group in groups for name, spec in group.items()}


def wrong_overlays(task: str, visible_edges: bool = False) -> list[str]:
    """Those that may be offered as wrong. A user's task changes no other unless it asks to."""
    wordings, marked = task_wordings(visible_edges), set(all_tasks()[task].marked)
    ruled_out = {*wordings[task].needs, *wordings[task].arguable}
    for other in own_tasks().keys() - {task}:
        ruled_out |= {
            n for n, spec in wordings[other].overlays.items() if task not in spec.wrong_for
        }
    return [
        name
        for name, spec in overlay_specs().items()
        if name not in ruled_out and not (spec.masks and set(spec.masks) <= marked)
    ]


def check_own_templates() -> None:
    """The names that a user's templates give and use."""
    wordings, own = task_wordings(), own_tasks()
    for name, task in own.items():
        words, path = wordings[name], template_file(task)
        taken = {name for each in wordings.values() if each is not words for name in each.overlays}
        for overlay in sorted(taken.union(common_wording().overlays) & words.overlays.keys()):
            raise CxrforgeError(f"{path}: there is an overlay '{overlay}' already. Rename yours.")
        opted_in = [other for spec in words.overlays.values() for other in spec.wrong_for]
        for kind, used, known in (
            ("overlay", [*words.needs, *words.arguable], overlay_specs().keys()),
            ("task", opted_in, wordings.keys()),
        ):
            for typed in (each for each in used if each not in known):
                raise CxrforgeError(f"{path}: '{typed}' is no {kind}. {suggestion(typed, known)}")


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

    def missing_part(self, name: str) -> str | None:
        """The mask or landmark for lack of which an overlay cannot be drawn."""
        try:
            overlay = self.get(name)
        except NotOnFilmError as error:
            return str(error.args[0])
        return None if overlay.masks or overlay.segments else name

    def is_presentable(self, name: str) -> bool:
        if self.missing_part(name):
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
        masks = [_found(self._masks, name) for name in spec.masks if "*" not in name]
        patterns = [name for name in spec.masks if "*" in name]
        masks += [row for p in patterns for name, row in self._masks.items() if fnmatch(name, p)]
        segments = [(self._point(start), self._point(end)) for start, end in spec.lines]
        for start, end in spec.widths:
            segments += self._width(self._point(start), self._point(end))
        return tuple(masks), tuple(segments)

    def _point(self, name: str) -> Point:
        landmark = _found(self._landmarks, name)
        return landmark["x"], landmark["y"]

    def _width(self, start: Point, end: Point) -> list[Segment]:
        y, tick = min(start[1], end[1]), round(TICK * self._film["height"])
        ticks = [((x, y - tick), (x, own_y + tick)) for x, own_y in (start, end)]
        return [((start[0], y), (end[0], y)), *ticks]


def _found(rows: dict[str, Row], name: str) -> Row:
    if name not in rows:
        raise NotOnFilmError(name)
    return rows[name]
