"""A release without its images, and the way back to a whole one for a holder of the source."""

import shutil
from pathlib import Path

from pipeline.common.errors import UsageError
from pipeline.common.fingerprint import file_digest
from pipeline.release.exports import Format, Request, new_folder
from pipeline.release.landmarks import LANDMARKS_FILE
from pipeline.release.manifest import write_manifest
from pipeline.release.rendering import render_pictures
from pipeline.release.stored import StoredRelease
from pipeline.tables.release_schema import RELEASE_SCHEMAS


def _write(request: Request, folder: Path) -> list[str]:
    if request.with_source_images:
        raise UsageError("The no-pixels format holds no images. Leave out --with-source-images.")
    release = request.release
    _copy_tables(release, folder)
    # Where the sender keeps the source is no business of the recipient's.
    source = release.manifest["source"] | {"path": Path(release.manifest["source"]["path"]).name}
    changed = {"source": source, "pixels": False, "picture_checksums": _drawn(release)}
    write_manifest(folder, release.manifest | changed)
    return [
        f"{request.out}: {len(release.items):,} items and no pixels. It still holds the source's "
        "ids and what was derived from the films, so check that its terms allow that.",
        "A holder of the source runs: cxrforge render FOLDER --source SOURCE --out DIR",
    ]


def render(release: StoredRelease, out: Path) -> list[str]:
    expected = _drawn(release)
    with new_folder(out, release.folder) as folder:
        _copy_tables(release, folder)
        for path in release.films:
            release.existing(path)
        films, pictures = release.films.values(), [release.pictures[path] for path in expected]
        render_pictures(folder, pictures, films, release.source, release.max_pixels)
        same = sum(file_digest(folder / path) == expected[path] for path in expected)
        manifest = {key: v for key, v in release.manifest.items() if key != "picture_checksums"}
        manifest["source"] = manifest["source"] | {"path": str(release.source)}
        manifest["settings"]["release"]["include_source_images"] = False
        write_manifest(folder, manifest | {"pixels": True})
    lines = [
        f"{out}: {len(expected):,} images drawn, {same:,} of them byte for byte the originals."
    ]
    if same < len(expected):
        lines.append(
            "The rest show the same films and shapes, drawn by another version of cxrforge or "
            f"OpenCV. The originals were drawn by cxrforge {manifest['cxrforge']}."
        )
    return lines


def _drawn(release: StoredRelease) -> dict[str, str]:
    known = release.manifest.get("picture_checksums") or release.manifest["checksums"]
    return {path: known[path] for path in release.pictures if not release.is_undrawn(path)}


def _copy_tables(release: StoredRelease, folder: Path) -> None:
    """The copy gets new checksums, which must not vouch for a table that was altered."""
    optional = release.manifest["checksums"].keys() & {LANDMARKS_FILE}
    for name in (*(f"{table}.parquet" for table in RELEASE_SCHEMAS), *optional):
        release.check(name)
        shutil.copyfile(release.folder / name, folder / name)


NO_PIXELS = Format("no-pixels", _write)
