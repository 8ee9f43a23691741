"""The image that a training example shows, and how the file's pixels map onto it."""

from dataclasses import dataclass

import numpy as np

from pipeline.common.errors import CxrforgeError
from pipeline.common.fingerprint import file_digest
from pipeline.imaging.drawing.overlay import Overlay
from pipeline.imaging.drawing.picture import Canvas, as_jpeg
from pipeline.release.exports import Request
from pipeline.release.exports.images import viewable
from pipeline.release.rendering import FILM_QUALITY, read_film
from pipeline.release.stored import inside
from pipeline.tables.schema import Row


@dataclass(frozen=True)
class Shown:
    film: Row
    # As `datasets` stores an image: its bytes, or its path.
    cell: Row
    width: int
    height: int

    @property
    def scale(self) -> tuple[float, float]:
        return self.width / self.film["width"], self.height / self.film["height"]


def shown(request: Request, film: Row, overlay: Overlay | None) -> Shown:
    release = request.release
    found = inside(release.source, film["path"])
    if not found.is_file():
        raise CxrforgeError(f"{found} is missing. Give --source the folder of the collection.")
    if overlay:
        picture = Canvas(read_film(release.source, film, release.max_pixels)).draw(overlay)
        return Shown(film, {"bytes": as_jpeg(picture)}, picture.shape[1], picture.shape[0])
    if request.with_source_images:
        pixels = read_film(release.source, film, release.max_pixels).pixels
        content = as_jpeg((pixels * 255).round().astype(np.uint8), FILM_QUALITY)
        return Shown(film, {"bytes": content}, pixels.shape[1], pixels.shape[0])
    if file_digest(viewable(found)) != film["sha256"]:
        raise CxrforgeError(
            f"{found} is not the file that was measured. Restore it, or run the build again."
        )
    return Shown(film, {"path": str(found)}, film["width"], film["height"])
