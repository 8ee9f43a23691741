"""One walk through a source, which sorts its files into images, tables and archives."""

import os
import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from pipeline.common.errors import CxrforgeError
from pipeline.imaging.formats import SIGNATURE_BYTES, file_format
from pipeline.sources.files import ANNOTATION_FILE, ANNOTATION_ZIP, BUILD_MARKER, IMAGE_EXTENSION

TABLE = re.compile(r"\.(csv|tsv|xls[xmb]?|ods|numbers|parquet|jsonl?)(\.gz)?$", re.IGNORECASE)
ARCHIVE = re.compile(r"\.(zip|tar|tgz|gz|bz2|xz|zst|7z|rar)(\.\d+)?$", re.IGNORECASE)
OTHER_EXTENSION = re.compile(r"\.(txt|xml|html|md|pdf|toml)$", re.IGNORECASE)
UNSUPPORTED_IMAGE = re.compile(r"\.(tiff?|bmp|gif|webp|jp2|heic|nii(\.gz)?)$", re.IGNORECASE)
# MIMIC-CXR and Open-I can be told by these, with no table.
TELLING_FOLDERS = ("files", "ecgen-radiology")
MAX_NAMES = 40


@dataclass
class Survey:
    """Paths are relative to `root`."""

    root: Path
    images: list[str] = field(default_factory=list)
    tables: list[str] = field(default_factory=list)
    archives: list[str] = field(default_factory=list)
    unusable: list[str] = field(default_factory=list)
    # The folders in which a layout might be recognised.
    folders: set[Path] = field(default_factory=set)

    def walk(self, source: Path, skipped: Path | None) -> None:
        self.folders.add(source)
        visited: set[object] = set()
        for folder, subfolders, names in os.walk(source, onerror=_refuse, followlinks=True):
            status = os.stat(folder)
            # Some network file systems number no inodes.
            real = (status.st_dev, status.st_ino) if status.st_ino else os.path.realpath(folder)
            if real in visited or BUILD_MARKER in subfolders:
                subfolders.clear()
                continue
            visited.add(real)
            hidden = skipped.name if skipped and str(skipped.parent) == folder else None
            subfolders[:] = sorted(n for n in subfolders if not _is_clutter(n) and n != hidden)
            before = len(self.tables) + len(self.archives)
            relative = os.path.join(folder, "").removeprefix(os.path.join(self.root, ""))
            for name in names:
                if not _is_clutter(name) and name != hidden:
                    self._sort(folder, name, (relative + name).replace(os.sep, "/"))
            has_tables = len(self.tables) + len(self.archives) > before
            if has_tables or any(name in subfolders for name in TELLING_FOLDERS):
                self.folders.add(Path(folder))
        self.images.sort()

    def passed_over(self, used: set[Path]) -> list[str]:
        """Notes on whatever was neither read nor taken for a film."""
        notes = []
        if self.unusable:
            notes.append(
                f"Passed over {len(self.unusable):,} files, such as {min(self.unusable)}. To use "
                "them, save them as DICOM, JPEG or PNG under UTF-8 names."
            )
        if tables := [path for path in self.tables if self.root / path not in used]:
            notes.append(
                f"Tables that were not read: {_named(tables)}. If one describes your films, save "
                "it as manifest.csv, with a path column."
            )
        if archives := [path for path in self.archives if self.root / path not in used]:
            notes.append(
                f"Archives that were not opened: {_named(archives)}. Unpack any that hold films "
                "or tables."
            )
        return notes

    def _sort(self, folder: str, name: str, path: str) -> None:
        if UNSUPPORTED_IMAGE.search(name) or _printable(path) != path:
            self.unusable.append(_printable(path))
        elif IMAGE_EXTENSION.search(name):
            self.images.append(path)
        elif ANNOTATION_FILE.fullmatch(name) or ANNOTATION_ZIP.fullmatch(name):
            return
        elif TABLE.search(name):
            self.tables.append(path)
        elif ARCHIVE.search(name):
            self.archives.append(path)
        elif not OTHER_EXTENSION.search(name) and _starts_like_an_image(Path(folder, name)):
            self.images.append(path)


def _named(paths: list[str]) -> str:
    """Spreadsheets first, and once for a name that many folders repeat."""
    by_name = defaultdict(list)
    for path in sorted(paths, key=lambda path: (".json" in path, path.count("/"), path)):
        by_name[path.rpartition("/")[2]].append(path)
    names = [
        ", ".join(own) if len(own) <= 5 else f"{own[0]} and {len(own) - 1:,} more of that name"
        for own in by_name.values()
    ]
    more = f", and {len(names) - MAX_NAMES:,} more" if len(names) > MAX_NAMES else ""
    return ", ".join(names[:MAX_NAMES]) + more


def _is_clutter(name: str) -> bool:
    """`~$` starts the lock file of a workbook that is open."""
    return name.startswith((".", "~$")) or name in ("__MACOSX", "DICOMDIR")


def _printable(path: str) -> str:
    return path.encode(errors="replace").decode()


def _starts_like_an_image(path: Path) -> bool:
    if not path.is_file():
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
