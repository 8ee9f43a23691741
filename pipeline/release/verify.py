"""Checks that a release and the films that it refers to are as they were when it was written."""

from collections.abc import Iterator
from pathlib import Path

from pipeline.common.errors import CxrforgeError
from pipeline.common.fingerprint import file_digest
from pipeline.release.stored import EMBEDDED, MANIFEST, StoredRelease, inside


def faults(release: StoredRelease) -> Iterator[str]:
    checksums = release.manifest["checksums"]
    for name, checksum in checksums.items():
        yield from _compare(inside(release.folder, name), checksum)
    for path in sorted(release.folder.rglob("[!.]*")):
        name = path.relative_to(release.folder).as_posix()
        if path.is_file() and name != MANIFEST and name not in checksums:
            yield f"{path} is not part of the release"
    try:
        named = {path for item in release.items for path in item["images"]}
        films, pictures = release.films, release.pictures
    except CxrforgeError as error:
        yield str(error)
        return
    if len(release.items) != release.manifest["counts"]["items"]:
        yield f"{release.folder / MANIFEST} does not give the true number of items"
    drawn = pictures.keys() & checksums.keys() if release.manifest["pixels"] else pictures.keys()
    for name in sorted(named - films.keys() - drawn):
        if not release.is_undrawn(name):
            yield f"{name} is named by an item, and has no checksum"
    if films and source_has_moved(release):
        yield f"{release.source} no longer holds the films: the source has moved"
        return
    for name, film in films.items():
        yield from _compare(inside(release.source, name), film["sha256"])


def source_has_moved(release: StoredRelease) -> bool:
    """Its folder is gone, or is still there without any of the films, as a mount point is."""
    is_embedded = release.source == (release.folder / EMBEDDED).resolve()
    return not (is_embedded or any(inside(release.source, path).exists() for path in release.films))


def _compare(path: Path, checksum: str) -> Iterator[str]:
    try:
        if file_digest(path) != checksum:
            yield f"{path} has changed"
    except FileNotFoundError:
        yield f"{path} is missing"
    except OSError as error:
        yield f"{path} cannot be read ({error.strerror})"
