"""The picture that `explain` draws: each film with its masks, landmarks and boxes."""

import json
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from pipeline.audit import reasons
from pipeline.audit.built import Built
from pipeline.errors import UsageError
from pipeline.imaging.drawing.overlay import Overlay, box_outline
from pipeline.imaging.drawing.picture import LONGER_SIDE, Canvas
from pipeline.questions.cxreasonbench.overlays import FilmOverlays
from pipeline.questions.cxreasonbench.wording import task_wordings
from pipeline.tables.files import replacing
from pipeline.tables.schema import Row
from pipeline.tasks import all_tasks
from pipeline.tasks.lungs import LUNGS


def write_annotated(
    built: Built, films: list[Row], tasks: list[str], items: list[Row], path: Path
) -> None:
    """Two films stand side by side, the earlier first."""
    if path.suffix.lower() not in (".png", ".jpg", ".jpeg"):
        raise UsageError(f"{path} must end in .png or .jpg.")
    boxes = [box for item in items for box in item["answer_boxes"]]
    boxes += filter(None, (json.loads(item["details"] or "{}").get("box") for item in items))
    pictures = []
    for film in films:
        overlay = _overlay(built, film, tasks)
        outlines = tuple(side for box in boxes for side in box_outline(*box))
        picture = Canvas(built.film(film)).draw(
            replace(overlay, segments=overlay.segments + outlines)
        )
        pictures.append(np.pad(picture, ((0, LONGER_SIDE - len(picture)), (0, 0), (0, 0))))
    with replacing(path) as partial:
        partial.write_bytes(cv2.imencode(path.suffix.lower(), np.hstack(pictures))[1].tobytes())


def _overlay(built: Built, film: Row, tasks: list[str]) -> Overlay:
    masks, landmarks, measurements, findings = (
        built.rows(table, film["image_id"])
        for table in ("masks", "landmarks", "measurements", "findings")
    )
    captions = tuple(
        f"{row['task']} {reasons.interval(row)}: {reasons.verdict(row)}".replace("±", "+/-")
        for row in findings
        if row["task"] in tasks
    )
    marked = {
        name
        for task in tasks
        for name in all_tasks()[task].marked
        if len(tasks) == 1 or "rib" not in name
    }
    overlay = Overlay(
        masks=tuple(row for row in masks if row["structure"] in marked - set(LUNGS)),
        reference_masks=tuple(row for row in masks if row["structure"] in LUNGS and tasks),
        captions=captions,
    )
    if len(tasks) != 1:
        return overlay
    try:
        guide = FilmOverlays(film, masks, landmarks, measurements).guide(
            tasks[0], task_wordings()[tasks[0]].guide
        )
    except KeyError:
        # The task stopped before it had every landmark.
        return overlay
    return replace(
        overlay,
        segments=guide.segments,
        reference_segments=guide.reference_segments,
        points=guide.points,
    )
