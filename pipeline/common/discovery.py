"""Finds tasks, sources and the like, so that adding one means adding a file."""

import importlib
import pkgutil
from typing import TypeVar

Found = TypeVar("Found")


def discover(package: str, kind: type[Found]) -> list[Found]:
    """Every module-level instance of `kind` in the package, in order of module name."""
    modules = [
        importlib.import_module(f"{package}.{module.name}")
        for module in pkgutil.iter_modules(importlib.import_module(package).__path__)
    ]
    values = [value for module in modules for value in vars(module).values()]
    return list({id(value): value for value in values if isinstance(value, kind)}.values())
