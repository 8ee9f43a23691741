"""Draws what a real film shows and this CT does not."""

import numpy as np

from pipeline.imaging.arrays import Array
from pipeline.training.simulation.anatomy import Anatomy
from pipeline.training.simulation.shapes import COLUMNS, ROWS, Chest, tube

VERTEBRA_HEIGHT = 21
ANTERIOR_RIB_SPACING = 30


def draw_surroundings(chest: Chest, anatomy: Anatomy) -> dict[str, Array]:
    lungs = chest.lungs
    arms = []
    for wall, outward in ((lungs.x_min, -1), (lungs.x_max, 1)):
        top, shoulder = lungs.y_min, wall + outward * 42
        elbow = (shoulder + outward * anatomy.arm_spread, top + 330, 36)
        arms.append(
            tube(
                [(wall - outward * 70, top - 5, 26), (wall, top + 28, 44), (shoulder, top + 50, 50)]
            )
        )
        arms.append(tube([(shoulder, top + 50, 50), elbow]))
    spines = [
        tube([(chest.spinous_x[y], y - 4, 2.2), (chest.spinous_x[y], y + 4, 3.8)])
        for y in range(lungs.y_min - 18, lungs.y_min + 130, VERTEBRA_HEIGHT)
    ]
    return {
        "arms": 1.25 * np.maximum.reduce(arms),
        "anterior_ribs": _anterior_ribs(chest, anatomy),
        "spinous_tips": np.sum(
            [tip - 0.9 * np.sqrt((tip**2 - 22).clip(0)) for tip in spines], axis=0
        ),
    }


def _anterior_ribs(chest: Chest, anatomy: Anatomy) -> Array:
    """Bands that run down and inward from each chest wall, and fade into cartilage."""
    lungs = chest.lungs
    height = (ROWS - lungs.y_min) / 200
    taper = 55 * (1 - height).clip(0, 1) ** 3
    from_wall = np.minimum(COLUMNS - lungs.x_min, lungs.x_max - COLUMNS) - taper
    descent = anatomy.anterior_rib_descent * np.sqrt(from_wall.clip(0))
    bands = (3 * np.sin(2 * np.pi * (ROWS - descent) / ANTERIOR_RIB_SPACING) - 0.3).clip(0, 1)
    ribs: Array = bands * (from_wall / 6).clip(0, 1) * (1 - from_wall / 85).clip(0, 1)
    faded: Array = ribs * (8 * height - 1).clip(0, 1) * (6 - 5 * height).clip(0, 1)
    return faded
