"""Starts our own modules in new processes."""

import contextlib
import os
import sys

OPEN_FILES = 65_536


def module_command(module: str, *arguments: object) -> list[str]:
    """`-P`, or a `flows` or `pipeline` in the user's folder would be taken for ours."""
    return [sys.executable, "-P", "-m", module, *map(str, arguments)]


def module_environment(**variables: str) -> dict[str, str]:
    """Environment for a child process, with this process's import path."""
    modules = os.pathsep.join(map(os.path.abspath, sys.path))
    return os.environ | {"PYTHONPATH": modules} | variables


def allow_many_open_files() -> None:
    """A shard in progress holds about ten, so the usual limit of 1,024 is too low for 100 cores."""
    with contextlib.suppress(ImportError, ValueError, OSError):
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = OPEN_FILES if hard == resource.RLIM_INFINITY else min(OPEN_FILES, hard)
        if 0 < soft < wanted:
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
