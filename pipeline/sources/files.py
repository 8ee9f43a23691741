"""The names of image files and tables."""

import os
import re
from collections import Counter
from collections.abc import Iterable
from fnmatch import fnmatch
from pathlib import Path

# Marks a build's output, whose overlays must never be taken for films.
BUILD_MARKER = ".cxrforge"
IMAGE_EXTENSION = re.compile(r"\.(jpe?g|png|dcm|dicom|dic|ima)(\.gz)?$", re.IGNORECASE)
# Reports and scene graphs, which are found by name wherever they lie.
ANNOTATION_FILE = re.compile(r"s\d+\.txt|[^.].*_SceneGraph\.json|images_to_avoid\.csv")
ANNOTATION_ZIP = re.compile(
    r"[^.].*(reports|graph).*\.zip|(reports|scene_graph)\.zip", re.IGNORECASE
)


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
    endings = tuple(pattern.rpartition(".")[2] for pattern in patterns)
    tables = {
        plain: root / name
        for name in sorted(os.listdir(root), reverse=True)
        for plain in [name.lower().removesuffix(".gz")]
        if plain.endswith(endings) and not name.startswith(".") and (root / name).is_file()
    }
    return [
        tables[name] for pattern in patterns for name in sorted(tables) if fnmatch(name, pattern)
    ]
