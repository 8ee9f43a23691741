"""Draws the heart, the aorta and the airway to given measurements."""

import numpy as np

from pipeline.imaging.arrays import Array, Mask
from pipeline.training.simulation.anatomy import Anatomy
from pipeline.training.simulation.shapes import COLUMNS, ROWS, Chest, Drawing, column, tube


def draw_mediastinum(chest: Chest, anatomy: Anatomy) -> Drawing:
    carina_y = chest.lungs.y_min + anatomy.carina_below_apex
    middle = chest.midline(carina_y)
    trachea_x = middle + anatomy.trachea_shift - 2
    airway, airway_masks = _airway(chest, anatomy, trachea_x, carina_y)
    heart = _heart(chest, anatomy, carina_y)

    radius = anatomy.descending_width / 2
    knob_radius = radius + 2
    knob_edge = trachea_x + anatomy.trachea_width / 2 + anatomy.knob_reach
    knob = (knob_edge - knob_radius, carina_y - anatomy.knob_above_carina, knob_radius)
    arch = tube([(trachea_x + 4, knob[1] + 8, knob_radius), knob])
    ascending = tube(
        [
            (middle + 2, carina_y + 55, radius + 3),
            (middle - anatomy.ascending_right_of_midline + radius + 4, carina_y + 18, radius + 4),
            (trachea_x + 4, knob[1] + 8, knob_radius),
        ]
    )
    along = np.linspace(0, 1, 7)
    y = knob[1] + along * (chest.dome_y + 35 - knob[1])
    x = np.interp(along, [0, 1], [knob[0], chest.midline(y[-1]) + 4])
    x += anatomy.descending_bow * np.sin(np.pi * along**1.3)
    descending = tube(np.column_stack([x, y, np.full(7, radius)]))

    right, top = middle - anatomy.pedicle_right_of_midline, chest.lungs.y_min
    rows = [top - 10, top + 35, knob[1], carina_y + 10, chest.dome_y + 30]
    pedicle = column(
        rows,
        [right - 4, right + 4, right + 2, right, right + 4],
        [middle + 24, middle + 19, middle + 19, middle + 20, middle + 14],
    )
    silhouette = (pedicle + arch + ascending + descending) > 0
    masks = airway_masks | {
        "heart": heart > 0,
        "ascending_aorta": (ascending > 0) & (knob[1] + knob_radius / 2 < ROWS),
        "aortic_arch": arch > 0,
        "descending_aorta": (descending > 0) & (knob[1] < ROWS) & (chest.dome_y > ROWS),
        "upper_mediastinum": silhouette & (knob[1] - knob_radius < ROWS) & (carina_y > ROWS),
        "mediastinal_shadow": ((pedicle + arch + ascending + heart) > 0),
    }
    # A vessel shows only where it meets lung, which is on its outer side.
    outer_side = ((COLUMNS - np.interp(ROWS[:, :1], y, x)) / radius + 1).clip(0, 1)
    above_domes = ((chest.dome_y + 25 - ROWS) / 40).clip(0, 1)
    central = 50 * pedicle * ((ROWS - top - 10) / 70).clip(0, 1) * above_domes
    thickness = {
        "heart": np.linalg.norm([90 * heart, 1.1 * ascending, central, 0.9 * arch], 3, axis=0),
        "knob": arch * ((COLUMNS - trachea_x - 5) / 14).clip(0, 1),
        "descending": descending * outer_side * above_domes,
        "airway": -airway,
    }
    return Drawing(thickness, masks)


def _heart(chest: Chest, anatomy: Anatomy, carina_y: float) -> Array:
    width = anatomy.cardiothoracic_ratio * chest.lungs.width
    top, bottom = carina_y + 4, max(chest.dome_y + 16, carina_y + 75)
    middle = chest.midline((top + bottom) / 2)
    down = np.array([0, 0.08, 0.3, 0.55, 0.76, 0.93, 1])
    right = np.array([0.05, 0.45, 0.82, 1, 0.97, 0.7, 0.1]) * anatomy.heart_share_on_right
    left = np.array([0.1, 0.36, 0.62, 0.87, 1, 0.85, 0.3]) * (1 - anatomy.heart_share_on_right)
    outline = column(top + down * (bottom - top), middle - right * width, middle + left * width)
    # It thickens gradually from the great vessels, and rests on the diaphragm.
    depth = np.interp(ROWS, [top, top + 45, bottom - 14, bottom], [0.3, 1, 1, 0.1])
    heart: Array = outline * depth.astype(np.float32)
    return heart


def _airway(
    chest: Chest, anatomy: Anatomy, trachea_x: float, carina_y: float
) -> tuple[Array, dict[str, Mask]]:
    radius = anatomy.trachea_width / 2
    bronchus = 0.72 * radius
    half_angle = np.radians(anatomy.carina_degrees / 2)
    # The inner walls of two tubes meet this far below the point where their axes do.
    fork_y = carina_y - bronchus / np.sin(half_angle)
    top = chest.lungs.y_min - 45
    neck_x = chest.midline(top + 45) + 0.6 * anatomy.trachea_shift
    airway = tube(
        [(neck_x, top, radius), (trachea_x + 1, fork_y - 35, radius), (trachea_x, fork_y, radius)]
    )
    for side, length in ((-1, 30), (1, 38)):
        reach = length + carina_y - fork_y
        end = trachea_x + side * reach * np.sin(half_angle), fork_y + reach * np.cos(half_angle)
        airway = np.maximum(airway, tube([(trachea_x, fork_y, bronchus), (*end, bronchus)]))
    forked = min(fork_y, carina_y - 2.4 * radius) < ROWS
    masks = {"trachea": (airway > 0) & ~forked, "tracheal_bifurcation": (airway > 0) & forked}
    return airway, masks
