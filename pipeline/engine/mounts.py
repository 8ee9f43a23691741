"""Tells a disk that has gone away from films that were deleted on purpose."""

from collections import Counter
from pathlib import Path

from pipeline.common.errors import CxrforgeError
from pipeline.engine.plan import Plan
from pipeline.tables.published import Tables

FILES_TRIED = 20
# Fewer films than this in one emptied folder are more likely a study that was withdrawn.
FILMS_ON_A_DISK = 10
REMEDY = "Mount it and build again. The tables and releases are as they were."


def require_source(plan: Plan) -> None:
    """For a disk that goes after its files were listed."""
    records = plan.listing.records
    spread = records[:: max(1, len(records) // FILES_TRIED)]
    if not any(_is_there(plan.source / record.path) for record in spread):
        raise CxrforgeError(
            f"The files of {plan.source} can no longer be reached, such as {spread[0].path}. "
            f"Its disk may have been unmounted. {REMEDY}"
        )


def require_every_part(plan: Plan) -> None:
    """For a folder inside the source that is an empty mount point, or a link to nowhere."""
    tables = Tables(plan.out)
    try:
        earlier = tables.read("images", ["path"])["path"].to_pylist()
    # With no table, or a damaged one, there is nothing to compare with.
    except (CxrforgeError, OSError, ValueError):
        return
    lost = set(earlier).difference(record.path for record in plan.listing.records)
    hollows: Counter[Path] = Counter()
    for folder, count in Counter(path.rpartition("/")[0] for path in lost).items():
        if hollow := _hollow(plan.source / folder):
            hollows[hollow] += count
    for hollow, count in hollows.most_common(1):
        if count >= FILMS_ON_A_DISK:
            raise CxrforgeError(
                f"{hollow} held {count:,} films at the last build, and now holds nothing. Its disk "
                f"may have been unmounted. {REMEDY} If the films are meant to go, remove {hollow}."
            )


def _hollow(folder: Path) -> Path | None:
    nearest = next(path for path in (folder, *folder.parents) if path.is_symlink() or path.exists())
    return None if nearest.is_dir() and any(nearest.iterdir()) else nearest


def _is_there(path: Path) -> bool:
    try:
        path.stat()
    except OSError:
        return False
    return True
