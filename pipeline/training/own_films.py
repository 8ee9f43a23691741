"""A user's own collection, with their points or masks, as a course for fine-tuning."""

import math
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from pipeline.common.errors import CxrforgeError, ImageError
from pipeline.common.fingerprint import stable_fraction
from pipeline.segmentation.backends.cxas_png import CxasPngFolder
from pipeline.segmentation.backends.stored import MaskIndex
from pipeline.segmentation.marks import CHEST, LAYOUTS
from pipeline.segmentation.marks_file import Marked, read_marks_file
from pipeline.settings import ImageSettings
from pipeline.sources.files import ending, without_extension
from pipeline.sources.listing import Record
from pipeline.sources.recognise import list_source
from pipeline.sources.seen_films import owner
from pipeline.training.accuracy import Pair, predict
from pipeline.training.films import Film, load_film, open_film
from pipeline.training.from_masks import add_stored_masks
from pipeline.training.networks import Schedule, films_behind, is_trained, starting_network
from pipeline.training.run import Announce, Course
from pipeline.training.samples import teaches

STEPS = 300
FINE_TUNING_RATE, FIRST_RATE = 2e-4, 1.5e-3


def own_course(
    source: Path,
    points: Sequence[Path],
    masks: Path | None,
    start: Path | None,
    names: Sequence[str],
    steps: int | None,
    held_out_share: float,
    announce: Announce,
) -> Course:
    films = _marked_films(source, points, masks, announce)
    training, held_out = _split(films, held_out_share, source, start, announce)
    held_out_patients = len({film.patient for film in held_out})
    announce(
        f"Films held out: {len(held_out):,} of {len(films):,}; patients: {held_out_patients:,}"
    )
    marked = {name for film in training for name in (*film.marks, *film.masks)}
    names = [name for name in names if marked & {*LAYOUTS[name].marks, *LAYOUTS[name].masks}]
    if is_trained(start):
        networks = {name: starting_network(name, start) for name in LAYOUTS}
        for film in training:
            _fill_in(film, networks)
    names = [name for name in names if any(teaches(film, LAYOUTS[name]) for film in training)]
    if not names or (not is_trained(start) and len(names) < len(LAYOUTS)):
        raise CxrforgeError(
            "Your points and masks do not teach the networks asked for. Leave out --only and "
            "--start, or add marks that those networks place (docs/training.md lists them)."
        )
    rate = FINE_TUNING_RATE if is_trained(start) else FIRST_RATE
    schedule = Schedule(steps or STEPS, rate, keep_first_layers=start is not None)
    return Course([(1, training)], held_out, dict.fromkeys(names, schedule))


def _marked_films(
    source: Path, points: Sequence[Path], masks: Path | None, announce: Announce
) -> list[Film]:
    records = list_source(source.resolve(), ImageSettings(), masks and masks.resolve()).records
    readings = _readings_by_film(records, points, announce)
    folder, films = CxasPngFolder(masks) if masks else None, []
    if folder and (absent := [name for name in CHEST.masks if name not in folder.structures]):
        announce(
            f"No file in {masks} is named for these, so they are not taught: {', '.join(absent)}."
        )
    for record in records:
        has_masks = folder is not None and folder.has(record.image_id)
        if not (has_masks or record.image_id in readings):
            continue
        path = source / record.path
        patient = record.patient_id or open_film(path).header.patient_id or record.image_id
        film = load_film(source.resolve().name, record.image_id, patient, path)
        try:
            if folder and has_masks:
                add_stored_masks(film, folder.drawing(record.image_id))
        except ImageError as error:
            raise CxrforgeError(f"{path}: {error}") from None
        for marked in readings.get(record.image_id, ()):
            film.add_reading(marked)
        films.append(film)
    if masks and not any(film.masks or film.marks for film in films):
        raise CxrforgeError(
            f"No folder in {masks} is named for a film of {source}. An id looks like "
            f"'{records[0].image_id}'."
        )
    return films


def _readings_by_film(
    records: Sequence[Record], points: Sequence[Path], announce: Announce
) -> dict[str, list[Marked]]:
    known: MaskIndex[str] = MaskIndex()
    for record in records:
        known.add(record.path, record.image_id)
    ids = {record.image_id for record in records}
    readings: dict[str, list[Marked]] = defaultdict(list)
    for path in points:
        in_file, strangers = read_marks_file(path), []
        for marked in in_file:
            name = marked.image_id
            if found := name if name in ids else known.find(without_extension(name)):
                readings[found].append(marked)
            else:
                strangers.append(name)
        example = f"An id looks like '{records[0].image_id}'."
        if len(strangers) == len(in_file):
            raise CxrforgeError(f"{path} names no film of the source. {example}")
        if strangers:
            announce(
                f"{path} names films that the source lacks: {len(strangers):,}, such as "
                f"'{strangers[0]}'. {example}"
            )
    return readings


def _split(
    films: list[Film], share: float, source: Path, start: Path | None, announce: Announce
) -> tuple[list[Film], list[Film]]:
    patients = sorted({film.patient for film in films}, key=stable_fraction)
    if len(patients) < 2:
        raise CxrforgeError(
            f"The marked films of {source} are of one patient, so none can be held out to test "
            "on. Mark films of two patients or more."
        )
    learnt = {owner(name) for (_, name, _), use in films_behind(start).items() if use == "train"}
    known = {film.patient for film in films if {film.name, owner(ending(film.name, 1))} & learnt}
    if not (unseen := [patient for patient in patients if patient not in known]):
        announce(
            "The starting networks were trained on all these patients, so the errors below will "
            "be too good. Mark films of others to get true ones."
        )
    held_out = set((unseen or patients)[: min(math.ceil(share * len(patients)), len(patients) - 1)])
    return (
        [film for film in films if film.patient not in held_out],
        [film for film in films if film.patient in held_out],
    )


def _fill_in(film: Film, networks: Pair) -> None:
    """What the user did not mark stays as the networks have it, or they would forget it."""
    regions, marks = predict(networks, film)
    for name in CHEST.masks:
        if name not in film.masks:
            film.add_mask(name, regions[name].mask)
    for name, mark in marks.items():
        place = np.divide(mark.points, film.file_size)
        film.marks.setdefault(name, place if mark.is_seen else None)
