"""Digests of values, files and code. Equal digests mean that work need not be done again."""

import hashlib
import json
from functools import cache
from pathlib import Path

from pipeline.resources import PACKAGE

# `json.dumps` would make a new encoder for each of a build's millions of digests.
_as_json = json.JSONEncoder(sort_keys=True, default=str).encode


def digest(*values: object) -> str:
    return hashlib.sha256(_as_json(values).encode()).hexdigest()[:20]


def stable_fraction(*values: object) -> float:
    """A number in [0, 1) that looks random and depends on the values alone."""
    return int(digest(*values)[:12], 16) / 16**12


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def package_digest() -> str:
    """Of all the code and wording that can shape a release."""
    return code_digest("**/*.py", "questions/**/*.toml")


@cache
def code_digest(*patterns: str) -> str:
    """Of the package's files that match, so that no edit can leave stale results behind."""
    paths = sorted(path for pattern in patterns for path in PACKAGE.glob(pattern))
    if not paths:
        raise LookupError(f"No file of the package matches {patterns}")
    return digest([path.read_text(encoding="utf-8") for path in paths])
