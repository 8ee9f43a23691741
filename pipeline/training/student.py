"""The bundled network: every structure, learnt on real films from the two teachers' tidied masks.

In a second round the student's own masks replace the teachers'.
"""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator

from pipeline.imaging.arrays import Array, Mask, bounding_box, resize
from pipeline.imaging.runs import fork
from pipeline.segmentation.network_input import network_input
from pipeline.segmentation.structures import RIBS
from pipeline.training import outline_teacher, tidy
from pipeline.training.aorta_tracing import trace_aorta
from pipeline.training.augment import reframe, regrade
from pipeline.training.bone_teacher import INPUT_SIZE, LABEL_SIZE, STRUCTURES, simulated_sample
from pipeline.training.displaced_trachea import with_displaced_trachea
from pipeline.training.films import Film, load_films
from pipeline.training.loop import fit
from pipeline.training.masks import UNKNOWN, Pools, draw, mask_loss, new_network, predict
from pipeline.training.rib_tracing import FIRST_TRACED, trace_ribs

SHARES = {"wingspan": 0.28, "nih": 0.48, "lungs": 0.08, "airways": 0.16}
SIMULATED_SHARE = 0.1
DISPLACED_TRACHEA_SHARE = 0.3
ROUNDS = ((900, 1.5e-3), (2200, 1.2e-3))
THORAX_MM = 270
Labels = dict[str, Mask | None]


def train_student(
    outlines: torch.nn.Module,
    bones: torch.nn.Module,
    phantoms: list[Film],
    data: Path,
    work: Path,
    effort: float,
) -> torch.nn.Module:
    first = train_round(1, outlines, bones, phantoms, data, work, effort)
    return train_round(2, first, first, phantoms, data, work, effort)


def train_round(
    number: int,
    outlines: torch.nn.Module,
    bones: torch.nn.Module,
    phantoms: list[Film],
    data: Path,
    work: Path,
    effort: float,
) -> torch.nn.Module:
    pools = [
        (SHARES[name], [fully_labelled(film, labels, bones) for film, labels in group])
        for name, group in outlined_films(outlines, data).items()
    ]
    student = new_network(len(STRUCTURES), start_from=bones, half_size=True)
    sampler, checkpoint = partial(_sample, pools, phantoms), work / f"student-{number}.pt"
    steps, rate = ROUNDS[number - 1]
    fit(student, sampler, mask_loss, checkpoint, round(steps * effort), rate, seed=7 + number)
    return student


def outlined_films(outlines: torch.nn.Module, data: Path) -> dict[str, list[tuple[Film, Labels]]]:
    """Each training film with its public masks, and the outline teacher's for the rest."""
    lungs_and_heart = outline_teacher.LUNGS_AND_HEART
    collections = {
        "wingspan": (outline_teacher.wingspan_films(data), lungs_and_heart),
        "nih": (load_films(data, "nih", "train"), ()),
        "lungs": (outline_teacher.bedside_films(outlines, data), lungs_and_heart),
        "airways": (outline_teacher.airway_films(data), outline_teacher.STRUCTURES[3:]),
    }
    return {
        collection: [(film, _outlines(outlines, film, public)) for film in films]
        for collection, (films, public) in collections.items()
    }


def _outlines(network: torch.nn.Module, film: Film, public: tuple[str, ...]) -> Labels:
    channels = predict(network, film, [288, 320]).transpose(2, 0, 1)
    shares = dict(zip(outline_teacher.STRUCTURES, channels, strict=False))
    labels = {name: tidy.main_piece(channel, 0.92, level=0.5) for name, channel in shares.items()}
    unit = bounding_box(shares["right_lung"] + shares["left_lung"] > 0.5).width / THORAX_MM
    labels["airways"] = tidy.airway(shares["airways"], unit)
    return labels | {name: film.labels[..., at] > 127 for at, name in enumerate(public)}


