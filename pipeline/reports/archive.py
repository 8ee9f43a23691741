"""Finds reports and scene graphs by file name, in folders or in zip files."""

import os
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from pipeline.common.errors import CxrforgeError
from pipeline.sources.files import ANNOTATION_FILE, ANNOTATION_ZIP, BUILD_MARKER

MAX_BYTES = 20_000_000


@dataclass(frozen=True, slots=True)
class StoredFile:
    place: str
    # Set if it lies in the zip file at `place`.
    archive: zipfile.ZipFile | None = None
    member: zipfile.ZipInfo | None = None

    def __str__(self) -> str:
        return f"{self.place}/{self.member.filename}" if self.member else self.place

    def state(self) -> list[int]:
        if self.member:
            return [self.member.CRC, self.member.file_size]
        try:
            status = os.stat(self.place)
        except OSError:
            return []
        return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]

    def read(self) -> bytes:
        try:
            with (
                self.archive.open(self.member)
                if self.archive and self.member
                else open(self.place, "rb") as file
            ):
                content = file.read(MAX_BYTES + 1)
        except (
            zipfile.BadZipFile,
            zlib.error,
            EOFError,
            RuntimeError,
            NotImplementedError,
        ) as error:
            raise OSError(0, str(error)) from None
        if len(content) > MAX_BYTES:
            raise OSError(0, "it is too large")
        return content


def find_files(place: Path) -> dict[str, StoredFile]:
    """An unpacked file wins over the same one in a zip."""
    found: dict[str, StoredFile] = {}
    zips = [str(place)] if place.is_file() else []
    for folder, name in _walk(place):
        if ANNOTATION_FILE.fullmatch(name):
            found[name] = StoredFile(os.path.join(folder, name))
        elif ANNOTATION_ZIP.fullmatch(name):
            zips.append(os.path.join(folder, name))
    return {name: file for path in zips for name, file in _zipped(path)} | found


def _walk(place: Path) -> Iterator[tuple[str, str]]:
    visited = set()
    for folder, subfolders, names in os.walk(place, followlinks=True):
        status = os.stat(folder)
        if (status.st_dev, status.st_ino) in visited or BUILD_MARKER in subfolders:
            subfolders.clear()
            continue
        visited.add((status.st_dev, status.st_ino))
        subfolders.sort()
        yield from ((folder, name) for name in sorted(names))


def _zipped(path: str) -> Iterator[tuple[str, StoredFile]]:
    try:
        archive = zipfile.ZipFile(path)
    except (zipfile.BadZipFile, OSError):
        raise CxrforgeError(
            f"{path} is not a whole zip file. Download it again, or move it away to do without it."
        ) from None
    for member in archive.infolist():
        if ANNOTATION_FILE.fullmatch(name := member.filename.rpartition("/")[2]):
            yield name, StoredFile(path, archive, member)
