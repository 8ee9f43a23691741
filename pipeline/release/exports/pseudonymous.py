"""A whole release in which keyed pseudonyms stand for the source's ids and file names."""

import hmac
import json
import os
from pathlib import Path
from typing import Any

import pyarrow as pa

from pipeline.common.errors import UsageError
from pipeline.common.fingerprint import file_digest
from pipeline.release.exports import Format, Request
from pipeline.release.landmarks import LANDMARKS, LANDMARKS_FILE, release_landmarks
from pipeline.release.manifest import write_manifest
from pipeline.release.rendering import shown_image
from pipeline.release.stored import EMBEDDED, StoredRelease
from pipeline.tables.files import write_parquet
from pipeline.tables.release_schema import RELEASE_SCHEMAS
from pipeline.tables.schema import Row

KEY_VARIABLE, MIN_KEY_LENGTH = "CXRFORGE_PSEUDONYM_KEY", 16
# What each name in a row or in its evidence holds. A case id is a plain hash of an image id.
KINDS = {
    "patient_id": "patient",
    "study_id": "study",
    "previous_study_id": "study",
    "image_id": "image",
    "prior_image_id": "image",
    "case_id": "case",
    "sha256": "file",
    "file": "file",
    "facts": "facts",
}
# A report's words, in which anything may be written.
FREE_TEXT = ("sentence", "explanation", "_report")


class _Pseudonyms:
    def __init__(self, key: str, release: StoredRelease) -> None:
        self._key = key.encode()
        self.paths = {
            path: f"{self.of('image', film['image_id'])}.jpg"
            for path, film in release.films.items()
        } | {path: f"rendered/{self.of('picture', path)}.jpg" for path in release.pictures}

    def of(self, kind: str, name: str) -> str:
        return f"{kind}-{hmac.digest(self._key, f'{kind}:{name}'.encode(), 'sha256').hex()[:20]}"

    def item(self, item: Row) -> Row:
        row: Row = self.within(item)
        row["item_id"] = item["item_id"].replace(item["case_id"], row["case_id"])
        for column in ("evidence", "details"):
            row[column] = item[column] and json.dumps(self.within(json.loads(item[column])))
        row["images"] = [self.paths[path] for path in item["images"]]
        return row

    def within(self, value: Any, name: str = "") -> Any:
        if isinstance(value, dict):
            return {key: self.within(v, key) for key, v in value.items()}
        if isinstance(value, list):
            return [self.within(each, name) for each in value]
        if not isinstance(value, str):
            return value
        if name.endswith(FREE_TEXT):
            return ""
        return self.of(KINDS[name], value) if name in KINDS else self.paths.get(value, value)


def _write(request: Request, folder: Path) -> list[str]:
    key, release = os.environ.get(KEY_VARIABLE, ""), request.release
    if len(key) < MIN_KEY_LENGTH:
        raise UsageError(
            f"Set {KEY_VARIABLE} to a secret of at least {MIN_KEY_LENGTH} characters, such as "
            "`openssl rand -hex 32` prints. Keep it: the same key gives the same pseudonyms."
        )
    if not request.with_source_images:
        raise UsageError(
            "A film's path would give its id away, so the pseudonymous format holds copies of the "
            "films. Add --with-source-images, if the source's terms allow that."
        )
    for name in RELEASE_SCHEMAS:
        release.check(f"{name}.parquet")
    names = _Pseudonyms(key, release)
    tables = {name: names.within(release.rows(name)) for name in ("films", "pictures", "inventory")}
    # A conversation keeps its turns together, and the order of the old ids is lost.
    tables["items"] = sorted(map(names.item, release.items), key=lambda row: row["case_id"])
    for subfolder in (EMBEDDED, "rendered"):
        (folder / subfolder).mkdir()
    for path, film in zip(release.films, tables["films"], strict=True):
        # Encoding the pixels afresh leaves every header behind.
        copy = folder / EMBEDDED / film["path"]
        copy.write_bytes(shown_image(release, path, full_size=True))
        film.update(sha256=file_digest(copy), sex=None, age_years=None)
    for path in release.pictures:
        (folder / names.paths[path]).write_bytes(shown_image(release, path))
    for name, schema in RELEASE_SCHEMAS.items():
        rows = tables[name]
        if name != "items":
            rows.sort(key=lambda row: (row["image_id"], row.get("path")))
        write_parquet(folder / f"{name}.parquet", schema, [pa.Table.from_pylist(rows, schema)])
    points = names.within(list(release_landmarks(release, release.items)))
    points.sort(key=lambda row: row["image_id"])
    write_parquet(folder / LANDMARKS_FILE, LANDMARKS, [pa.Table.from_pylist(points, LANDMARKS)])
    write_manifest(folder, _manifest(release.manifest))
    return [
        f"{request.out}: {len(release.items):,} items under pseudonyms. This is not anonymous: the "
        "pixels are unchanged, with any text that is burnt into them."
    ]


def _manifest(manifest: Row) -> Row:
    """Without the settings that name films or folders, and the notes that may quote them."""
    settings = manifest["settings"]
    kept = {
        "images": {"max_pixels": settings["images"]["max_pixels"]},
        "segmenter": {"kind": settings["segmenter"]["kind"]},
        "release": settings["release"] | {"include_source_images": True, "chains": []},
    }
    note = (
        "Patient, study and image ids are keyed pseudonyms, and the films are JPEG copies without "
        "headers. The pixels are not de-identified."
    )
    source = manifest["source"] | {"path": EMBEDDED}
    return manifest | {"settings": kept, "source": source, "notes": [note]}


PSEUDONYMOUS = Format("pseudonymous", _write)
