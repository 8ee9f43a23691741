"""Each task's index, worked out step by step from its landmarks as they are printed.

This repeats what the tasks compute, on purpose: a trace is kept only if the two agree.
"""

import math
import statistics
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from pipeline.release.exports.training.example import Point, Working
from pipeline.segmentation.marks import SIDES
from pipeline.tasks.criteria import rounded
from pipeline.tasks.descending_aorta_tortuous import mean_curvature
from pipeline.tasks.inclusion import REGIONS
from pipeline.tasks.trachea_deviation import LEVELS

CHEST_WALLS = {"lung_xmin": "right chest wall", "lung_xmax": "left chest wall"}
TRACHEA_WALLS = {"trachea_xmin": "right tracheal wall", "trachea_xmax": "left tracheal wall"}
MIDLINE = {"midline_top": "top of the midline", "midline_bottom": "bottom of the midline"}
MARGIN_DECIMALS = 3


@dataclass(frozen=True)
class Film:
    """In the pixels of the image that is shown."""

    points: Mapping[str, Point]
    # Those that the points are rounded to.
    decimals: int
    # A pixel's height over its width in the patient.
    stretch: float
    # The task's rows of `measurements` by name, in the file's pixels.
    measurements: Mapping[str, float]
    # From the file's pixels to the image's, across and down.
    scale: tuple[float, float]

    def named(self, names: Mapping[str, str]) -> dict[str, Point]:
        return {plain: self.points[name] for name, plain in names.items()}

    def x_on_line(self, first: str, second: str, y: float) -> float:
        (x1, y1), (x2, y2) = self.points[first], self.points[second]
        return round(x1 + (y - y1) * (x2 - x1) / (y2 - y1), max(1, self.decimals))


def difference(lines: list[str], name: str, larger: float, smaller: float) -> float:
    result = round(larger - smaller, 3)
    lines.append(f"{name} = {larger:g} - {smaller:g} = {result:g}")
    return result


def quotient(lines: list[str], name: str, above: float, below: float, decimals: int = 2) -> float:
    result = rounded(above / below, decimals)
    lines.append(f"{name} = {above:g} / {below:g} = {result:z.{decimals}f}")
    return result


def _width_ratio(index: str, widths: Mapping[str, Mapping[str, str]], film: Film) -> Working:
    """`widths` are the numerator's and the denominator's, each with its two landmarks."""
    working, sizes = Working(index=f"the {index}"), []
    for name, ends in widths.items():
        (right, _), (left, _) = (points := film.named(ends)).values()
        working.landmarks |= points
        sizes.append(difference(working.arithmetic, name, left, right))
    working.values = [quotient(working.arithmetic, index.capitalize(), sizes[0], sizes[1])]
    return working


def _rotation(film: Film) -> Working:
    ends = {f"medial_end_{side}_clavicle": f"medial end of the {side} clavicle" for side in SIDES}
    working = Working(film.named(ends | MIDLINE), index="the shorter distance over the longer")
    lines, distances = working.arithmetic, []
    for side, (x, y) in zip(SIDES, film.named(ends).values(), strict=True):
        midline = film.x_on_line("midline_top", "midline_bottom", y)
        lines.append(f"At y = {y:g}, the midline is at x = {midline:g}")
        name = f"Distance on the {side}"
        distances.append(difference(lines, name, max(x, midline), min(x, midline)))
    working.values = [quotient(lines, "Ratio", min(distances), max(distances))]
    return working


