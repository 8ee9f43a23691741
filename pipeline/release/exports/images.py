"""The images of an export: overlays are copied, and source films only on request."""

import re
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from pipeline.common.errors import UsageError
from pipeline.common.fingerprint import digest
from pipeline.release.exports import Request
from pipeline.release.rendering import shown_image
from pipeline.release.stored import StoredRelease
from pipeline.tables.schema import Row


class ExportedImages:
    def __init__(self, request: Request) -> None:
        self._request, self._release = request, request.release

    def is_copied(self, path: str) -> bool:
        return self._request.with_source_images or path in self._release.pictures

    def name(self, path: str) -> str:
        """Unique within the release, and safe in any file system and any table."""
        if path in self._release.pictures:
            return f"{plain_name(Path(path).stem)}.jpg"
        return f"{plain_name(self._release.films[path]['image_id'])}.jpg"

    def content(self, path: str) -> bytes:
        """A film keeps its size, so that boxes still fit it."""
        return shown_image(self._release, path, full_size=True)

    def copy(self, path: str, target: Path) -> None:
        if target.exists():
            return
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(self.content(path))

    def placed(self, path: str, folder: Path) -> str:
        """Its path in the export if it is copied there, or else its path in the source."""
        if not self.is_copied(path):
            return path
        name = f"{'rendered' if path in self._release.pictures else 'source'}/{self.name(path)}"
        self.copy(path, folder / name)
        return name

    def linked(self, path: str, folder: Path, subfolder: str) -> str:
        """For layouts that need their images inside. A film that is not copied is linked to."""
        name = f"{subfolder}/{self.name(path)}"
        if self.is_copied(path):
            self.copy(path, folder / name)
            return name
        film = self.in_place(path)
        link = (folder / name).with_suffix(film.suffix.lower())
        link.parent.mkdir(parents=True, exist_ok=True)
        if not link.is_symlink():
            link.symlink_to(film)
        return link.relative_to(folder).as_posix()

    def in_place(self, path: str) -> Path:
        """A source film that another program is to open where it lies."""
        return viewable(self._release.existing(path))

    def notes(self) -> list[str]:
        restricted = "Restricted: this holds pixels of a credentialed source. Mind its terms."
        linked = "Source films are not included; --with-source-images embeds them."
        shown = {
            restricted: self._release.manifest["restricted"],
            linked: not self._request.with_source_images,
        }
        return [note for note, applies in shown.items() if applies]


def viewable(film: Path) -> Path:
    """The same path, if other programs would show that file rightly."""
    is_raster = film.suffix.lower() in (".jpg", ".jpeg", ".png")
    if not is_raster or (film.suffix.lower() == ".png" and _is_deep(film)):
        raise UsageError(
            f"{film} is not an 8-bit JPEG or PNG, so this format's readers would not show it "
            "rightly. Add --with-source-images to embed converted copies."
        )
    return film


def plain_name(name: str) -> str:
    """Letters, digits, dashes and underscores. A digest keeps altered names apart."""
    plain = re.sub(r"[^A-Za-z0-9_-]+", "_", name)[-100:]
    return name if plain == name else f"{plain}_{digest(name)[:8]}"


def single_turn_choices(release: StoredRelease, name: Callable[[Row], str]) -> dict[str, list[Row]]:
    """Choice items that open a conversation, and so can be asked alone, by their file's name."""
    files = defaultdict(list)
    for item in release.items:
        if item["options"] and item["turn"] == 0 and item["path"] in (None, "path1", "plain"):
            files[plain_name(name(item))].append(item)
    if not files:
        raise UsageError(f"{release.folder} has no single-turn choice items. Use another format.")
    return files


def _is_deep(png: Path) -> bool:
    with png.open("rb") as file:
        bit_depth = file.read(25)[-1]
    return bit_depth > 8
