"""Tells whether any file in a folder has been touched, without opening one."""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator
from operator import attrgetter
from pathlib import Path

# Is given a folder below the root and the names in it, and says whether to pass over it.
Skip = Callable[[str, list[str]], bool]


def snapshot(paths: Iterable[Path], skip: Skip = lambda folder, names: False) -> str:
    """Changes if a file at or under one of the paths is added, removed, renamed or written to."""
    content = hashlib.sha256()
    for path in map(str, paths):
        for state in _folder_states(path, skip) if os.path.isdir(path) else [_state(path)]:
            content.update(state.encode(errors="surrogateescape"))
    return content.hexdigest()[:20]


def _folder_states(root: str, skip: Skip) -> Iterator[str]:
    waiting, linked = [root], set[str]()
    while waiting:
        folder = waiting.pop()
        try:
            with os.scandir(folder) as listing:
                entries = sorted(listing, key=attrgetter("name"))
        except OSError as error:
            yield f"{folder}\0{error.errno}\0"
            continue
        if folder != root and skip(folder, [entry.name for entry in entries]):
            continue
        yield f"{folder}\0"
        for entry in entries:
            is_link = entry.is_symlink()
            if not (os.path.isdir(entry) if is_link else entry.is_dir()):
                yield _state(entry.path)
            elif not is_link:
                waiting.append(entry.path)
            else:
                target = os.path.realpath(entry)
                yield f"{entry.path}\0{target}\0"
                # Links may lead round in a circle.
                if target not in linked:
                    linked.add(target)
                    waiting.append(entry.path)


def _state(path: str) -> str:
    """`ctime` shows a write even after `cp -p`, which restores `mtime`."""
    try:
        status = os.stat(path)
    except OSError as error:
        return f"{path}\0{error.errno}\0"
    return f"{path}\0{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}\0"
