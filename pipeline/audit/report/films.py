"""The page's pictures, and the outlines that it lays over them."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np

from pipeline.audit import reasons
from pipeline.audit.built import Built
from pipeline.common.errors import CxrforgeError
from pipeline.common.fingerprint import digest
from pipeline.imaging.arrays import Array, limit_size
from pipeline.imaging.drawing.picture import as_jpeg
from pipeline.imaging.rle import decode_columns
from pipeline.release.stored import StoredRelease
from pipeline.tables.files import replacing
from pipeline.tables.schema import Row
from pipeline.tasks import all_tasks
from pipeline.tasks.lungs import LUNGS

# Longer sides in pixels. With the numbers of films and cases, they keep the report under 50 MB.
REVIEWED_SIDE, EXAMPLE_SIDE, OVERLAY_SIDE = 900, 520, 400
QUALITY, THREADS = 70, 4
OUTLINE_TOLERANCE_CELLS = 0.9


class Gallery:
    def __init__(self, built: Built, report: Path) -> None:
        self._built, self._folder = built, report / "pictures"
        self._used: dict[str, object] = {}
        self._failures: list[str] = []

    @property
    def notes(self) -> list[str]:
        return (
            [f"The report lacks {len(self._failures):,} pictures. {min(self._failures)}"]
            if self._failures
            else []
        )

    def overlay(self, release: StoredRelease, path: str) -> str | None:
        def load() -> Array:
            pixels = cv2.imread(str(release.existing(path)), cv2.IMREAD_REDUCED_COLOR_2)
            if pixels is None:
                raise CxrforgeError(f"{release.locate(path)} is damaged. Restore the release.")
            return pixels

        return self._picture(path, OVERLAY_SIDE, load)

    def films(self, ids: set[str], large: set[str]) -> list[Row]:
        names = ("images", "masks", "landmarks", "findings", "qc", "labels")
        tables = {name: self._built.tables.by_image(name, ids | large) for name in names}

        def describe(image_id: str) -> Row:
            rows = {name: table.get(image_id, []) for name, table in tables.items()}
            return self._film(rows, REVIEWED_SIDE if image_id in large else EXAMPLE_SIDE)

        with ThreadPoolExecutor(THREADS) as pool:
            return list(pool.map(describe, sorted(tables["images"])))

    def remove_unused(self) -> None:
        for path in self._folder.glob("*"):
            if path.name not in self._used:
                path.unlink()

    def _film(self, rows: dict[str, list[Row]], side: int) -> Row:
        (image,) = rows["images"]

        def load() -> Array:
            grey = (self._built.film(image).pixels * 255).round().astype(np.uint8)
            colour = (
                cv2.imread(str(self._built.source / image["path"])) if image["modality"] else None
            )
            return grey if colour is None else colour

        age = image["age_years"]
        facts = [image["modality"], image["view"], image["sex"], age and f"{age:g} years"]
        facts += [row["finding"] for row in rows["labels"] if row["status"] == "present"]
        return {
            "id": image["image_id"],
            "picture": self._picture(image["sha256"], side, load),
            "size": [image["width"], image["height"]],
            "facts": ", ".join(filter(None, facts)),
            "outlines": {
                row["structure"]: _outline(row, image)
                for row in rows["masks"]
                if row["structure"] in _drawn()
            },
            "failed": [
                reasons.failure(row)
                for row in rows["qc"]
                if row["task"] is None and not row["passed"]
            ],
            "tasks": {finding["task"]: _reading(finding, rows) for finding in rows["findings"]},
        }

    def _picture(self, content: str, side: int, load: Callable[[], Array]) -> str | None:
        name = f"{digest(content, side, QUALITY)}.jpg"
        # Duplicate films share a picture, which only the first of them draws.
        claim = object()
        if self._used.setdefault(name, claim) is claim and not (self._folder / name).exists():
            try:
                jpeg = as_jpeg(limit_size(load(), side), QUALITY)
            except CxrforgeError as error:
                self._failures.append(str(error))
                return None
            with replacing(self._folder / name) as path:
                path.write_bytes(jpeg)
        return f"{self._folder.name}/{name}"


def structures_by_task() -> dict[str, list[str]]:
    return {name: sorted({*task.marked, *LUNGS}) for name, task in all_tasks().items()}


def _drawn() -> set[str]:
    return {name for names in structures_by_task().values() for name in names}


def _reading(finding: Row, rows: dict[str, list[Row]]) -> Row:
    task = finding["task"]
    return {
        "text": f"{reasons.interval(finding) or 'Not measured'}: {reasons.verdict(finding)}",
        "failed": [
            reasons.failure(row) for row in rows["qc"] if row["task"] == task and not row["passed"]
        ],
        "points": [
            [round(row["x"]), round(row["y"]), row["name"]]
            for row in rows["landmarks"]
            if row["task"] == task
        ],
    }


def _outline(mask: Row, image: Row) -> str:
    """As an SVG path, in the file's pixels."""
    # Masks are stored by column, and turning the outline is quicker than turning the mask.
    columns = decode_columns(mask).view(np.uint8)
    contours, _ = cv2.findContours(columns, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    scale = np.array([image["width"] / mask["width"], image["height"] / mask["height"]])
    shapes = (
        ((cv2.approxPolyDP(contour, OUTLINE_TOLERANCE_CELLS, True)[..., ::-1] + 0.5) * scale)
        .round()
        .astype(int)
        for contour in contours
    )
    return "".join(f"M{' '.join(map(str, shape.ravel()))}Z" for shape in shapes if len(shape) > 2)
