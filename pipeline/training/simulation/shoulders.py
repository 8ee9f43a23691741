"""Draws the clavicles and scapulae. The CT's arms are raised, so its own are in the wrong place."""

import cv2
import numpy as np

from pipeline.imaging.arrays import Array, Mask
from pipeline.training.simulation.anatomy import Anatomy
from pipeline.training.simulation.projector import CANVAS
from pipeline.training.simulation.shapes import Chest, Drawing, curve, tube

# Outward from, and down along, the medial border, starting at the superior angle.
MEDIAL_BORDER = [(12, 0), (1, 22), (0, 60), (3, 105), (10, 138), (22, 148)]
LATERAL_BORDER = [(32, 138), (48, 95), (70, 55), (92, 38)]
UPPER_BORDER = [(96, 8), (60, 10), (35, 8)]


def draw_shoulders(chest: Chest, anatomy: Anatomy) -> Drawing:
    layers: dict[str, Array] = {}
    masks: dict[str, Mask] = {}
    for index, (side, outward) in enumerate((("right", -1), ("left", 1))):
        clavicle = _clavicle(chest, anatomy, anatomy.clavicle_gaps[index], outward)
        blade, ridges, humerus = _scapula(chest, anatomy, index, outward)
        masks |= {f"{side}_clavicle": clavicle > 0, f"{side}_scapula": blade > 0.5}
        # Bone is a dense shell, so it looks flat with bright rims, not round.
        marrow = np.sqrt((clavicle**2 - 70).clip(0))
        medial_fade = np.abs(np.arange(CANVAS) - chest.midline(chest.lungs.y_min + 40)) / 55
        shell = (clavicle - 0.62 * marrow) * medial_fade.clip(0.55, 1).astype(np.float32)
        for name, layer in {
            "clavicles": shell,
            "blades": blade,
            "ridges": ridges,
            "humeri": humerus,
        }.items():
            layers[name] = layers.get(name, 0) + layer
    return Drawing(layers, masks)


def _clavicle(chest: Chest, anatomy: Anatomy, gap: float, outward: int) -> Array:
    y = chest.lungs.y_min + anatomy.clavicle_below_apex
    x = chest.spinous_x[int(y)] + outward * (gap + 10)
    along = np.array([0, 22, 55, 90, 125])
    angle = np.radians(anatomy.clavicle_degrees)
    rise = along * np.sin(angle) + np.array([0, 4, 7, 6, 7])
    radii = [10, 7.8, 6.2, 6, 6.5]
    return tube(np.column_stack([x + outward * along * np.cos(angle), y - rise, radii]))


def _scapula(
    chest: Chest, anatomy: Anatomy, index: int, outward: int
) -> tuple[Array, Array, Array]:
    # Beside the scapula the chest wall has already curved in from its widest.
    wall = (chest.lungs.x_min + 16, chest.lungs.x_max - 16)[index]
    pivot = wall - outward * anatomy.scapula_inside_wall[index]
    angle = np.radians(anatomy.scapula_degrees[index])

    def placed(points: list[tuple[int, int]]) -> Array:
        out, down = ((np.array(points, float) - (0, 70)) * anatomy.scapula_scale).T
        x = pivot + outward * (out * np.cos(angle) + down * np.sin(angle))
        y = down * np.cos(angle) - out * np.sin(angle)
        return np.column_stack([x, y + 70 + chest.lungs.y_min + anatomy.scapula_below_apex])

    def ridge(points: list[tuple[int, int]], radius: float) -> Array:
        return tube(np.column_stack([placed(points), np.full(len(points), radius)]))

    outline = np.vstack([curve(placed(MEDIAL_BORDER)), placed(LATERAL_BORDER + UPPER_BORDER)])
    blade = np.zeros((CANVAS, CANVAS), np.uint8)
    cv2.fillPoly(blade, [(outline * 8).astype(np.int32)], (255,), cv2.LINE_AA, shift=3)
    plate = blade.astype(np.float32) / 255
    rim = 0.25 * ridge(MEDIAL_BORDER, 2) * plate
    glenoid = 0.9 * ridge([(93, 12), (90, 26), (93, 40)], 4) + 0.5 * ridge([(84, 25), (70, 42)], 12)
    processes = 0.5 * ridge([(68, 12), (86, 4)], 6) + 0.55 * ridge(
        [(30, 28), (85, 0), (122, -10)], 5
    )
    ridges = 0.7 * ridge(LATERAL_BORDER, 6.5) + glenoid + processes
    # The humerus is the strongest line beside the chest, and must not pass for the scapula's edge.
    x, y = placed([(93, 24)])[0] + (outward * 24, 0)
    shaft = tube([(x + outward * 4, y + 10, 13), (x + outward * anatomy.arm_spread, y + 280, 10)])
    shell = shaft - 0.7 * np.sqrt((shaft**2 - 230).clip(0))
    return plate + rim, ridges, np.maximum(shell, 0.3 * tube([(x, y, 24), (x + 1, y + 1, 24)]))
