"""Removes old releases that the builds numbered. One that a person named is never touched."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import filelock

from pipeline.common.errors import CxrforgeError, UsageError
from pipeline.release.stored import StoredRelease
from pipeline.release.versions import latest_version
from pipeline.release.writer import stored_releases
from pipeline.sources.files import BUILD_MARKER
from pipeline.tables.files import PARTIAL


@dataclass(frozen=True)
class Pruned:
    removed: list[str]
    kept: list[str]


def prune(out: Path, keep: int, dry_run: bool = False) -> Pruned:
    """Keeps the newest `keep` numbered releases, and the highest, so that no number recurs."""
    if not stored_releases(out):
        raise UsageError(f"{out} holds no releases folder. Name the build's --out, above it.")
    try:
        with filelock.FileLock(out / BUILD_MARKER / "lock", timeout=0):
            history, highest = stored_releases(out), str(latest_version(out / "releases"))
            numbered = [each.folder for each in history if not _is_named(each)]
            old = [folder for folder in numbered[:-keep] if folder.name != highest]
            for folder in () if dry_run else old:
                # Renamed first, so that a kill leaves no half release. The next build clears it.
                shutil.rmtree(folder.rename(folder.with_name(f".{folder.name}.old{PARTIAL}")))
    except filelock.Timeout:
        raise CxrforgeError(f"A build is writing to {out}. Prune when it has finished.") from None
    kept = [each.folder.name for each in history if each.folder not in old]
    return Pruned([folder.name for folder in old], kept)


def _is_named(release: StoredRelease) -> bool:
    """By `--version`, even with a number, or by a folder that was renamed or linked to."""
    folder = release.folder
    is_linked = any(
        other.is_symlink() and other.resolve() == folder.resolve()
        for other in folder.parent.iterdir()
    )
    named = release.manifest["settings"]["release"].get("version")
    return bool(named) or folder.name != release.version or is_linked
