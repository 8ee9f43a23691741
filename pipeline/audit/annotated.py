"""The picture that `explain` draws: each film with its masks, landmarks and boxes."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from pipeline.audit import reasons
from pipeline.audit.built import Built
from pipeline.audit.grounds import ShownFilm
from pipeline.audit.sketches import sketch
from pipeline.imaging.drawing.labels import write_captions
from pipeline.imaging.drawing.overlay import Overlay, box_outline
from pipeline.imaging.drawing.picture import LONGER_SIDE, Canvas
from pipeline.questions.cxreasonbench.overlays import FilmOverlays
from pipeline.questions.cxreasonbench.wording import GuideSpec, task_wordings
from pipeline.tables.files import replacing
from pipeline.tables.schema import Row
from pipeline.tasks.lungs import LUNGS

# A line of text, and the margin under the last.
CAPTION_HEIGHT = 36
DRAWN_FROM = ("masks", "landmarks", "measurements", "findings")


def write_annotated(
    built: Built, films: list[Row], tasks: list[str], shown: list[ShownFilm], path: Path
) -> None:
    """Two films stand side by side, the earlier first. `shown` is empty unless it is for a case."""
    pictures = []
    for film in films:
        rows = {name: built.rows(name, film["image_id"]) for name in DRAWN_FROM}
        overlay = film_overlay(rows | {"images": [film]}, tasks, bool(shown), built.described)
        boxes = [box for each in shown if each.image_id == film["image_id"] for box in each.boxes]
        outlines = tuple(side for box in boxes for side in box_outline(*box))
        picture = Canvas(built.film(film)).draw(
            replace(overlay, segments=overlay.segments + outlines, captions=())
        )
        # The captions go under the film, where they hide no lung.
        below = LONGER_SIDE - len(picture) + CAPTION_HEIGHT * len(tasks)
        pictures.append(np.pad(picture, ((0, below), (0, 0), (0, 0))))
        write_captions(pictures[-1], overlay.captions)
    with replacing(path) as partial:
        partial.write_bytes(cv2.imencode(path.suffix.lower(), np.hstack(pictures))[1].tobytes())


def film_overlay(
    rows: dict[str, list[Row]], tasks: list[str], with_landmarks: bool, rules: Row | None = None
) -> Overlay:
    """`rows` holds one film's rows of `images` and of the tables in `DRAWN_FROM`."""
    (film,) = rows["images"]
    masks, landmarks, measurements, findings = (rows[name] for name in DRAWN_FROM)
    captions = tuple(
        f"{row['task']} {reasons.interval(row)}: {reasons.verdict(row)}".replace("±", "+/-")
        for row in findings
        if row["task"] in tasks
    )
    sketches = {task: sketch(rules or {}, task) for task in tasks}
    marked = {
        name
        for task in tasks
        for name in sketches[task]["marked"]
        if len(tasks) == 1 or "rib" not in name
    }
    overlay = Overlay(
        masks=tuple(row for row in masks if row["structure"] in marked - set(LUNGS)),
        reference_masks=tuple(row for row in masks if row["structure"] in LUNGS and tasks),
        captions=captions,
    )
    # All twelve tasks' landmarks would hide the film.
    for task in tasks if with_landmarks else []:
        recorded = sketches[task].get("guide")
        try:
            spec = GuideSpec.model_validate(recorded) if recorded else task_wordings()[task].guide
            guide = FilmOverlays(film, masks, landmarks, measurements).guide(task, spec)
        except KeyError:
            # The task stopped before it had every landmark.
            continue
        overlay = replace(
            overlay,
            segments=overlay.segments + guide.segments,
            reference_segments=overlay.reference_segments + guide.reference_segments,
            points=overlay.points + guide.points,
        )
    return overlay
