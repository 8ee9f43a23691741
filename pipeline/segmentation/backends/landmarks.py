"""The bundled networks, or a pair that `cxrforge train` wrote.

One sees the whole chest, and draws the lungs and the heart. The other sees the mediastinum close
up. Both place marks, and the remaining structures are sketched from those.
"""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from pipeline.common.errors import CxrforgeError
from pipeline.common.fingerprint import digest, file_digest
from pipeline.imaging.arrays import bounding_box, large_components
from pipeline.imaging.radiograph import Radiograph
from pipeline.segmentation.heatmaps import read_marks
from pipeline.segmentation.marks import CHEST, LAYOUTS, MEDIASTINUM, SIDES, Mark
from pipeline.segmentation.network_input import (
    close_up_input,
    close_up_window,
    extent_of,
    input_from_ranks,
)
from pipeline.segmentation.protocol import (
    CLOSE_UP,
    SEGMENTER,
    Draw,
    Drawn,
    Grid,
    Networks,
    OwnNetwork,
    Region,
)
from pipeline.segmentation.regions import region_from_logits
from pipeline.segmentation.sketches import SKETCHED, sketch_structures

# What a drawing calls each network, with the name of its layout and its file.
NETWORKS = {SEGMENTER: "chest", CLOSE_UP: "mediastinum"}
# Of the film's width. Anything narrower is no chest, and gets no close-up.
NARROWEST_CHEST = 0.05


@dataclass(frozen=True)
class LandmarkDrawing:
    def __call__(self, film: Radiograph, grid: Grid, networks: Networks) -> Drawn:
        regions, marks = draw_chest(film, grid, networks)
        if extent := chest_extent(film, regions, marks):
            marks |= mark_mediastinum(film, extent, networks)
        to_cells = grid.width / film.width, grid.height / film.height
        in_cells = {name: mark.moved(to_cells, (-0.5, -0.5)) for name, mark in marks.items()}
        return Drawn(regions | sketch_structures(in_cells, regions), marks)


def draw_chest(
    film: Radiograph, grid: Grid, networks: Networks
) -> tuple[dict[str, Region], dict[str, Mark]]:
    output = networks(SEGMENTER, input_from_ranks(film.field_ranks))
    regions = {
        name: _one_piece(region_from_logits(logits, grid, grid.field))
        for name, logits in zip(CHEST.masks, output, strict=False)
    }
    box, to_file = film.field_box, np.divide((film.width, film.height), film.pixels.shape[::-1])
    cell = to_file * (box.width, box.height) / output.shape[:0:-1]
    return regions, read_marks(output, CHEST, cell, to_file * box[:2])


def _one_piece(region: Region) -> Region:
    return replace(region, mask=large_components(region.mask, within=region.within))


def chest_extent(
    film: Radiograph, regions: dict[str, Region], marks: dict[str, Mark]
) -> tuple[float, float, float] | None:
    """See `extent_of`. None if the lungs are too narrow for a chest."""
    lungs = regions["right_lung"].mask | regions["left_lung"].mask
    box = bounding_box(lungs)
    if box.width < NARROWEST_CHEST * lungs.shape[1]:
        return None
    walls = (marks[f"{side}_chest_wall"] for side in SIDES)
    seen = [wall.points[0, 0] / film.width for wall in walls if wall.is_seen]
    return extent_of(box, lungs.shape, seen)


def mark_mediastinum(
    film: Radiograph, extent: tuple[float, float, float], networks: Networks
) -> dict[str, Mark]:
    to_file = np.divide((film.width, film.height), film.pixels.shape[::-1])
    window = close_up_window(extent, film.pixels).round().astype(int)
    window[2:] = window[2:].clip(1)
    inputs = close_up_input(film.pixels, window, MEDIASTINUM.input_width, MEDIASTINUM.input_height)
    output = networks(CLOSE_UP, inputs)
    cell = to_file * window[2:] / output.shape[:0:-1]
    return read_marks(output, MEDIASTINUM, cell, to_file * window[:2])


class LandmarkNetworks:
    structures = (*CHEST.masks, *SKETCHED)

    def __init__(self, folder: Path) -> None:
        self._files = {name: folder / f"{name}.safetensors" for name in LAYOUTS}
        if missing := [path.name for path in self._files.values() if not path.is_file()]:
            raise CxrforgeError(
                f"{folder} lacks {' and '.join(missing)}. Set segmenter.path to the folder that "
                "`cxrforge train` wrote."
            )
        self.fingerprint = digest(*map(file_digest, self._files.values()))

    def stored_version(self, image_id: str) -> str:
        return ""

    def drawing(self, image_id: str) -> Draw:
        return LandmarkDrawing()

    def networks(self) -> dict[str, OwnNetwork]:
        return {role: OwnNetwork(name, self._files[name]) for role, name in NETWORKS.items()}
