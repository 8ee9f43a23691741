"""The pixels that the room sends. They are encoded anew, so no header goes with them."""

import cv2

from pipeline.audit.built import Built
from pipeline.audit.room.refusals import NotFoundError
from pipeline.common.errors import CxrforgeError, ImageError
from pipeline.common.fingerprint import file_digest
from pipeline.imaging.drawing.picture import as_jpeg
from pipeline.imaging.radiograph import decode_film
from pipeline.release.rendering import FILM_QUALITY, shown_image
from pipeline.release.stored import StoredRelease, inside
from pipeline.tables.schema import Row


def full_size_film(built: Built, image: Row) -> bytes:
    """A JPEG with every pixel of the very file that was measured."""
    path = inside(built.source, image["path"])
    if not path.is_file():
        raise CxrforgeError(f"{path} is missing. Give --source the collection's folder.")
    if file_digest(path) != image["sha256"]:
        raise CxrforgeError(
            f"{path} is not the file that was measured. Restore it, or run the build again."
        )
    if image["modality"] and (colour := cv2.imread(str(path), cv2.IMREAD_COLOR)) is not None:
        return as_jpeg(colour, FILM_QUALITY)
    try:
        stored, _ = decode_film(path, built.record["max_pixels"])
    except ImageError as error:
        raise CxrforgeError(f"{path}: {error}") from None
    grey = stored.astype("float32")
    grey -= grey.min()
    return as_jpeg(cv2.convertScaleAbs(grey, alpha=255 / (float(grey.max()) or 1)), FILM_QUALITY)


def rendered_picture(release: StoredRelease | None, path: str) -> bytes:
    """Only one that the release lists, and whose checksum it holds."""
    if release is None or path not in release.pictures:
        raise NotFoundError("The release has no such picture.")
    if release.is_undrawn(path):
        return shown_image(release, path)
    found = release.existing(path)
    release.check(path)
    return found.read_bytes()
