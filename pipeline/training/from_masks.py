"""Training targets from masks: the lungs and heart as drawn, and the marks that tasks find."""

import numpy as np

from pipeline.imaging.arrays import Array, Mask, large_components
from pipeline.segmentation.film_masks import mask_row, standard_regions
from pipeline.segmentation.marks import CHEST, SIDES
from pipeline.segmentation.protocol import Draw, Grid
from pipeline.tasks import all_tasks
from pipeline.tasks.anatomy import extreme
from pipeline.tasks.landmark_marks import MARKS_ON_MASKS
from pipeline.tasks.stage import film_anatomy, read_task
from pipeline.training.films import Film, open_film


def add_stored_masks(film: Film, draw: Draw) -> None:
    radiograph = open_film(film.path)
    grid = Grid.over(radiograph)
    regions = standard_regions(radiograph, grid, draw(radiograph, grid, _no_network).regions)
    add_masks(film, {n: regions[n].mask for n in CHEST.masks if n in regions})
    rows = [mask_row(film.name, name, region) for name, region in regions.items()]
    anatomy = film_anatomy({"width": radiograph.width, "height": radiograph.height}, rows, {})
    for task, marks in MARKS_ON_MASKS.items():
        found = read_task(all_tasks()[task], anatomy)[0].landmarks
        for mark, names in marks.items():
            if found.keys() >= set(names):
                film.marks[mark] = np.divide([found[name][:2] for name in names], film.file_size)


def add_masks(film: Film, masks: dict[str, Mask]) -> None:
    """The lungs and the heart, with the points that the cardiothoracic ratio takes from them."""
    masks = {name: large_components(mask) for name, mask in masks.items() if mask.any()}
    for name, mask in masks.items():
        film.add_mask(name, mask)
    for side in SIDES:
        for mark, structure in (("heart_border", "heart"), ("chest_wall", f"{side}_lung")):
            if structure in masks:
                point = extreme(masks[structure], side)
                edge = point.x + (side == "left"), point.y + 0.5
                film.marks[f"{side}_{mark}"] = np.array([edge]) / masks[structure].shape[::-1]


def _no_network(name: str, inputs: Array) -> Array:
    raise AssertionError("stored masks need no network")
