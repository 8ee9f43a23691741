"""Digests of values, files and code. Equal digests mean that work need not be done again."""

import ast
import hashlib
import json
import tomllib
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from pipeline.common.resources import PACKAGE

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
    return behaviour_digest(paths)


def behaviour_digest(paths: Iterable[Path]) -> str:
    """Of what the files do. Comments, docstrings, layout and file names do not count."""
    return digest(sorted(filter(None, map(_behaviour, paths))))


def source_behaviour(path: Path) -> str:
    """One file without its comments and layout, read anew at each call."""
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if path.suffix == ".toml":
        return json.dumps(tomllib.loads(text))
    if path.suffix != ".py":
        return text
    module = ast.parse(text)
    _strip(module)
    imports = sorted(name for statement in module.body for name in _imported(statement))
    module.body = [statement for statement in module.body if not _imported(statement)]
    return "\n".join([*imports, ast.unparse(module)]).strip()


_behaviour = cache(source_behaviour)


def _strip(block: ast.AST) -> None:
    """Takes out docstrings, and the place in our package that a name is imported from."""
    if isinstance(block, ast.ImportFrom) and (block.module or "").startswith(PACKAGE.name):
        block.module = PACKAGE.name
    # Walking statements alone is several times quicker than walking every node.
    for part in ("body", "orelse", "finalbody", "handlers"):
        if isinstance(statements := getattr(block, part, None), list):
            statements[:] = [each for each in statements if not _is_docstring(each)]
            for statement in statements:
                _strip(statement)


def _is_docstring(statement: ast.AST) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)


def _imported(statement: ast.stmt) -> list[str]:
    if not isinstance(statement, ast.Import | ast.ImportFrom):
        return []
    origin = getattr(statement, "module", "")
    return [f"{origin} {alias.name} {alias.asname}" for alias in statement.names]
