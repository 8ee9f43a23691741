"""Checks a release, writes it beside the build's work, and moves it into place in one step."""

import contextlib
import shutil
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from pipeline.common.errors import CxrforgeError, RefusedError
from pipeline.common.steps import RunStep, run_directly
from pipeline.release.contents import Contents, in_parts
from pipeline.release.gate.run import Gate, describe_result, run_gate
from pipeline.release.landmarks import write_landmarks
from pipeline.release.manifest import describe, write_manifest
from pipeline.release.rendering import render_pictures
from pipeline.release.sharing import share_files
from pipeline.release.standing import key_faults
from pipeline.release.stored import EMBEDDED, MANIFEST, StoredRelease, inside
from pipeline.release.versions import FIRST, compare, latest_version, next_version
from pipeline.sources.files import BUILD_MARKER
from pipeline.tables.files import move_whole, named_error, read_if_sound, write_parquet
from pipeline.tables.release_schema import RELEASE_SCHEMAS

FAULTS_SHOWN = 5
# The fingerprints that settle what a picture of a given name looks like.
DRAWN_BY = ("images", "drawing")
STAGING = Path(BUILD_MARKER) / "release"


@dataclass(frozen=True)
class Release:
    path: Path
    is_new: bool
    counts: dict[str, Any]


def write_release(
    out: Path, contents: Contents, drift: list[str], step: RunStep = run_directly
) -> Release | None:
    """None if there is nothing to ask. Unchanged items make no new version."""
    if not contents.items:
        return None
    releases, named = out / "releases", contents.material.settings.version
    history = stored_releases(out)
    wanted = {named} if named else {contents.parent, *(each.version for each in history[-1:])}
    for each in reversed(history):
        is_current = each.version in wanted and _content(each) == contents.fingerprint
        # Drift needs a new version even so, or every later build would be warned of it again.
        if is_current and (named or not drift) and is_whole(each):
            return Release(each.folder, False, each.manifest["counts"])
    version = named or _automatic_version(releases, contents)
    if (releases / version).exists():
        raise CxrforgeError(
            f"{releases / version} exists with other contents, and a release is never overwritten. "
            "Name another version, or name none. The tables are up to date."
        )
    step("key-check", lambda: _check_keys(contents))
    previous = history[-1] if history else None
    gate = step("gate", lambda: _pass_gate(contents, previous))
    manifest = describe(version, contents, gate, previous) | {"drift": drift}
    return step("release", lambda: _store(out, version, contents, manifest, history))


def _store(
    out: Path,
    version: str,
    contents: Contents,
    manifest: dict[str, Any],
    history: list[StoredRelease],
) -> Release:
    releases = out / "releases"
    staging = out / STAGING
    shutil.rmtree(staging, ignore_errors=True)
    try:
        _write_images(staging, contents, history[::-1])
        _write_tables(staging, contents)
        write_manifest(staging, manifest)
        move_whole(staging, releases / version)
    except OSError as error:
        raise named_error(error, staging) from None
    finally:
        # On a full disk, this is the room that the next attempt needs.
        shutil.rmtree(staging, ignore_errors=True)
    return Release(releases / version, True, manifest["counts"])


def stored_releases(out: Path) -> list[StoredRelease]:
    """Those that open, from the oldest to the newest."""
    found = []
    for manifest in out.glob(f"releases/[!.]*/{MANIFEST}"):
        with contextlib.suppress(CxrforgeError):
            found.append(StoredRelease(manifest.parent))
    return sorted(found, key=lambda each: (each.manifest["sequence"], each.version))


def is_whole(release: StoredRelease) -> bool:
    present = all((release.folder / name).is_file() for name in release.manifest["checksums"])
    return present and read_if_sound(release.folder / "items.parquet") is not None


def _content(release: StoredRelease) -> str:
    return str(release.manifest["fingerprints"]["content"])


def _automatic_version(releases: Path, contents: Contents) -> str:
    latest, changes = latest_version(releases), None
    if latest is None:
        return str(FIRST)
    with contextlib.suppress(CxrforgeError):
        changes = compare(StoredRelease(releases / str(latest)).items, contents.items)
    return str(next_version(latest, changes))


def _check_keys(contents: Contents) -> None:
    found = key_faults(contents.items, contents.material, contents.pictures)
    if faults := list(islice(found, FAULTS_SHOWN)):
        raise RefusedError(
            "No release was written, because keys do not follow from the tables:\n  "
            + "\n  ".join(faults)
            + "\nIf you edited a template, undo that. Otherwise report it as a bug in cxrforge."
        )


def _pass_gate(contents: Contents, previous: StoredRelease | None) -> Gate:
    # A training split of any size would crowd the benchmark's own questions out of the trials.
    is_unlimited = contents.material.settings.is_unlimited
    items = [item for item in contents.items if not is_unlimited(item["split"])] or contents.items
    earlier = previous.manifest["gate"]["results"] if previous else ()
    gate = run_gate(items, earlier, contents.films, contents.pictures.values())
    if leaks := sorted(gate.leaks, key=lambda leak: leak["p_value"]):
        raise RefusedError(
            "No release was written, because questions can be answered without the image:\n  "
            + "\n  ".join(map(describe_result, leaks[:FAULTS_SHOWN]))
            + "\nMend that suite's wording or sampling, or leave it out with --suites."
            + (" If it passed before, --fresh samples it anew." if contents.parent else ""),
            gate.as_manifest(),
        )
    return gate


def _write_images(folder: Path, contents: Contents, earlier: list[StoredRelease]) -> None:
    source, settings = contents.provenance.source, contents.provenance.settings
    now, pictures = contents.provenance.fingerprints, contents.pictures_to_draw
    drawn_alike = [
        each
        for each in earlier
        if all(each.manifest["fingerprints"].get(part) == now[part] for part in DRAWN_BY)
    ]
    lacking = share_files(folder, {picture["path"]: None for picture in pictures}, drawn_alike)
    to_draw = [picture for picture in pictures if picture["path"] in lacking]
    render_pictures(folder, to_draw, contents.films, source, settings.images.max_pixels)
    if settings.release.include_source_images:
        films = {f"{EMBEDDED}/{film['path']}": film for film in contents.films}
        for name in share_files(folder, {n: film["sha256"] for n, film in films.items()}, earlier):
            copy = inside(folder / EMBEDDED, films[name]["path"])
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source / films[name]["path"], copy)


def _write_tables(folder: Path, contents: Contents) -> None:
    tables = {
        "items": contents.items,
        "films": contents.films,
        "pictures": list(contents.pictures.values()),
        "inventory": contents.inventory(),
    }
    for name, rows in tables.items():
        schema = RELEASE_SCHEMAS[name]
        write_parquet(folder / f"{name}.parquet", schema, in_parts(rows, schema))
    contents.lineage.write(folder)
    material = contents.material
    write_landmarks(folder, contents.items, material.rules.model_dump(), material.tables)
