"""Training targets from masks: the lungs and heart as drawn, and the marks that tasks find."""

import numpy as np

from pipeline.imaging.arrays import Array, Mask, large_components
from pipeline.segmentation.film_masks import mask_row, standard_regions
from pipeline.segmentation.marks import CHEST, RIB_NUMBERS, SIDES
from pipeline.segmentation.protocol import Draw, Grid
from pipeline.tasks import all_tasks
from pipeline.tasks.anatomy import extreme
from pipeline.tasks.stage import film_anatomy, read_task
from pipeline.training.films import Film, open_film

# By task: each mark, with the task's landmarks that lie on it.
MARKS_OF_TASKS: dict[str, dict[str, tuple[str, ...]]] = {
    "rotation": {
        "spinous_processes": ("midline_top", "midline_bottom"),
        **{f"{side}_clavicle_end": (f"medial_end_{side}_clavicle",) for side in SIDES},
    },
    "trachea_deviation": {
        f"trachea_{side}_wall": tuple(f"{side}_wall_{n}" for n in range(1, 10)) for side in SIDES
    },
    "carina_angle": {
        "right_bronchus": ("point_1",),
        "carina": ("point_2",),
        "left_bronchus": ("point_3",),
    },
    "aortic_knob_enlargement": {"aortic_knob": ("aortic_knob_xmax",)},
    "mediastinal_widening": {
        "mediastinum_right_edge": ("mediastinum_xmin",),
        "mediastinum_left_edge": ("mediastinum_xmax",),
    },
    "descending_aorta_tortuous": {
        "descending_aorta_edge": tuple(f"point_{n}" for n in range(2, 7))
    },
    "inspiration": {
        "right_dome": ("diaphragm",),
        **{f"right_rib_{n}": (f"rib_{n}",) for n in RIB_NUMBERS},
    },
}


def add_stored_masks(film: Film, draw: Draw) -> None:
    radiograph = open_film(film.path)
    grid = Grid.over(radiograph)
    regions = standard_regions(radiograph, grid, draw(radiograph, grid, _no_network).regions)
    add_masks(film, {n: regions[n].mask for n in CHEST.masks if n in regions})
    rows = [mask_row(film.name, name, region) for name, region in regions.items()]
    anatomy = film_anatomy({"width": radiograph.width, "height": radiograph.height}, rows, {})
    for task, marks in MARKS_OF_TASKS.items():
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
