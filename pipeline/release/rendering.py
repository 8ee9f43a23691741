"""Draws a release's pictures from the source films."""

from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np

from pipeline.common.errors import CxrforgeError, ImageError
from pipeline.common.fingerprint import file_digest
from pipeline.imaging.arrays import limit_size, resize
from pipeline.imaging.drawing.overlay import Overlay
from pipeline.imaging.drawing.picture import LONGER_SIDE, Canvas, as_jpeg
from pipeline.imaging.radiograph import Radiograph, read_radiograph
from pipeline.release.stored import StoredRelease, inside
from pipeline.tables.schema import Row

THREADS = 4
FILM_QUALITY = 95


def read_film(source: Path, film: Row, max_pixels: int) -> Radiograph:
    """Only the very file that the answers were measured on."""
    path = source / film["path"]
    try:
        radiograph = read_radiograph(path, max_pixels)
    except ImageError as error:
        raise CxrforgeError(f"{path}: {error}") from None
    if file_digest(path) != film["sha256"]:
        raise CxrforgeError(
            f"{path} is not the file that was measured. Restore it, or run the build again."
        )
    return radiograph


def shown_image(release: StoredRelease, path: str, full_size: bool = False) -> bytes:
    """Any image that an item names, as a JPEG. Films are no larger than overlays unless asked."""
    if release.is_undrawn(path):
        release.require(path)
        canvas = Canvas(read_film(release.source, release.film_of(path), release.max_pixels))
        return _drawn(canvas, release.pictures[path])
    found = release.existing(path)
    if path in release.pictures:
        return found.read_bytes()
    film = release.films[path]
    radiograph = read_film(release.source, film, release.max_pixels)
    pixels = (radiograph.pixels * 255).round().astype(np.uint8)
    if film["modality"] and (colour := cv2.imread(str(found), cv2.IMREAD_COLOR)) is not None:
        pixels = limit_size(colour, LONGER_SIDE)
    # At the file's size, oblong pixels would be squashed again.
    if full_size and not radiograph.header.pixel_aspect:
        pixels = resize(pixels, film["width"], film["height"])
    return as_jpeg(pixels, FILM_QUALITY)


def render_pictures(
    folder: Path, pictures: Iterable[Row], films: Iterable[Row], source: Path, max_pixels: int
) -> None:
    by_film = defaultdict(list)
    for picture in pictures:
        by_film[picture["image_id"]].append(picture)

    def render(film: Row) -> None:
        canvas = Canvas(read_film(source, film, max_pixels))
        for picture in by_film[film["image_id"]]:
            path = inside(folder, picture["path"])
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(_drawn(canvas, picture))

    with ThreadPoolExecutor(THREADS) as pool:
        list(pool.map(render, [film for film in films if film["image_id"] in by_film]))


def _drawn(canvas: Canvas, picture: Row) -> bytes:
    return as_jpeg(canvas.draw(Overlay.from_json(picture["overlay"])))
