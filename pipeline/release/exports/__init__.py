"""One module per export format."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pipeline.common.discovery import discover
from pipeline.common.errors import UsageError
from pipeline.common.toml_files import suggestion
from pipeline.release.manifest import dataset_card
from pipeline.release.stored import StoredRelease


@dataclass(frozen=True)
class Request:
    origin: Path
    # Where the export will lie. It is written elsewhere first, so paths in it must name this.
    out: Path
    source: Path | None = None
    with_source_images: bool = False

    @cached_property
    def release(self) -> StoredRelease:
        return StoredRelease(self.origin, self.source)

    def write_card(self, folder: Path) -> None:
        card = dataset_card(self.release.manifest, with_files=False)
        (folder / "README.md").write_text(card, encoding="utf-8")


@dataclass(frozen=True)
class Format:
    name: str
    # Writes into an empty folder, and returns a line for each thing worth telling.
    write: Callable[[Request, Path], list[str]]


def export(
    origin: Path,
    format_name: str,
    out: Path,
    source: Path | None = None,
    with_source_images: bool = False,
) -> list[str]:
    formats = {each.name: each for each in discover(__name__, Format)}
    if format_name not in formats:
        raise UsageError(f"'{format_name}' is not a format. {suggestion(format_name, formats)}")
    request = Request(origin, out.resolve(), source, with_source_images)
    with new_folder(request.out, origin) as folder:
        return formats[format_name].write(request, folder)


@contextmanager
def new_folder(out: Path, origin: Path) -> Iterator[Path]:
    """Filled under another name, so that `out` is whole or absent and nothing is overwritten."""
    out = out.resolve()
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise UsageError(f"{out} is not empty. Give --out a new folder, or remove this one.")
    if out.is_relative_to(origin.resolve()) and not (origin / "tables").is_dir():
        raise UsageError(f"{out} is inside the release, which must not change. Give another --out.")
    staging = out.with_name(f".{out.name}.partial")
    shutil.rmtree(staging, ignore_errors=True)
    staging.mkdir(parents=True)
    try:
        yield staging
        staging.replace(out)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
