"""Tables of MIMIC's size, and the time from their measurements to a release and its report.

The files are links to a few real films. Each gets the stored masks and measurements of the film
that it links to, so that no network need run, and the build takes them for its own.
"""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pyarrow.compute as pc

from pipeline.common.fingerprint import digest
from pipeline.engine import Build, run_build
from pipeline.engine.shard import ShardRun
from pipeline.engine.stages import Stages
from pipeline.engine.workers.films import FilmJobs
from pipeline.engine.workers.pool import Worker
from pipeline.settings import Settings
from pipeline.sources.listing import Record
from pipeline.speed.collection import Study, repeated, write_collection, write_tables
from pipeline.speed.commands import timed
from pipeline.speed.figure import Figure
from pipeline.tables.published import Tables
from pipeline.tables.schema import Row

# MIMIC-CXR has about two frontal films for each lateral.
FILMS_PER_LATERAL = 2


def after_the_network(films: list[Record], scratch: Path, count: int) -> Iterator[Figure]:
    real = write_collection(scratch / "real", films, min(count, len(films)))
    run_build(Build(real, scratch / "real-built", Settings(), until="findings"))
    originals = sorted(real.rglob("*.jpg"), key=lambda path: path.name)
    source, out = (
        _linked(scratch / "source", films[: len(originals)], originals, count),
        scratch / "built",
    )
    plan = Build(source, out, Settings(), until="measurements").plan
    replay = _Replay(plan, Tables(scratch / "real-built"))
    for shard, records in plan.shards.items():
        ShardRun(plan, shard, replay).run(records)
    del plan, replay

    cost = timed(scratch, "build", source, "--out", out)
    value = f"{cost.seconds / 60:.1f} minutes, {cost.gigabytes:.1f} GB"
    met = cost.seconds < 600 and cost.gigabytes < 4
    yield Figure(
        f"QC to release and report, {count:,} images", value, "under 10 minutes, 4 GB", met
    )
    # The first may have to wait for the disk, and the second finds the folders in the cache.
    for name in ("Unchanged rebuild of them", "Another, straight after"):
        cost = timed(scratch, "build", source, "--out", out)
        value = f"{cost.seconds:.0f} s, {cost.gigabytes:.1f} GB"
        yield Figure(name, value, "at most 30 s", cost.seconds <= 30)
    size = sum(path.stat().st_size for path in (out / "report").rglob("*"))
    yield Figure("Their report", f"{size / 1e6:.0f} MB", "under 50 MB", size < 50e6)


def _linked(root: Path, films: list[Record], originals: list[Path], count: int) -> Path:
    studies, made = [], 0
    for number, (_, patient, film) in enumerate(repeated(films, count)):
        views = [film.stated_view, *["LATERAL"] * (number % FILMS_PER_LATERAL == 0)][: count - made]
        if not views:
            break
        studies.append(study := Study(root, number, patient, film))
        for view in views:
            study.add(view).symlink_to(originals[number % len(originals)])
        made += len(views)
    write_tables(root, studies)
    return root


class _Replay(Worker):
    """Answers for a link with what a real worker found in its target."""

    def __init__(self, stages: Stages, real: Tables) -> None:
        super().__init__(stages.mask_stage.runner, 0)
        self._images = {row["image_id"]: row for row in real.read("images").to_pylist()}
        self._rows = {
            name: real.by_image(name, self._images)
            for name in ("masks", "landmarks", "measurements")
        }
        self._rows["obstacles"] = _obstacles(real)
        self._original = ""

    def do(self, job: Callable[..., Any], *arguments: Any) -> dict[str, list[Row]]:
        if job is FilmJobs.checksum:
            self._original = Path(arguments[0]).readlink().stem
            return {"files": [self._images[self._original]]}
        name = arguments[0]["image_id"] if job is FilmJobs.measure else arguments[0]
        owner = {"image_id": name}
        if job is FilmJobs.describe:
            facts = {c: self._images[self._original][c] for c in ("width", "height", "sha256")}
            return {"images": [facts | owner | {"pixel_digest": digest(name)}]}
        tables = (
            ("masks",) if job is FilmJobs.segment else ("landmarks", "measurements", "obstacles")
        )
        return {"landmarks": [], "measurements": []} | {
            table: [row | owner for row in self._rows[table].get(self._original, [])]
            for table in tables
        }


def _obstacles(real: Tables) -> dict[str, list[Row]]:
    found: dict[str, list[Row]] = {}
    unmeasured = (pc.field("rule") == "measurable") & ~pc.field("passed")
    for row in real.read("qc", ["image_id", "task", "reason"], unmeasured).to_pylist():
        found.setdefault(row["image_id"], []).append(row)
    return found
