"""Writes a release beside the build's work, and moves it into place in one step."""

import json
import shutil
from collections import ChainMap
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from pipeline.errors import CxrforgeError, ImageError
from pipeline.fingerprint import file_digest
from pipeline.imaging.drawing import Overlay, as_jpeg, backdrop, draw
from pipeline.imaging.radiograph import read_radiograph
from pipeline.questions.suite import Draft, Material
from pipeline.release.manifest import Provenance, checksums, count_items, dataset_card, describe
from pipeline.release.versions import FIRST, latest_version, next_version
from pipeline.sources.files import BUILD_MARKER
from pipeline.tables.files import read_if_sound, write_parquet
from pipeline.tables.schema import ITEMS, Row

DRAWING_THREADS = 4


@dataclass(frozen=True)
class Release:
    path: Path
    is_new: bool
    counts: dict[str, Any]


def write_release(
    out: Path, drafts: list[Draft], provenance: Provenance, material: Material
) -> Release | None:
    """None if there is nothing to ask. Unchanged items make no new version."""
    items = [item for draft in drafts for item in draft.items]
    if not items:
        return None
    pictures = {
        image_id: dict(ChainMap(*(draft.pictures.get(image_id, {}) for draft in drafts)))
        for draft in drafts
        for image_id in draft.pictures
    }
    releases, version, previous = out / "releases", FIRST, None
    if latest := latest_version(releases):
        previous = releases / str(latest)
        old_table = read_if_sound(previous / "items.parquet")
        old_items = None if old_table is None else old_table.to_pylist()
        needed = ["manifest.json", *(path for paths in pictures.values() for path in paths)]
        if old_items == items and all((previous / path).is_file() for path in needed):
            return Release(previous, False, count_items(items))
        version = next_version(latest, old_items, items)

    staging = out / BUILD_MARKER / "release"
    shutil.rmtree(staging, ignore_errors=True)
    (staging / "images").mkdir(parents=True)
    images = [rows[0] for rows in material.tables.by_image("images", pictures).values()]
    with ThreadPoolExecutor(DRAWING_THREADS) as pool:
        list(pool.map(partial(_render, staging, provenance, pictures), images))
    write_parquet(staging / "items.parquet", ITEMS, [pa.Table.from_pylist(items, ITEMS)])
    manifest = describe(str(version), items, provenance, material.rules)
    (staging / "README.md").write_text(dataset_card(manifest), encoding="utf-8")
    manifest["checksums"] = checksums(staging)
    (staging / "manifest.json").write_text(json.dumps(manifest, indent=2) + "\n", encoding="utf-8")
    releases.mkdir(exist_ok=True)
    shutil.move(staging, releases / str(version))
    return Release(releases / str(version), True, manifest["counts"])


def _render(
    folder: Path, provenance: Provenance, pictures: dict[str, dict[str, Overlay]], image: Row
) -> None:
    """Every film that a release refers to is decoded here, so none in it is broken."""
    path = provenance.source / image["path"]
    try:
        film = read_radiograph(path, provenance.settings.images.max_pixels)
    except ImageError as error:
        raise CxrforgeError(f"{path}: {error} No release was written.") from None
    if file_digest(path) != image["sha256"]:
        raise CxrforgeError(f"{path} changed during the build. Run the build again.")
    canvas = backdrop(film)
    for name, overlay in pictures[image["image_id"]].items():
        (folder / name).write_bytes(as_jpeg(draw(canvas, overlay, film.width)))
