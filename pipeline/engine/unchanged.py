"""Spares a rebuild all its work when no file that it reads or writes has been touched.

Even to find that every film is up to date, a build must read the source's tables and work out a
key for each film and stage. This needs only one look at each file's size and times.
"""

import contextlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from pipeline.common.fingerprint import digest
from pipeline.common.resources import MARKS, PACKAGE, RULES, WEIGHTS
from pipeline.common.snapshot import snapshot
from pipeline.engine.job import Build
from pipeline.engine.lock import output_lock
from pipeline.engine.plan import Plan
from pipeline.engine.summary import Summary
from pipeline.readings import files, store
from pipeline.segmentation.backends import open_segmenter
from pipeline.settings import Settings
from pipeline.sources.files import BUILD_MARKER
from pipeline.tables.files import replacing

# In a folder of its own, since the snapshot of the output must leave it out.
STAMP = Path(BUILD_MARKER) / "last-build" / "stamp.json"
# Readers may write to these during a build, so they are looked at before it, with the inputs.
READERS_WORK = (files.FOLDER, store.FILE, f"{store.FILE}-wal")
PUBLISHED = ("tables", "releases", "report")


@dataclass
class _Stamp:
    inputs: str
    outputs: str
    summary: Summary


_STAMP_JSON = TypeAdapter(_Stamp)
# A notebook goes on with the code that it imported, even after an upgrade has replaced the files.
_IMPORTED_CODE = snapshot([PACKAGE], lambda folder, names: folder.endswith("__pycache__"))


class LastBuild:
    def __init__(
        self, sources: Sequence[Path], out: Path, settings: Settings, arguments: object
    ) -> None:
        self._sources = sorted({folder.resolve() for folder in sources})
        self._out, self._settings, self._arguments = out.resolve(), settings, arguments
        self._inputs = ""
        self._passed_over: set[str] = set()

    def summary_if_unchanged(self) -> Summary | None:
        """Call it before listing: a file that changes after this is left to the next build."""
        self._inputs = self._input_state()
        try:
            stamp = _STAMP_JSON.validate_json((self._out / STAMP).read_bytes())
        except (OSError, ValidationError):
            return None
        if stamp.inputs != self._inputs:
            return None
        with output_lock(self._out):
            return stamp.summary if stamp.outputs == self._output_state() else None

    def remember(self, build: Build, summary: Summary) -> None:
        """Call it while the build still holds the output folder."""
        if build.has_work_left or summary.drift or self._may_read_elsewhere(build.plan):
            return
        release = summary.release and replace(summary.release, is_new=False)
        again = replace(summary, segmented=0, segmented_on=[], device_notes=[], release=release)
        stamp = _Stamp(self._inputs, self._output_state(), again)
        # Without it the next build only takes longer. A path that is no UTF-8 has no JSON.
        with contextlib.suppress(OSError, ValueError), replacing(self._out / STAMP) as path:
            path.write_bytes(_STAMP_JSON.dump_json(stamp))

    def _input_state(self) -> str:
        settings = self._settings.model_dump(exclude={"source", "out", "workers", "dask"})
        readers_work = [self._out / name for name in READERS_WORK]
        program = [PACKAGE, RULES, WEIGHTS, MARKS]
        paths = [*self._sources, *_paths_in(settings), *readers_work, *program]
        segmenter = self._settings.segmenter
        # Weights that no setting gives the path of lie in some library's cache.
        weights = None if segmenter.path else open_segmenter(segmenter).fingerprint
        seen = snapshot(paths, self._passes_over)
        return digest(seen, settings, weights, self._arguments, _IMPORTED_CODE)

    def _passes_over(self, folder: str, names: list[str]) -> bool:
        if BUILD_MARKER in names or folder == str(self._out):
            self._passed_over.add(os.path.join(folder, ""))
            return True
        return folder.endswith("__pycache__")

    def _output_state(self) -> str:
        work = self._out / BUILD_MARKER
        # The lock is written to whenever it is taken.
        kept = set(work.iterdir()) - {work / "lock", (self._out / STAMP).parent}
        return snapshot([*(self._out / name for name in PUBLISHED), *sorted(kept)])

    def _may_read_elsewhere(self, plan: Plan) -> bool:
        """A user's manifest may name files outside the sources, which no snapshot has seen."""
        listing = plan.listing
        if any(own.absent and not own.is_published for own in listing.parts.values() or [listing]):
            return True
        inside = tuple(os.path.join(source, "") for source in self._sources)
        unseen = tuple(self._passed_over)
        named = (path for record in listing.records for path in (record.path, record.report_file))
        paths = (os.path.normpath(os.path.join(plan.source, path)) for path in named if path)
        return any(not path.startswith(inside) or path.startswith(unseen) for path in paths)


def _paths_in(value: object) -> Iterator[Path]:
    if isinstance(value, Path):
        yield value.absolute()
    elif isinstance(value, dict | list | tuple):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _paths_in(part)
