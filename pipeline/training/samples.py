"""Draws training samples: an altered view of a film, with its masks and marks as targets."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator
from scipy.interpolate import PchipInterpolator

from pipeline.imaging.arrays import Array
from pipeline.imaging.ranks import grey_ranks
from pipeline.segmentation.marks import CHEST, SIDES, Layout
from pipeline.segmentation.network_input import close_up_window, input_from_ranks
from pipeline.training.augment import View, random_framing, regrade
from pipeline.training.films import Film

STRIDE = 4
# A mirror undoes the trachea's usual lean to the right. The whole chest needs only a few, so that
# a heart on the wrong side is drawn where it is, for QC to see.
MIRRORED_CLOSE_UPS, MIRRORED_CHESTS = 0.2, 0.03
# What a mirror leaves plausible, each with what it turns into.
MIRROR_TWINS = {
    "heart": "heart",
    "right_lung": "left_lung",
    "left_lung": "right_lung",
    "spinous_processes": "spinous_processes",
    "vertebral_bodies": "vertebral_bodies",
    "right_clavicle_end": "left_clavicle_end",
    "left_clavicle_end": "right_clavicle_end",
    "trachea_right_wall": "trachea_left_wall",
    "trachea_left_wall": "trachea_right_wall",
}
# Readers stop a line at slightly different rows, so this many beyond its ends teach nothing.
LOOSE_END_ROWS = 2
# An odd film is drawn up to this many times as often as a usual one.
MOST_EMPHASIS = 3
Pools = Sequence[tuple[float, Sequence[Film]]]


class Samples:
    """Each pool has a share of the samples. In a target, NaN is what nobody marked."""

    def __init__(self, layout: Layout, pools: Pools) -> None:
        self._layout = layout
        self.films: list[Film] = []
        chances: list[Array] = []
        for share, films in pools:
            if useful := [film for film in films if teaches(film, layout)]:
                weights = _emphasis(useful, layout)
                self.films += useful
                chances.append(share * weights / weights.sum())
        self._chances = np.concatenate(chances) / np.concatenate(chances).sum()

    def __call__(self, random: Generator) -> tuple[Array, Array, Array, Array]:
        """The input; masks; each point's x, y and seen; each line's x and seen on every row."""
        layout, film = self._layout, self.films[random.choice(len(self.films), p=self._chances)]
        if layout is CHEST:
            window, share = random_framing(random, film.exposed), MIRRORED_CHESTS
        else:
            window, share = _random_close_up(random, film), MIRRORED_CLOSE_UPS
        mirrored, known = random.random() < share, film.marks | film.masks
        if mirrored:
            known = {twin: known[name] for name, twin in MIRROR_TWINS.items() if name in known}
        view = View(random, window, mirrored)
        pixels = regrade(random, view.show(film.pixels, layout.input_width, layout.input_height))
        size = layout.input_width // STRIDE, layout.input_height // STRIDE
        masks = np.full((len(layout.masks), *size[::-1]), np.nan, np.float32)
        points = np.full((len(layout.points), 3), np.nan, np.float32)
        lines = np.full((len(layout.lines), size[1], 2), np.nan, np.float32)
        for at, name in enumerate(layout.masks):
            if (mask := known.get(name)) is not None:
                masks[at] = view.show(mask, *size)
        for names, targets, target_of in (
            (layout.points, points, _point_target),
            (layout.lines, lines, _line_target),
        ):
            for at, name in enumerate(names):
                if (mark := known.get(name)) is not None:
                    targets[at] = target_of(view.place(mark) * size, size)
                elif name in known:
                    targets[at, ..., -1] = 0
        return input_from_ranks(grey_ranks(pixels)), masks, points, lines


def teaches(film: Film, layout: Layout) -> bool:
    known = not {*film.marks, *film.masks}.isdisjoint((*layout.marks, *layout.masks))
    return known and (layout is CHEST or film.chest_extent() is not None)


def _random_close_up(random: Generator, film: Film) -> Array:
    extent = film.chest_extent()
    assert extent
    (height, width), window = film.pixels.shape, close_up_window(extent, film.pixels)
    size = window[2:] * np.exp(random.normal(0, 0.06, 2))
    corner = window[:2] + (window[2:] - size) / 2 + window[3] * random.normal(0, 0.028, 2)
    shares: Array = np.concatenate([corner, size]) / (width, height, width, height)
    return shares


def _point_target(placed: Array, size: tuple[int, int]) -> Array:
    inside = ((placed >= 0) & (placed <= size)).all()
    return np.append(placed[0], 1) if inside else np.array([np.nan, np.nan, 0])


def _line_target(placed: Array, size: tuple[int, int]) -> Array:
    y, first = np.unique(placed[:, 1], return_index=True)
    rows = np.arange(size[1]) + 0.5
    x = PchipInterpolator(y, placed[first, 0], extrapolate=False)(rows)
    x[(x < 0) | (x > size[0])] = np.nan
    beyond = (rows < y[0] - LOOSE_END_ROWS) | (rows > y[-1] + LOOSE_END_ROWS)
    return np.column_stack([x, np.where(beyond, 0, np.where(np.isnan(x), np.nan, 1))])


def _emphasis(films: Sequence[Film], layout: Layout) -> Array:
    """Odd films are few, and a network that seldom meets them draws the usual places."""
    if layout is CHEST:
        hidden = [
            any(film.marks.get(f"{side}_heart_border", 0) is None for side in SIDES)
            for film in films
        ]
        return np.where(hidden, 2.0, 1.0)
    gaps = np.ma.masked_invalid([_gaps(film) for film in films])
    scores = np.ma.abs(gaps - gaps.mean(axis=0)) / gaps.std(axis=0)
    weights: Array = (scores.max(axis=1).filled(1) ** 2 / 1.5).clip(1, MOST_EMPHASIS)
    return weights


def _gaps(film: Film) -> list[float]:
    """Distances across the film that the indices rest on."""

    def x(*names: str) -> float:
        marks = [film.marks.get(name) for name in names]
        return float(np.mean([np.nan if mark is None else mark[:, 0].mean() for mark in marks]))

    return [
        x("right_clavicle_end", "left_clavicle_end") - x("spinous_processes"),
        x("trachea_right_wall", "trachea_left_wall") - x("spinous_processes"),
        x("descending_aorta_edge") - x("vertebral_bodies"),
        x("ascending_aorta_edge") - x("vertebral_bodies"),
        x("aortic_knob") - x("trachea_left_wall"),
        x("left_bronchus") - x("right_bronchus"),
    ]
