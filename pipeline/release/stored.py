"""A release as it lies on disk, and where the images that it refers to are."""

import json
from functools import cached_property
from pathlib import Path, PurePosixPath

import pyarrow as pa

from pipeline.common.errors import CxrforgeError, UsageError
from pipeline.common.fingerprint import file_digest
from pipeline.tables.files import read_if_sound
from pipeline.tables.release_schema import RELEASE_SCHEMAS
from pipeline.tables.schema import FORMAT_VERSION, Row

MANIFEST = "manifest.json"
# Where source images lie in a release that includes them.
EMBEDDED = "source"


class StoredRelease:
    def __init__(self, folder: Path, source: Path | None = None) -> None:
        self.folder = folder
        self.manifest = _read_manifest(folder)
        self.version: str = self.manifest["version"]
        embedded = folder / EMBEDDED
        recorded = embedded if embedded.is_dir() else Path(self.manifest["source"]["path"])
        self.source = (source or recorded).resolve()

    @cached_property
    def items(self) -> list[Row]:
        return self.rows("items")

    @cached_property
    def films(self) -> dict[str, Row]:
        """By path, as `items` names them."""
        return {row["path"]: row for row in self.rows("films")}

    @cached_property
    def pictures(self) -> dict[str, Row]:
        return {row["path"]: row for row in self.rows("pictures")}

    def film_of(self, path: str) -> Row:
        """The film that an item's image is, or is drawn from."""
        if path in self.pictures:
            return self._films_by_id[self.pictures[path]["image_id"]]
        return self.films[path]

    @cached_property
    def _films_by_id(self) -> dict[str, Row]:
        return {film["image_id"]: film for film in self.films.values()}

    @property
    def max_pixels(self) -> int:
        return int(self.manifest["settings"]["images"]["max_pixels"])

    def rows(self, name: str) -> list[Row]:
        """A column that is newer than the release reads as null."""
        path = self.folder / f"{name}.parquet"
        table = read_if_sound(path)
        if table is None:
            raise CxrforgeError(f"{path} is missing or damaged. Restore it from a copy.")
        rows: list[Row] = pa.concat_tables(
            [RELEASE_SCHEMAS[name].empty_table(), table], promote_options="default"
        ).to_pylist()
        return rows

    def check(self, name: str) -> None:
        path = self.folder / name
        if not path.is_file() or file_digest(path) != self.manifest["checksums"].get(name):
            raise CxrforgeError(f"{path} is missing or has changed. Restore it from a copy.")

    def locate(self, path: str) -> Path:
        """An image that an item names."""
        if path in self.pictures:
            return inside(self.folder, path)
        return inside(self.source, path)

    def is_undrawn(self, path: str) -> bool:
        """A picture of the training split, which is drawn only when it is asked for."""
        drawn = self.manifest.get("picture_checksums") or self.manifest["checksums"]
        leaves_some = self.manifest["settings"]["release"].get("train_share")
        return bool(leaves_some) and path not in drawn and path in self.pictures

    def require(self, path: str) -> None:
        """Fails, with the remedy, unless an item's image can be shown."""
        self.existing(self.film_of(path)["path"] if self.is_undrawn(path) else path)

    def existing(self, path: str) -> Path:
        found = self.locate(path)
        if not found.is_file():
            remedy = (
                "Draw it with `cxrforge render`, or restore the release."
                if path in self.pictures
                else "Give --source the folder that holds the collection."
            )
            raise CxrforgeError(f"{found} is missing. {remedy}")
        return found


def inside(folder: Path, path: str) -> Path:
    """A release may come from anyone, so its paths must not lead elsewhere."""
    if PurePosixPath(path).is_absolute() or ".." in PurePosixPath(path).parts:
        raise CxrforgeError(
            f"The release names '{path}', which lies outside {folder}. Build it from a source "
            "that holds all its images, or links to them."
        )
    return folder / path


def _read_manifest(folder: Path) -> Row:
    path = folder / MANIFEST
    if not path.is_file():
        versions = sorted(each.parent for each in folder.glob(f"releases/[!.]*/{MANIFEST}"))
        example = versions[-1] if versions else "DIR/releases/1.0.0"
        raise UsageError(f"{folder} has no {MANIFEST}. Name a release, such as {example}.")
    try:
        manifest = dict(json.loads(path.read_bytes()))
        newer = manifest["format_version"] > FORMAT_VERSION
        if not newer and not manifest.keys() >= {"version", "source", "settings", "checksums"}:
            raise KeyError
    except (ValueError, TypeError, KeyError):
        raise CxrforgeError(f"{path} is damaged. Restore it from a copy.") from None
    if newer:
        raise CxrforgeError(f"{folder} was written by a newer cxrforge. Upgrade to open it.")
    return manifest
