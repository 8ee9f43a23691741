"""One film's masks, and the few measurements that need its pixels."""

import cv2
import numpy as np

from pipeline.imaging.arrays import Array, Mask, large_components
from pipeline.imaging.radiograph import SQUARE_SIZE, Radiograph
from pipeline.imaging.rle import encode_mask
from pipeline.imaging.runs import row_extents
from pipeline.segmentation.marks import mark_rows
from pipeline.segmentation.network_input import SCREEN_SIZE, network_input
from pipeline.segmentation.protocol import SCREEN, Draw, Grid, Networks, Region
from pipeline.segmentation.structures import standardise
from pipeline.tables.schema import Row

# What the screening network looks for, in the order of its outputs.
FAULTS = ("not_frontal_chest", "upside_down", "sideways", "negative", "mirrored")
# Cells either side of the heart's border over which brightness is compared.
BORDER_BAND = np.arange(3, 15)


def segment_film(
    image_id: str, film: Radiograph, draw: Draw, networks: Networks
) -> tuple[dict[str, list[Row]], dict[str, Mask]]:
    """The rows of `masks`, `landmarks` and `measurements`, and the masks themselves."""
    grid = Grid.over(film)
    drawn = draw(film, grid, networks)
    regions = standard_regions(film, grid, drawn.regions)
    logits = networks(SCREEN, network_input(film.field_square, SCREEN_SIZE))
    faults = zip(FAULTS, (0.5 + 0.5 * np.tanh(logits / 2)).tolist(), strict=True)
    measured = [(name, value, "probability") for name, value in faults]
    shorter_side = min(film.field_pixels.shape) * film.width / film.pixels.shape[1]
    measured.append(("field_size", shorter_side, "px"))
    if (heart := regions.get("heart")) and heart.mask.any():
        contrasts = _border_contrasts(film, grid, large_components(heart.mask))
        measured += [(name, value, "ratio") for name, value in contrasts.items()]
    rows = {
        "masks": [mask_row(image_id, name, region) for name, region in regions.items()],
        "landmarks": mark_rows(image_id, drawn.marks),
        "measurements": [
            {"image_id": image_id, "task": None, "name": name}
            | {"value": round(value, 4), "unit": unit}
            for name, value, unit in measured
        ],
    }
    return rows, {name: region.mask for name, region in regions.items()}


def standard_regions(film: Radiograph, grid: Grid, drawn: dict[str, Region]) -> dict[str, Region]:
    """The structures that tasks see, and the exposed field that they lie in."""
    field = np.ones((grid.height, grid.width), bool)
    if not film.field.all():
        field = cv2.resize(film.field * np.uint8(255), (grid.width, grid.height)) > 127
    return standardise(drawn, field) | {"exposed_field": Region(field)}


def mask_row(image_id: str, name: str, region: Region) -> Row:
    figures = {
        column: value for column, value in vars(region).items() if column not in ("mask", "within")
    }
    return {
        "image_id": image_id,
        "structure": name,
        **encode_mask(region.mask, region.within),
        **figures,
    }


def _border_contrasts(film: Radiograph, grid: Grid, heart: Mask) -> dict[str, float]:
    """How much brighter the heart is than the lung beside it, above its widest points.

    A network draws a heart through an effusion too; this tells whether a border was there to see.
    """
    field = grid.field

    def mean_rank(rows: Array, columns: Array) -> float:
        y = (rows - field.y_min + 0.5) * SQUARE_SIZE / field.height
        x = (columns - field.x_min + 0.5) * SQUARE_SIZE / field.width
        y, x = (place.astype(int).clip(0, SQUARE_SIZE - 1) for place in (y, x))
        return float(film.field_ranks[y, x].mean())

    rows, first, last = row_extents(heart)
    contrasts = {}
    for side, edges, outward in (("right", first, -1), ("left", last, 1)):
        widest = int(np.argmax(edges * outward))
        near = slice(max(0, widest - len(rows) // 4), widest + 1)
        inside, outside = (
            mean_rank(rows[near, None], edges[near, None] + step * BORDER_BAND)
            for step in (-outward, outward)
        )
        contrasts[f"{side}_heart_border_contrast"] = inside - outside
    return contrasts
