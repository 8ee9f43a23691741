"""Stores each picture once. Releases share it by hard links, so each is whole on its own."""

import contextlib
import os
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path

from pipeline.common.fingerprint import file_digest
from pipeline.release.stored import StoredRelease, inside


def share_files(
    folder: Path, wanted: Mapping[str, str | None], earlier: Iterable[StoredRelease]
) -> set[str]:
    """Takes each file from the first release that holds it undamaged. Returns those not found.

    `wanted` gives each file's checksum, or None where the name alone fixes the content.
    """
    lacking = set(wanted)
    for release in earlier:
        recorded = release.manifest["checksums"]
        for name in lacking & recorded.keys():
            original = inside(release.folder, name)
            if wanted[name] in (None, recorded[name]) and _checksum(original) == recorded[name]:
                _link_or_copy(original, inside(folder, name))
                lacking.remove(name)
    return lacking


def _checksum(path: Path) -> str | None:
    try:
        return file_digest(path)
    except OSError:
        return None


def _link_or_copy(original: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    # A file must be writable to be flushed, and some file systems have no hard links.
    if os.access(original, os.W_OK):
        with contextlib.suppress(OSError):
            target.hardlink_to(original.resolve())
            return
    shutil.copyfile(original, target)
