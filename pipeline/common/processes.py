"""Starts one of our own modules in a new process."""

import os
import sys


def module_command(module: str, *arguments: object) -> list[str]:
    """`-P`, or a `flows` or `pipeline` in the user's folder would be taken for ours."""
    return [sys.executable, "-P", "-m", module, *map(str, arguments)]


def module_environment(**variables: str) -> dict[str, str]:
    """In which imports find what they find here."""
    modules = os.pathsep.join(map(os.path.abspath, sys.path))
    return os.environ | {"PYTHONPATH": modules} | variables