def fully_labelled(film: Film, outlines: Labels, teacher: torch.nn.Module) -> Film:
    shares = _teachers_view(teacher, film)
    lungs = bounding_box(shares["right_lung"] + shares["left_lung"] > 0.5)
    unit = max(lungs.width, 100) / THORAX_MM
    labels = outlines | _traced_ribs(film, outlines, shares, unit)
    for name in ("ascending_aorta", "aortic_arch", *RIBS[: FIRST_TRACED - 1]):
        labels[name] = tidy.main_piece(shares[name])
    labels["descending_aorta"] = trace_aorta(
        film.pixels, tidy.main_piece(shares["descending_aorta"]), unit
    )
    labels["spinal_midline"] = tidy.midline(shares["spinal_midline"], lungs, unit)
    for side, outward in (("right", -1), ("left", 1)):
        labels[f"{side}_clavicle"] = tidy.clavicle(shares[f"{side}_clavicle"], outward, unit)
        lung = shares[f"{side}_lung"] > 0.5
        labels[f"{side}_scapula"] = tidy.scapula(shares[f"{side}_scapula"], lung, outward, unit)

    masks = [labels[name] for name in STRUCTURES]
    layers = [
        np.zeros_like(film.pixels) if mask is None else mask * np.uint8(255) for mask in masks
    ]
    return replace(
        film,
        labels=np.dstack([resize(layer, LABEL_SIZE, LABEL_SIZE) for layer in layers]),
        unlabelled_channels=tuple(at for at, mask in enumerate(masks) if mask is None),
    )


def _traced_ribs(film: Film, outlines: Labels, shares: dict[str, Array], unit: float) -> Labels:
    names = RIBS[FIRST_TRACED - 1 :]
    lung, heart, airways = (outlines[name] for name in ("right_lung", "heart", "airways"))
    if lung is None or heart is None:
        return dict.fromkeys(names)
    carina = None if airways is None else fork(airways)
    # The top of the heart's outline lies at about the carina.
    carina_y = carina[1] if carina else bounding_box(heart).y_min
    size = len(film.pixels)

    # Ribs are told by their spacing and slope, so the film gets its true shape back.
    def unsquashed(layer: Array) -> Array:
        return resize(layer.astype(np.float32), size, round(size * film.aspect))

    ribs = trace_ribs(
        unsquashed(film.pixels),
        unsquashed(lung) > 0.5,
        carina_y * film.aspect,
        np.dstack([unsquashed(shares[name]) for name in RIBS]),
        unit,
    )
    return {
        name: None if rib is None else resize(rib.astype(np.float32), size, size) > 0.5
        for name, rib in zip(names, ribs, strict=True)
    }


def _teachers_view(teacher: torch.nn.Module, film: Film) -> dict[str, Array]:
    """Shoulders and spine are averaged with the mirrored film's, so that no side is favoured."""

    def by_name(probabilities: Array) -> dict[str, Array]:
        return dict(
            zip(STRUCTURES, np.ascontiguousarray(probabilities.transpose(2, 0, 1)), strict=True)
        )

    shares = by_name(predict(teacher, film, [INPUT_SIZE]))
    mirrored = by_name(
        predict(teacher, replace(film, pixels=film.pixels[:, ::-1]), [INPUT_SIZE])[:, ::-1]
    )
    twins = {"spinal_midline": "spinal_midline"}
    for bone in ("clavicle", "scapula"):
        twins |= {f"right_{bone}": f"left_{bone}", f"left_{bone}": f"right_{bone}"}
    return shares | {name: (shares[name] + mirrored[twin]) / 2 for name, twin in twins.items()}


def _sample(pools: Pools, phantoms: list[Film], random: Generator) -> tuple[Array, Array]:
    if random.random() < SIMULATED_SHARE:
        inputs, labels = simulated_sample(phantoms, list(pools[1][1]), random)
        # The simulator's mediastinum is drawn to another outline than the radiologists'.
        labels[STRUCTURES.index("cardiomediastinum")] = UNKNOWN
        return inputs, labels
    film = draw(pools, random)
    if random.random() < DISPLACED_TRACHEA_SHARE:
        film = with_displaced_trachea(film, STRUCTURES.index("airways"), random)
    pixels, labels = reframe(random, [film.pixels, film.labels], INPUT_SIZE, INPUT_SIZE // 2)
    labels[..., list(film.unlabelled_channels)] = UNKNOWN
    if random.random() < 0.07:
        pixels, labels = outline_teacher.mirrored_sample(pixels, labels)
    return network_input(regrade(random, pixels), INPUT_SIZE), labels.transpose(2, 0, 1)
