"""Checks a release, writes it beside the build's work, and moves it into place in one step."""

import contextlib
import shutil
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa

from pipeline.common.errors import CxrforgeError, RefusedError
from pipeline.common.steps import RunStep, run_directly
from pipeline.release.contents import Contents
from pipeline.release.gate.run import Gate, describe_result, run_gate
from pipeline.release.key_checks import Facts, wrong_keys
from pipeline.release.landmarks import write_landmarks
from pipeline.release.manifest import describe, write_manifest
from pipeline.release.rendering import copy_drawn, render_pictures
from pipeline.release.stored import EMBEDDED, MANIFEST, StoredRelease, inside
from pipeline.release.versions import FIRST, compare, latest_version, next_version
from pipeline.sources.files import BUILD_MARKER
from pipeline.tables.files import (
    ROWS_PER_GROUP,
    move_whole,
    named_error,
    read_if_sound,
    write_parquet,
)
from pipeline.tables.release_schema import RELEASE_SCHEMAS

FAULTS_SHOWN = 5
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
    standing = [each for each in history if each.version == named] if named else history[-1:]
    # Drift needs a new version even so, or every later build would be warned of it again.
    is_current = standing and _content(standing[0]) == contents.fingerprint and (named or not drift)
    if is_current and is_whole(standing[0]):
        return Release(standing[0].folder, False, standing[0].manifest["counts"])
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
    return step("release", lambda: _store(out, version, contents, manifest, previous))


def _store(
    out: Path,
    version: str,
    contents: Contents,
    manifest: dict[str, Any],
    previous: StoredRelease | None,
) -> Release:
    releases = out / "releases"
    staging = out / STAGING
    shutil.rmtree(staging, ignore_errors=True)
    try:
        _write_files(staging, contents, previous)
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
    facts = Facts(contents.material.tables, contents.material.rules, contents.pictures)
    if faults := list(islice(wrong_keys(contents.items, facts), FAULTS_SHOWN)):
        raise RefusedError(
            "No release was written, because keys do not follow from the tables:\n  "
            + "\n  ".join(faults)
            + "\nIf you edited a template, undo that. Otherwise report it as a bug in cxrforge."
        )


def _pass_gate(contents: Contents, previous: StoredRelease | None) -> Gate:
    gate = run_gate(contents.items, previous.manifest["gate"]["results"] if previous else ())
    if leaks := sorted(gate.leaks, key=lambda leak: leak["p_value"]):
        raise RefusedError(
            "No release was written, because questions can be answered without the image:\n  "
            + "\n  ".join(map(describe_result, leaks[:FAULTS_SHOWN]))
            + "\nMend that suite's wording or sampling, or leave it out with --suites.",
            gate.as_manifest(),
        )
    return gate


def _write_files(folder: Path, contents: Contents, previous: StoredRelease | None) -> None:
    source, settings = contents.provenance.source, contents.provenance.settings
    pictures = contents.pictures_to_draw
    now = contents.provenance.fingerprints
    then = previous.manifest["fingerprints"] if previous else {}
    draws_alike = all(then.get(part) == now[part] for part in ("images", "drawing"))
    to_draw = copy_drawn(folder, pictures, previous) if previous and draws_alike else pictures
    render_pictures(folder, to_draw, contents.films, source, settings.images.max_pixels)
    for film in contents.films if settings.release.include_source_images else ():
        copy = inside(folder / EMBEDDED, film["path"])
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source / film["path"], copy)
    tables = {
        "items": contents.items,
        "films": contents.films,
        "pictures": list(contents.pictures.values()),
        "inventory": contents.inventory(),
    }
    for name, rows in tables.items():
        schema = RELEASE_SCHEMAS[name]
        starts = range(0, len(rows), ROWS_PER_GROUP)
        parts = (pa.Table.from_pylist(rows[at : at + ROWS_PER_GROUP], schema) for at in starts)
        write_parquet(folder / f"{name}.parquet", schema, parts)
    material = contents.material
    write_landmarks(folder, contents.items, material.rules.model_dump(), material.tables)