def _carina_angle(film: Film) -> Working:
    names = {"point_2": "carina", "point_1": "right main bronchus", "point_3": "left main bronchus"}
    working = Working(film.named(names), decimals=0, index="the angle in degrees")
    (x, y), *ends = working.landmarks.values()
    stretch, angles = round(film.stretch, 4), []
    if stretch != 1:
        working.arithmetic.append(f"In the patient, a pixel is {stretch:g} times as high as wide")
    for side, outward, end in zip(SIDES, (-1, 1), ends, strict=True):
        across, down = round(outward * (end[0] - x), 3), round((end[1] - y) * stretch, 2)
        angles.append(round(math.degrees(math.atan2(across, down)), 1))
        working.arithmetic.append(
            f"The {side} bronchus runs {across:g} out and {down:g} down, which is "
            f"{angles[-1]:g} degrees from the vertical"
        )
    working.values = [rounded(sum(angles), 0)]
    working.arithmetic.append(f"Angle = {angles[0]:g} + {angles[1]:g} = {working.values[0]:g}")
    return working


def _inspiration(film: Film) -> Working:
    dome = film.points["diaphragm"]
    ribs = {int(n.removeprefix("rib_")): p for n, p in film.points.items() if n.startswith("rib_")}
    last = max(number for number, (_, y) in ribs.items() if y < dome[1])
    lines = [f"Rib {number} crosses the line at y = {ribs[number][1]:g}" for number in sorted(ribs)]
    if following := film.points.get("next_rib"):
        lines.append(f"Rib {max(ribs) + 1} crosses the line at y = {following[1]:g}")
    lines.append(f"The diaphragm is at y = {dome[1]:g}, so rib {last} is the last above it")
    landmarks = {"right diaphragm": dome, "lowest rib above the diaphragm": ribs[last]}
    return Working(landmarks, lines, [last], 0, "the number of ribs above the diaphragm")


def margins(film: Film, lines: list[str]) -> dict[str, float]:
    """By region: its distance from the field's edge, as a share of the field."""
    found = {}
    for region, name in REGIONS.items():
        edge = f"edge_{region.removesuffix('_lung')}"
        point, near, far = (film.points[each] for each in (region, edge, f"far_{edge}"))
        axis = int(abs(far[1] - near[1]) > abs(far[0] - near[0]))
        inward = math.copysign(1, far[axis] - near[axis])
        gap, field = (max(0, round(inward * (p[axis] - near[axis]), 3)) for p in (point, far))
        where = f"The {name} is {gap:g} from the field's edge at {'xy'[axis]} = {near[axis]:g}"
        found[region] = quotient(lines, f"{where}, so its margin", gap, field, MARGIN_DECIMALS)
    return found


def _inclusion(film: Film) -> Working:
    index = "the smallest margin between a lung and the field's edge, as a share of the field"
    working = Working(film.named(REGIONS), decimals=MARGIN_DECIMALS, index=index)
    working.values = [min(margins(film, working.arithmetic).values())]
    return working


def _projection(film: Film) -> Working:
    borders = {f"medial_border_{side}": f"medial border of the {side} scapula" for side in SIDES}
    index = "the share of each scapula that lies over the lung, right then left"
    working = Working(film.named(borders), index=index)
    # The stored areas are in chest widths squared.
    unit = film.measurements["thoracic_width"] ** 2 * math.prod(film.scale)
    for side in SIDES:
        whole, shared = (
            round(film.measurements[f"{part}_area_{side}"] * unit)
            for part in ("scapula", "overlap")
        )
        name = f"The {side} scapula covers {whole} pixels, {shared} over the lung, so its share"
        working.values.append(quotient(working.arithmetic, name, shared, whole))
    return working


def _trachea_deviation(film: Film) -> Working:
    ends = {LEVELS[0]: "top", LEVELS[-1]: "bottom"}
    walls = {
        f"{side}_wall_{level}": f"{side} tracheal wall at the {end}"
        for level, end in ends.items()
        for side in SIDES
    }
    index = "the trachea's median offset, in tracheal widths and positive to the patient's left"
    working, offsets = Working(film.named(MIDLINE | walls), index=index), []
    for level in LEVELS:
        (right, y), (left, _) = (film.points[f"{side}_wall_{level}"] for side in SIDES)
        midline, centre = film.x_on_line("midline_top", "midline_bottom", y), (right + left) / 2
        offsets.append(rounded((centre - midline) / (left - right), 2))
        working.arithmetic.append(
            f"At y = {y:g}, the walls are at x = {right:g} and {left:g}, and the midline at "
            f"{midline:g}: ({centre:.7g} - {midline:g}) / {left - right:g} = {offsets[-1]:z.2f}"
        )
    working.values = [statistics.median(offsets)]
    working.arithmetic.append(f"Median offset = {working.values[0]:z.2f}")
    return working


