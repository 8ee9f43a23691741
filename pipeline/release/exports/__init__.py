"""One module per export format."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from pipeline.discovery import discover
from pipeline.errors import UsageError
from pipeline.toml_files import suggestion


@dataclass(frozen=True)
class Format:
    name: str
    # From what is exported and the output folder, to a line for each thing worth telling.
    write: Callable[[Path, Path], list[str]]


def export(origin: Path, format_name: str, out: Path) -> list[str]:
    formats = {each.name: each for each in discover(__name__, Format)}
    if format_name not in formats:
        raise UsageError(f"'{format_name}' is not a format. {suggestion(format_name, formats)}")
    return formats[format_name].write(origin, out)
