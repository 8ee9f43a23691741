"""`cxrforge train`: trains the networks, tries them on held-out patients, and writes a folder."""

import contextlib
import csv
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from pipeline.common.fingerprint import digest
from pipeline.segmentation.marks import LAYOUTS
from pipeline.training.accuracy import error_table, measure_errors
from pipeline.training.films import Film
from pipeline.training.networks import (
    Schedule,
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


def train(course: Course, start: Path | None, out: Path, work: Path, announce: Announce) -> str:
    """Returns the table of errors. An interrupted run resumes from its checkpoints in `work`."""
    networks = {name: starting_network(name, start) for name in LAYOUTS}
    # An untrained network has no error worth the time, nor a file worth writing.
    networks = {n: net for n, net in networks.items() if is_trained(start) or n in course.schedules}
    before = measure_errors(networks, course.held_out) if is_trained(start) else {}
    checkpoints = []
    for name, schedule in course.schedules.items():
        count = sum(teaches(film, LAYOUTS[name]) for _, films in course.pools for film in films)
        announce(f"Training the {name} network on {count:,} films for {schedule.steps:,} steps")
        # A run with another start or length must not resume from this one.
        checkpoints.append(work / digest(str(start), vars(schedule)) / f"{name}.pt")
        train_network(name, networks[name], course.pools, schedule, checkpoints[-1], announce)
    for name, network in networks.items():
        save_network(network, out / f"{name}.safetensors")
    _write_seen_films(course, out / "seen_films.csv")
    table = error_table(before, measure_errors(networks, course.held_out))
    for checkpoint in checkpoints:
        checkpoint.unlink()
    for folder in (*{checkpoint.parent for checkpoint in checkpoints}, work):
        with contextlib.suppress(OSError):
            folder.rmdir()
    return table


def _write_seen_films(course: Course, path: Path) -> None:
    trained_on = [film for _, films in course.pools for film in films]
    with path.open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file, lineterminator="\n")
        table.writerow(["collection", "image_id", "patient_id", "use"])
        for use, films in (("train", trained_on), ("tune", course.held_out)):
            table.writerows([film.collection, film.name, film.patient, use] for film in films)