def _ascending_aorta(film: Film) -> Working:
    names = {
        "heart_point": "right heart border",
        "trachea_point": "right edge of the mediastinum",
        "bulge_point": "outer edge of the ascending aorta",
    }
    index = "the bulge beyond the line, as a share of the chest's width"
    working = Working(film.named(names | CHEST_WALLS), decimals=MARGIN_DECIMALS, index=index)
    lines, (x, y) = working.arithmetic, film.points["bulge_point"]
    line = film.x_on_line("heart_point", "trachea_point", y)
    lines.append(f"At y = {y:g}, the line is at x = {line:g}")
    if (bulge := difference(lines, "Bulge", line, x)) < 0:
        lines.append("The edge is inside the line, which counts as a bulge of 0")
    chest = difference(lines, "Chest width", *(film.points[n][0] for n in reversed(CHEST_WALLS)))
    working.values = [quotient(lines, "Share", max(0, bulge), chest, MARGIN_DECIMALS)]
    return working


def _tortuosity(film: Film) -> Working:
    names = {n: f"aortic edge {n[-1]}" for n in sorted(film.points) if n.startswith("point_")}
    working = Working(film.named(names | CHEST_WALLS), index="the mean curvature per chest width")
    lines = working.arithmetic
    chest = difference(lines, "Chest width", *(film.points[n][0] for n in reversed(CHEST_WALLS)))
    x, y = np.array(list(film.named(names).values())).T
    per_pixel = round(mean_curvature(x, y * film.stretch), 7)
    working.values = [rounded(per_pixel * chest, 2)]
    lines.append(f"By finite differences, the edge's mean curvature is {per_pixel:.7f} per pixel")
    lines.append(f"Per chest width = {per_pixel:.7f} x {chest:g} = {working.values[0]:.2f}")
    return working


def _ends(structure: str, right: str, left: str) -> dict[str, str]:
    return {f"{structure}_xmin": right, f"{structure}_xmax": left}


WORKINGS: dict[str, Callable[[Film], Working]] = {
    "cardiomegaly": partial(
        _width_ratio,
        "cardiothoracic ratio",
        {
            "Heart width": _ends("heart", "right heart border", "left heart border"),
            "Chest width": CHEST_WALLS,
        },
    ),
    "mediastinal_widening": partial(
        _width_ratio,
        "mediastinum-to-chest ratio",
        {
            "Mediastinal width": _ends(
                "mediastinum", "right mediastinal edge", "left mediastinal edge"
            ),
            "Chest width at that level": CHEST_WALLS,
        },
    ),
    "aortic_knob_enlargement": partial(
        _width_ratio,
        "knob-to-trachea ratio",
        {
            "Knob width": _ends("aortic_knob", "inner end of the knob", "outer edge of the knob"),
            "Tracheal width": TRACHEA_WALLS,
        },
    ),
    "descending_aorta_enlargement": partial(
        _width_ratio,
        "aorta-to-trachea ratio",
        {
            "Aortic span": _ends("desc_aorta", "inner end of the span", "outer edge of the aorta"),
            "Tracheal width": TRACHEA_WALLS,
        },
    ),
    "ascending_aorta_enlargement": _ascending_aorta,
    "carina_angle": _carina_angle,
    "descending_aorta_tortuous": _tortuosity,
    "inclusion": _inclusion,
    "inspiration": _inspiration,
    "projection": _projection,
    "rotation": _rotation,
    "trachea_deviation": _trachea_deviation,
}
