"""Contact sheets for a reader to judge: each task's masks and landmarks, and no figure."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from pipeline.common.fingerprint import stable_fraction
from pipeline.imaging.arrays import Array, Box, resize
from pipeline.imaging.radiograph import read_radiograph
from pipeline.imaging.ranks import grey_ranks
from pipeline.settings import ImageSettings
from pipeline.sources.csv_table import read_rows
from pipeline.tasks.lungs import LUNGS
from pipeline.tasks.task import Task
from pipeline.validation.check import Check
from pipeline.validation.results import Results

FILMS, RIGHT_NEEDED = 40, 36
TILE, COLUMNS, PER_SHEET = 440, 3, 6
OUTLINE_BGR, POINT_BGR, CAPTION_BGR = (80, 220, 80), (40, 40, 255), (0, 255, 255)
# Most tasks that use these only take a level from them, and their outlines would be clutter.
CONTEXT = ("heart", "tracheal_bifurcation")
# Tasks about small, central structures are shown enlarged.
CENTRAL = {"trachea", "tracheal_bifurcation", "spinal_midline", "descending_aorta"}


def films_to_read(task: Task, nih: Results) -> list[str]:
    passed = nih.findings(task.name).index
    return sorted(passed, key=lambda film: stable_fraction(task.name, film))[:FILMS]


def write_sheets(task: Task, nih: Results, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for old in folder.glob(f"{task.name}-*.png"):
        old.unlink()
    tiles = [_tile(task, nih, film) for film in films_to_read(task, nih)]
    for start in range(0, len(tiles), PER_SHEET):
        page = (tiles[start : start + PER_SHEET] + [np.zeros_like(tiles[0])] * PER_SHEET)[
            :PER_SHEET
        ]
        rows = [np.hstack(page[at : at + COLUMNS]) for at in range(0, PER_SHEET, COLUMNS)]
        cv2.imwrite(str(folder / f"{task.name}-{start // PER_SHEET + 1}.png"), np.vstack(rows))


def reader_checks(task: Task, nih: Results, verdicts: Path, weights: str) -> Iterator[Check]:
    """Verdicts count only for the weights that they were given on, and for the films drawn now."""
    rows = read_rows(verdicts, "task", "image_id", "verdict", "weights")
    given = {
        row["image_id"]: row
        for row in rows
        if (row["task"], row["weights"]) == (task.name, weights)
    }
    judged = [given[film] for film in films_to_read(task, nih) if film in given]
    for row in judged:
        if row["verdict"].lower() not in ("right", "wrong"):
            raise row.fault(f"the verdict is '{row['verdict']}'. Write right or wrong.")
    right = sum(row["verdict"].lower() == "right" for row in judged) if judged else np.nan
    yield Check(
        task.name,
        "Films whose landmarks the reader judged right",
        right,
        len(judged),
        at_least=RIGHT_NEEDED,
    )


def _tile(task: Task, nih: Results, film: str) -> Array:
    image = dict(nih.images.loc[film])
    pixels = read_radiograph(nih.source / image["path"], ImageSettings().max_pixels).pixels
    pixels = resize(pixels, int(image["width"]), int(image["height"]))
    shown = [name for name in task.structures if name not in LUNGS]
    shown = [name for name in shown if name not in CONTEXT] or shown
    shown += LUNGS if not CENTRAL & set(shown) else ()
    points = np.array(list(nih.landmarks(film, task.name).values()))
    view = _view(nih, film, points, enlarged=bool(CENTRAL & set(shown)))

    def fitted(layer: Array) -> Array:
        return resize(layer[view.slices], TILE, TILE)

    grey = (255 * (fitted(pixels) + grey_ranks(fitted(pixels))) / 2).astype(np.uint8)
    grey = cv2.createCLAHE(2.0, (4, 4)).apply(grey)
    tile: Array = cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR)
    drawn = tile.copy()
    for name in shown:
        mask = (fitted(nih.mask(film, name) * np.uint8(255)) > 127).view(np.uint8)
        outlines, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        cv2.drawContours(drawn, outlines, -1, OUTLINE_BGR, 1, cv2.LINE_AA)
    tile = cv2.addWeighted(tile, 0.45, drawn, 0.55, 0)
    for point in (points - view[:2]) * TILE / (view.width, view.height):
        cv2.circle(tile, point.round().astype(int).tolist(), 3, POINT_BGR, -1, cv2.LINE_AA)
    cv2.rectangle(tile, (0, TILE - 22), (150, TILE), (0, 0, 0), -1)
    cv2.putText(
        tile, film, (4, TILE - 6), cv2.FONT_HERSHEY_SIMPLEX, 0.55, CAPTION_BGR, 1, cv2.LINE_AA
    )
    return tile


def _view(nih: Results, film: str, points: Array, enlarged: bool) -> Box:
    size = nih.images.loc[film, ["width", "height"]].to_numpy(int)
    if not enlarged:
        return Box(0, 0, *size.tolist())
    side = int(min(max(0.5 * size.min(), 1.4 * np.ptp(points, axis=0).max()), size.min()))
    centre = (points.min(axis=0) + points.max(axis=0)) / 2
    x, y = np.clip(centre - side / 2, 0, size - side).astype(int).tolist()
    return Box(x, y, x + side, y + side)
