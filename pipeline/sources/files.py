"""Finds the image files and tables in a folder."""

import os
import re
from collections import Counter
from collections.abc import Iterable
from fnmatch import fnmatch
from pathlib import Path

from pipeline.errors import CxrforgeError
from pipeline.imaging.formats import SIGNATURE_BYTES, file_format

# Marks a build's output, whose overlays must never be taken for films.
BUILD_MARKER = ".cxrforge"
IMAGE_EXTENSION = re.compile(r"\.(jpe?g|png|dcm|dicom|dic|ima)(\.gz)?$", re.IGNORECASE)
OTHER_EXTENSION = re.compile(r"\.(csv|tsv|txt|json|xml|html|md|pdf|gz|zip|toml)$", re.IGNORECASE)
UNSUPPORTED_IMAGE = re.compile(r"\.(tiff?|bmp|gif|webp|jp2|heic)$", re.IGNORECASE)


def image_files(root: Path) -> tuple[list[str], list[str]]:
    """Sorted paths relative to `root`, and notes on files that had to be passed over."""
    found, unusable, visited = [], [], set[object]()
    for folder, subfolders, names in os.walk(root, onerror=_refuse, followlinks=True):
        status = os.stat(folder)
        # Some network file systems number no inodes.
        real = (status.st_dev, status.st_ino) if status.st_ino else os.path.realpath(folder)
        if real in visited or BUILD_MARKER in subfolders:
            subfolders.clear()
            continue
        visited.add(real)
        subfolders[:] = sorted(name for name in subfolders if not _is_clutter(name))
        relative = os.path.join(folder, "").removeprefix(os.path.join(root, ""))
        for name in names:
            path = (relative + name).replace(os.sep, "/")
            if _is_clutter(name):
                continue
            if UNSUPPORTED_IMAGE.search(name) or _printable(path) != path:
                unusable.append(_printable(path))
            elif _is_image(folder, name):
                found.append(path)
    note = (
        f"Passed over {len(unusable):,} files, such as {min(unusable, default='')}. To use them, "
        "save them as DICOM, JPEG or PNG under UTF-8 names."
    )
    return sorted(found), [note] if unusable else []


def without_extension(path: str) -> str:
    """Only image extensions go: the last part of a DICOM UID is not one."""
    return IMAGE_EXTENSION.sub("", path)


def ids_from_paths(paths: Iterable[str]) -> dict[str, str]:
    """Files that differ only in their extension keep it."""
    ids = {path: without_extension(path) for path in paths}
    counts = Counter(ids.values())
    return {path: name if counts[name] == 1 else path for path, name in ids.items()}


def by_ending(files: list[str], parts: int) -> dict[str, str]:
    """Keyed by the last parts of the path, since copies move folders and change formats."""
    return {ending(path, parts): path for path in reversed(files)}


def ending(path: str, parts: int) -> str:
    return "/".join(without_extension(path).replace("\\", "/").split("/")[-parts:])


def find_tables(root: Path, *patterns: str) -> list[Path]:
    """Matches in any letter case, zipped or not; of a table kept both ways, one."""
    tables = {
        path.name.lower().removesuffix(".gz"): path
        for path in sorted(root.iterdir(), reverse=True)
        if path.is_file() and not path.name.startswith(".")
    }
    return [
        tables[name] for pattern in patterns for name in sorted(tables) if fnmatch(name, pattern)
    ]


def _is_clutter(name: str) -> bool:
    return name.startswith(".") or name in ("__MACOSX", "DICOMDIR")


def _printable(path: str) -> str:
    return path.encode(errors="replace").decode()


def _is_image(folder: str, name: str) -> bool:
    if IMAGE_EXTENSION.search(name):
        return True
    if OTHER_EXTENSION.search(name) or not (path := Path(folder, name)).is_file():
        return False
    try:
        with path.open("rb") as file:
            return file_format(file.read(SIGNATURE_BYTES)) is not None
    except OSError:
        # It may be a film, so let it be reported as unreadable.
        return True


def _refuse(error: OSError) -> None:
    raise CxrforgeError(
        f"{error.filename} cannot be listed: {error.strerror}. Check its permissions and mount."
    )
