"""What can be known of a question without reading its film, beyond its own words."""

import json
import math
from collections.abc import Iterable
from functools import cache

import numpy as np

from pipeline.imaging.drawing.picture import drawn_size
from pipeline.imaging.rle import mask_area
from pipeline.tables.schema import Row

# Added to a share of the picture before its logarithm is taken, since a line has no area.
SMALLEST = 1e-3


class Clues:
    def __init__(self, films: Iterable[Row], pictures: Iterable[Row]) -> None:
        self._films = {film["path"]: film for film in films}
        self._films_by_id = {film["image_id"]: film for film in self._films.values()}
        self._pictures = {picture["path"]: picture for picture in pictures}
        self._drawing = cache(self._measure_drawing)

    def added_to(self, turns: list[Row]) -> list[Row]:
        """One conversation's turns, each with its clues.

        `history` holds the earlier questions and keys, `sizes` the widths and heights of the images
        last shown, and `areas` and `outlines` describe what is drawn on the turn's own.
        """
        added: list[Row] = []
        history: list[tuple[str, list[str]]] = []
        sizes: list[int] = []
        for item in turns:
            paths = item.get("images") or []
            sizes = [side for path in paths[:2] for side in self._size(path)] or sizes
            drawings = [each for each in map(self._drawing, paths) if each]
            clues = {
                "history": history,
                "sizes": sizes,
                "areas": [area for area, _ in drawings],
                "outlines": [outline for _, outline in drawings],
            }
            added.append(item | clues)
            keys = [item["options"][ord(letter) - ord("A")] for letter in item["answer"]]
            history = [*history, (item["question"], keys)]
        return added

    def _size(self, path: str) -> tuple[int, ...]:
        if film := self._drawn_on(path):
            return drawn_size(film["width"], film["height"], film.get("pixel_aspect"))
        film = self._films.get(path)
        return (film["width"], film["height"]) if film else ()

    def _drawn_on(self, path: str) -> Row | None:
        picture = self._pictures.get(path)
        return self._films_by_id.get(picture["image_id"]) if picture else None

    def _measure_drawing(self, path: str) -> tuple[float, list[float]] | None:
        """The logarithm of the area that is marked, and the place and shape of the lines."""
        if (film := self._drawn_on(path)) is None:
            return None
        overlay = json.loads(self._pictures[path]["overlay"])
        masks, segments = overlay.get("masks", []), overlay.get("segments", [])
        if not masks and not segments:
            return None
        area, outline = sum(mask_area(row) / (row["width"] * row["height"]) for row in masks), []
        if segments:
            ends = np.reshape(segments, (-1, 2)) / (film["width"], film["height"])
            (x, y), sides = (ends.min(axis=0) + ends.max(axis=0)) / 2, np.ptp(ends, axis=0)
            width, height = np.log(sides + SMALLEST)
            area += sides.prod()
            outline = np.round([x, abs(x - 0.5), y, width, height, width - height], 3).tolist()
        return round(math.log(area + SMALLEST), 3), outline
