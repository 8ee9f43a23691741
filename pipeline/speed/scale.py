"""Whole builds: how time and memory grow, what a rebuild costs, and what is stored."""

from collections.abc import Iterator
from pathlib import Path

from pipeline.sources.files import BUILD_MARKER
from pipeline.sources.listing import Record
from pipeline.speed.collection import write_collection
from pipeline.speed.commands import timed
from pipeline.speed.figure import Figure

NEW_THRESHOLD = "[rules.cardiomegaly.threshold]\nPA = 0.51\n"
# What "linear" and "nearly flat" are taken to mean, for ten times the images.
MOST_TIME, MOST_MEMORY = 11, 1.3


def at_scale(films: list[Record], scratch: Path, count: int) -> Iterator[Figure]:
    # Prefect makes its database once on a machine, which is no part of any build's time.
    timed(scratch, "build", write_collection(scratch / "one", films, 1), "--out", scratch / "warm")
    costs = []
    for size in (max(1, count // 10), count):
        source, out = write_collection(scratch / f"{size}", films, size), scratch / f"{size}-built"
        costs.append(cost := timed(scratch, "build", source, "--out", out))
        yield Figure(
            f"First build of {size:,} films", f"{cost.seconds:,.0f} s, {cost.gigabytes:.2f} GB"
        )
    small, large = costs
    time, memory = large.seconds / small.seconds, large.gigabytes / small.gigabytes
    yield Figure("Time at ten times the films", f"{time:.1f} times", "linear", time <= MOST_TIME)
    is_flat = memory <= MOST_MEMORY and large.gigabytes < 3
    yield Figure("Peak memory at that", f"{memory:.2f} times", "under 3 GB, nearly flat", is_flat)

    tables, cache = (_bytes_in(out / name) / count / 1000 for name in ("tables", BUILD_MARKER))
    value = f"{tables + cache:.1f} KB a film, of which {cache:.1f} KB is the cache"
    yield Figure("Stored tables", value, "under 15 KB", tables + cache < 15)

    (scratch / "threshold.toml").write_text(NEW_THRESHOLD)
    for name, settings, limit in (
        ("Unchanged rebuild", (), 0.02),
        ("Rebuild after one threshold changes", ("--config", scratch / "threshold.toml"), 0.05),
    ):
        seconds = timed(scratch, "build", source, "--out", out, *settings).seconds
        share = seconds / large.seconds
        yield Figure(name, f"{seconds:.1f} s, {share:.1%}", f"under {limit:.0%}", share < limit)
    seconds = min(timed(scratch, "--help").seconds for _ in range(3))
    yield Figure("`cxrforge --help`", f"{seconds:.2f} s", "under 0.5 s", seconds < 0.5)


def _bytes_in(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
