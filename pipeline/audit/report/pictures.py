"""The report's pictures: small copies of films and overlays, in its own folder."""

from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

from pipeline.audit.built import Built
from pipeline.common.errors import CxrforgeError
from pipeline.common.fingerprint import digest
from pipeline.imaging.arrays import Array, limit_size
from pipeline.imaging.drawing.picture import as_jpeg
from pipeline.release.stored import StoredRelease
from pipeline.tables.files import replacing
from pipeline.tables.schema import Row

# Longer sides in pixels. With the numbers of films and cases, they keep the report under 50 MB.
REVIEWED_SIDE, EXAMPLE_SIDE, OVERLAY_SIDE = 900, 520, 512
QUALITY = 70
# Pictures are decoded and encoded outside the interpreter's lock.
THREADS = 4


class Pictures:
    """Each method returns a path relative to the page, or None if the picture cannot be made."""

    def __init__(self, built: Built, report: Path) -> None:
        self._built, self._folder = built, report / "pictures"
        self._used: dict[str, object] = {}
        self._failures: list[str] = []

    @property
    def notes(self) -> list[str]:
        if not self._failures:
            return []
        return [f"The report lacks {len(self._failures):,} pictures. {min(self._failures)}"]

    def overlay(self, release: StoredRelease, path: str) -> str | None:
        def load() -> Array:
            pixels = cv2.imread(str(release.existing(path)), cv2.IMREAD_REDUCED_COLOR_2)
            if pixels is None:
                raise CxrforgeError(f"{release.locate(path)} is damaged. Restore the release.")
            return pixels

        drawn_by = release.manifest["fingerprints"].get("drawing")
        return self._picture(f"{path} {drawn_by}", OVERLAY_SIDE, load)

    def film(self, image: Row, is_reviewed: bool) -> str | None:
        def load() -> Array:
            grey = (self._built.film(image).pixels * 255).round().astype(np.uint8)
            colour = (
                cv2.imread(str(self._built.source / image["path"])) if image["modality"] else None
            )
            return grey if colour is None else colour

        return self._picture(image["sha256"], REVIEWED_SIDE if is_reviewed else EXAMPLE_SIDE, load)

    def remove_unused(self) -> None:
        for path in self._folder.glob("*"):
            if path.name not in self._used:
                path.unlink()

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
