"""What a pair of networks makes of a film, and how far that lies from the film's own marks."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

import numpy as np
import torch

from pipeline.imaging.arrays import Array, resize
from pipeline.segmentation.backends.landmarks import (
    NETWORKS,
    chest_extent,
    draw_chest,
    mark_mediastinum,
)
from pipeline.segmentation.marks import CHEST, MEDIASTINUM, Mark
from pipeline.segmentation.protocol import Grid, Region
from pipeline.training.films import MASK_SIZE, Film, open_film

Pair = Mapping[str, torch.nn.Module]
# By mark or mask: one figure for each film.
Errors = dict[str, list[float]]
FAR_OFF_PERCENT = 15


def predict(networks: Pair, film: Film) -> tuple[dict[str, Region], dict[str, Mark]]:
    """The close-up is cut from the film's own lungs if it has them, to judge one network alone."""

    def run(role: str, inputs: Array) -> Array:
        with torch.inference_mode():
            output: Array = networks[NETWORKS[role]].eval()(torch.from_numpy(inputs)[None]).numpy()
        return np.ascontiguousarray(output[0])

    radiograph = open_film(film.path)
    regions, marks = (
        draw_chest(radiograph, Grid.over(radiograph), run) if "chest" in networks else ({}, {})
    )
    extent = film.chest_extent() or (regions and chest_extent(radiograph, regions, marks))
    if extent and "mediastinum" in networks:
        marks |= mark_mediastinum(radiograph, extent, run)
    return regions, marks


def measure_errors(networks: Pair, films: Iterable[Film]) -> Errors:
    """For a mark, the distance in percent of the film's width. For a mask, 100 (1 - Dice)."""
    errors: Errors = defaultdict(list)
    for film in films:
        regions, marks = predict(networks, film)
        for name in regions.keys() & film.masks.keys():
            drawn = resize(regions[name].mask * np.uint8(255), MASK_SIZE, MASK_SIZE) > 127
            truth = film.masks[name] > 127
            errors[name].append(100 * (drawn ^ truth).sum() / max(1, drawn.sum() + truth.sum()))
        for name, mark in marks.items():
            if (shares := film.marks.get(name)) is not None:
                distance = _distance(name, mark, shares * film.file_size)
                errors[name].append(100 * distance / film.file_size[0])
    return errors


def _distance(name: str, mark: Mark, truth: Array) -> float:
    if name in MEDIASTINUM.lines:
        return float(np.abs(mark.x_at(truth[:, 1]) - truth[:, 0]).mean())
    axis = {**CHEST.points, **MEDIASTINUM.points}[name]
    return float(np.hypot(*(mark.points[0] - truth[0]) * ("x" in axis, "y" in axis)))


def error_table(before: Errors, after: Errors) -> str:
    lines = ["| Mark or mask | Films | Before | After |", "|---|---|---|---|"]
    for name in sorted(after):
        old = f"{np.median(before[name]):.2f}" if before.get(name) else "none"
        lines.append(f"| {name} | {len(after[name])} | {old} | {np.median(after[name]):.2f} |")
    note = "Median errors: for a mark in percent of the film's width, for a mask 100 (1 - Dice)."
    note += " A mark that no held-out film shows has no row."
    return "\n".join([*lines, "", note, far_off_warning(before)]).rstrip()


def far_off_warning(before: Errors) -> str:
    far = sorted(name for name, errors in before.items() if np.median(errors) > FAR_OFF_PERCENT)
    if not far:
        return ""
    return (
        f"Warning: far from where the starting networks put them: {', '.join(far)}. Check that "
        "marks are in the file's pixels, and that right and left are the patient's."
    )
