"""Builds: making one, opening one, and asking why it says what it does."""

from collections.abc import Sequence
from os import PathLike

import pandas as pd

from cxrforge._paths import AnyPath, as_path, optional_path
from cxrforge._releases import Release
from pipeline.audit.built import Built
from pipeline.audit.explain import explain as sections_about
from pipeline.common.errors import CxrforgeError
from pipeline.common.toml_files import suggestion
from pipeline.engine.request import Request
from pipeline.settings import load_settings
from pipeline.tables.published import Tables
from pipeline.tables.schema import SCHEMAS


class Build:
    """An output folder. Each table is read when it is asked for: `build["findings"]`."""

    def __init__(self, path: AnyPath) -> None:
        self.path = as_path(path)
        self._tables = Tables(self.path)
        self._tables.refuse_newer_format()
        if not self.tables:
            raise CxrforgeError(f"{self.path} holds no tables. Name the folder that a build wrote.")

    @property
    def tables(self) -> list[str]:
        """The names of those that it holds."""
        return [name for name in SCHEMAS if self._tables.fingerprint(name)]

    @property
    def release(self) -> Release | None:
        """The one that the tables gave, or else the newest. None if there is none."""
        stored = Built(self.path).release if "findings" in self.tables else None
        return Release(stored.folder) if stored else None

    def __getitem__(self, name: str) -> pd.DataFrame:
        if name not in SCHEMAS:
            raise CxrforgeError(f"'{name}' is no table. {suggestion(name, SCHEMAS)}")
        return self._tables.read(name).to_pandas()

    def __repr__(self) -> str:
        return f"Build({str(self.path)!r})"


def build(
    source: AnyPath | Sequence[AnyPath],
    out: AnyPath,
    *,
    config: AnyPath | None = None,
    until: str | None = None,
    suites: Sequence[str] = (),
    fresh: bool = False,
) -> Build:
    """Does what `cxrforge build` does, on this machine and without Prefect."""
    settings_file = optional_path(config)
    settings = load_settings(settings_file)
    if fresh:
        release = settings.release.model_copy(update={"fresh": True})
        settings = settings.model_copy(update={"release": release})
    sources = [source] if isinstance(source, str | PathLike) else source
    request = Request(
        list(map(as_path, sources)),
        as_path(out),
        settings,
        config=settings_file,
        until=until,
        suites=[suites] if isinstance(suites, str) else suites,
    )
    request.run().unless_withheld()
    return Build(out)


def open_build(path: AnyPath) -> Build:
    """Opens the folder that was given to a build as `out`."""
    return Build(path)


def explain(build: Build | AnyPath, name: str) -> str:
    """Everything behind an item, a case or an image. It also draws a picture, and says where."""
    folder = build.path if isinstance(build, Build) else as_path(build)
    parts = []
    for section in sections_about(Built(folder), name):
        lines = [section.title, *section.lines]
        if section.table:
            headings, *rows = section.table
            lines.append(pd.DataFrame(rows, columns=headings).to_string(index=False))
        parts.append("\n".join(lines))
    return "\n\n".join(parts)
