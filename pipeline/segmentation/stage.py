"""The `masks` stage: everything that needs a film's pixels."""

from collections.abc import Callable

import numpy as np

from pipeline.fingerprint import code_digest, digest, file_digest
from pipeline.imaging.arrays import Array, Mask, large_components, resize
from pipeline.imaging.radiograph import Radiograph
from pipeline.imaging.rle import encode_mask
from pipeline.imaging.runs import row_extents
from pipeline.resources import WEIGHTS
from pipeline.segmentation.network_input import grey_ranks
from pipeline.segmentation.protocol import Grid, Lazy, Region, Segmenter
from pipeline.segmentation.structures import standardise
from pipeline.tables.schema import Row

SCREEN_WEIGHTS = WEIGHTS / "screen.safetensors"
# Cells either side of the heart's border over which brightness is compared.
BORDER_BAND = np.arange(3, 15)


class MaskStage:
    def __init__(self, segmenter: Segmenter) -> None:
        self.segmenter = segmenter
        code = code_digest("segmentation/**/*.py", "imaging/*.py")
        self.fingerprint = digest(code, segmenter.fingerprint, file_digest(SCREEN_WEIGHTS))
        self._screen = Lazy(_load_screen)

    def run(self, image_id: str, film: Radiograph) -> dict[str, list[Row]]:
        grid = Grid.over(film)
        field = resize(film.field * np.uint8(255), grid.width, grid.height) > 127
        regions = standardise(self.segmenter.segment(image_id, film, grid), field)
        regions["exposed_field"] = Region(field)
        faults = self._screen()(film.field_pixels)
        shorter_side = min(film.field_pixels.shape) * film.width / film.pixels.shape[1]
        measured = [(name, value, "probability") for name, value in faults.items()]
        measured.append(("field_size", shorter_side, "px"))
        if (heart := regions.get("heart")) and heart.mask.any():
            contrasts = _border_contrasts(film, grid, large_components(heart.mask))
            measured += [(name, value, "ratio") for name, value in contrasts.items()]
        return {
            "masks": [mask_row(image_id, name, region) for name, region in regions.items()],
            "measurements": [
                {
                    "image_id": image_id,
                    "task": None,
                    "name": name,
                    "value": round(value, 4),
                    "unit": unit,
                }
                for name, value, unit in measured
            ],
        }


def _load_screen() -> Callable[[Array], dict[str, float]]:
    from pipeline.segmentation.screen import Screen

    return Screen(SCREEN_WEIGHTS).faults


def mask_row(image_id: str, name: str, region: Region) -> Row:
    figures = {column: value for column, value in vars(region).items() if column != "mask"}
    return {"image_id": image_id, "structure": name, **encode_mask(region.mask), **figures}


def _border_contrasts(film: Radiograph, grid: Grid, heart: Mask) -> dict[str, float]:
    """How much brighter the heart is than the lung beside it, above its widest points.

    A network draws a heart through an effusion too; this tells whether a border was there to see.
    """
    ranks = np.zeros(heart.shape, np.float32)
    ranks[grid.field.slices] = grey_ranks(
        resize(film.field_pixels, grid.field.width, grid.field.height)
    )
    rows, first, last = row_extents(heart)
    contrasts = {}
    for side, edges, outward in (("right", first, -1), ("left", last, 1)):
        widest = int(np.argmax(edges * outward))
        near = slice(max(0, widest - len(rows) // 4), widest + 1)
        inside, outside = (
            ranks[
                rows[near, None], (edges[near, None] + step * BORDER_BAND).clip(0, grid.width - 1)
            ]
            for step in (-outward, outward)
        )
        contrasts[f"{side}_heart_border_contrast"] = float(np.mean(inside - outside))
    return contrasts
