"""`cxrforge train`: trains the networks, tries them on held-out patients, and writes a folder."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from pipeline.common.errors import UsageError
from pipeline.common.fingerprint import digest
from pipeline.segmentation.marks import LAYOUTS
from pipeline.sources.seen_films import Entry, write_uses
from pipeline.training.accuracy import error_table, far_off_warning, measure_errors
from pipeline.training.films import Film
from pipeline.training.networks import (
    Schedule,
    films_behind,
    is_trained,
    save_network,
    starting_network,
    train_network,
)
from pipeline.training.samples import Pools, teaches

Announce = Callable[[str], None]


@dataclass(frozen=True)
class Course:
    """What is learnt from, what it is tried on, and for how long."""

    pools: Pools
    held_out: Sequence[Film]
    schedules: dict[str, Schedule]


def refuse_to_overwrite(out: Path, start: Path | None) -> None:
    """Every run writes both networks, so only one that goes on from them keeps what they learnt."""
    goes_on = start is not None and start.resolve() == out.resolve()
    if not goes_on and any((out / f"{name}.safetensors").exists() for name in LAYOUTS):
        raise UsageError(
            f"{out} already holds networks, which this run would replace. Give another --out, or "
            f"add --start {out} to train them further."
        )


def train(course: Course, start: Path | None, out: Path, work: Path, announce: Announce) -> str:
    """Returns the table of errors. An interrupted run resumes from its checkpoints in `work`."""
    networks = {name: starting_network(name, start) for name in LAYOUTS}
    # An untrained network has no error worth the time, nor a file worth writing.
    networks = {n: net for n, net in networks.items() if is_trained(start) or n in course.schedules}
    before = measure_errors(networks, course.held_out) if is_trained(start) else {}
    if warning := far_off_warning(before):
        announce(warning)
    trained_on = [film for _, films in course.pools for film in films]
    lessons, checkpoints = [_lesson(film) for film in trained_on], []
    for name, schedule in course.schedules.items():
        count = sum(teaches(film, LAYOUTS[name]) for film in trained_on)
        announce(f"Training the {name} network. Films: {count:,}; steps: {schedule.steps:,}")
        # A run with another start, length or marks must not resume from this one.
        checkpoints.append(work / digest(str(start), vars(schedule), lessons) / f"{name}.pt")
        train_network(name, networks[name], course.pools, schedule, checkpoints[-1], announce)
    for name, network in networks.items():
        save_network(network, out / f"{name}.safetensors")
    write_uses(out, films_behind(start), _entries(trained_on), _entries(course.held_out))
    table = error_table(before, measure_errors(networks, course.held_out))
    for checkpoint in checkpoints:
        checkpoint.unlink()
    for folder in (*{checkpoint.parent for checkpoint in checkpoints}, work):
        with contextlib.suppress(OSError):
            folder.rmdir()
    return table


def _entries(films: Sequence[Film]) -> list[Entry]:
    return [(film.collection, film.name, film.patient) for film in films]


def _lesson(film: Film) -> str:
    """To about a pixel, since marks that the starting networks filled in vary in last digits."""
    marks = {name: None if at is None else at.round(3).tolist() for name, at in film.marks.items()}
    areas = {name: round(float(mask.mean())) for name, mask in film.masks.items()}
    return digest(film.name, marks, areas)
