"""Runs the chosen parts in a scratch folder, and keeps only the table."""

import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from pipeline.common.errors import UsageError
from pipeline.common.toml_files import suggestion
from pipeline.settings import ImageSettings
from pipeline.sources.files import BUILD_MARKER
from pipeline.sources.listing import Record
from pipeline.sources.recognise import list_source
from pipeline.speed.agreement import agreement
from pipeline.speed.collection import enlarge
from pipeline.speed.figure import Figure, as_markdown
from pipeline.speed.generated import after_the_network
from pipeline.speed.machine import describe_machine
from pipeline.speed.per_image import cxas_backend, per_image
from pipeline.speed.scale import at_scale

PARTS: dict[str, Callable[[list[Record], Path, int], Iterator[Figure]]] = {
    "speed": per_image,
    "cxas": cxas_backend,
    "agreement": agreement,
    "scale": at_scale,
    "tables": after_the_network,
}
# The targets are set for these numbers of images, and a smaller run is not held to them.
FULL_SIZES = {"speed": 1000, "cxas": 40, "agreement": 0, "scale": 10_000, "tables": 377_110}
MOST_FILMS = 1250


def benchmark(
    source: Path,
    out: Path,
    parts: list[str],
    images: int,
    rows: int,
    announce: Callable[[str], None],
) -> str:
    """The table, which is also in `benchmark.md` after each figure."""
    for name in sorted(set(parts) - set(PARTS)):
        raise UsageError(f"'{name}' is not a part of the benchmark. {suggestion(name, PARTS)}")
    counts = {
        "speed": min(images, FULL_SIZES["speed"]),
        "cxas": min(images, FULL_SIZES["cxas"]),
        "agreement": images,
        "scale": images,
        "tables": rows,
    }
    # A wrong folder should be refused before anything is written.
    list_source(source, ImageSettings())
    # The marker keeps these films out of any build of a folder around them.
    (work := out.resolve() / BUILD_MARKER).mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=work) as folder:
        announce("Enlarging the films")
        most = min(MOST_FILMS, max(counts[name] for name in parts or PARTS))
        films = enlarge(source, Path(folder), most)
        figures = [
            Figure("Machine", describe_machine()),
            Figure("Different films", f"{len(films):,}"),
        ]
        for name in parts or PARTS:
            announce(f"Part: {name}")
            with tempfile.TemporaryDirectory(dir=work) as scratch:
                for figure in PARTS[name](films, Path(scratch), counts[name]):
                    announce(f"  {figure.name}: {figure.value}")
                    is_full_size = counts[name] >= FULL_SIZES[name]
                    figures.append(figure if is_full_size else figure._replace(target="", met=None))
                    (out / "benchmark.md").write_text(as_markdown(figures) + "\n")
    return as_markdown(figures)
