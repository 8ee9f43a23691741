"""Paths as callers give them."""

import os
from pathlib import Path

AnyPath = str | os.PathLike[str]


def as_path(path: AnyPath) -> Path:
    return Path(path).expanduser()


def optional_path(path: AnyPath | None) -> Path | None:
    return None if path is None else as_path(path)
