"""Each of CheXStruct's columns, in its order, and where its value comes from in our tables."""

from collections.abc import Callable
from dataclasses import dataclass

from pipeline.segmentation.marks import SIDES
from pipeline.tables.schema import Row
from pipeline.tasks.criteria import rounded
from pipeline.tasks.inclusion import REGIONS
from pipeline.tasks.trachea_deviation import LEVELS, directions


@dataclass(frozen=True)
class Film:
    image: Row
    finding: Row
    values: dict[str, float]
    points: dict[str, tuple[int, int]]


Cell = Callable[[Film], object]
# The original's thresholds have this offset built in: the midline is outside the trachea.
WALL_OFFSET = 0.5


def _whole(name: str) -> Cell:
    return lambda film: int(rounded(film.values[name], 0))


def _decimal(name: str, decimals: int = 2) -> Cell:
    return lambda film: rounded(film.values[name], decimals)


def _point(name: str) -> Cell:
    return lambda film: film.points[name]


def _points(*names: str) -> dict[str, Cell]:
    return {name: _point(name) for name in names}


def _xs(*names: str) -> dict[str, Cell]:
    return {name: _x(name) for name in names}


def _x(name: str) -> Cell:
    return lambda film: film.points[name][0]


def _sides(prefix: str) -> dict[str, Cell]:
    """In these columns the original's `right` means the image's right, at larger x."""
    return {
        f"{prefix}_point_right": _point(f"{prefix}_xmax"),
        f"{prefix}_point_left": _point(f"{prefix}_xmin"),
    }


def _included(region: str) -> Cell:
    return lambda film: int(REGIONS[region] not in (film.finding["detail"] or "").split(", "))


def _area(name: str) -> Cell:
    return lambda film: round(film.values[name] * film.values["thoracic_width"] ** 2)


def _label(film: Film) -> object:
    return "N/A" if film.finding["label"] is None else film.finding["label"]


_TRACHEA = {"trachea_width": _whole("trachea_width"), **_sides("trachea")}
_INCLUSION_ORDER = [f"{part}_{side}_lung" for part in ("apex", "side", "bottom") for side in SIDES]
COLUMNS: dict[str, dict[str, Cell]] = {
    "cardiomegaly": {
        **_xs("heart_xmin", "heart_xmax"),
        "heart_width": _whole("heart_width"),
        **_xs("lung_xmin", "lung_xmax"),
        "lung_width": _whole("thoracic_width"),
        "ctr": _decimal("ctr"),
        "label": _label,
    },
    "mediastinal_widening": {
        **_xs("mediastinum_xmin", "mediastinum_xmax"),
        "mediastinum_width": _whole("mediastinum_width"),
        **_xs("lung_xmin", "lung_xmax"),
        "lung_width": _whole("lung_width"),
        "mcr": _decimal("mcr"),
        "label": _label,
    },
    "carina_angle": {
        **_points("point_1", "point_2", "point_3"),
        "angle": _whole("angle"),
        "label": _label,
    },
    "trachea_deviation": {
        "direction": lambda film: film.finding["detail"],
        "direction_per_pnt": lambda film: directions(
            [film.values[f"offset_{n}"] for n in LEVELS], WALL_OFFSET
        ),
        **_points(*(f"point_{level}" for level in LEVELS)),
        "label": _label,
    },
    "aortic_knob_enlargement": {
        "aortic_knob_width": _whole("aortic_knob_width"),
        **_xs("aortic_knob_xmin", "aortic_knob_xmax"),
        **_TRACHEA,
        "ratio": _decimal("ratio"),
        "label": _label,
    },
    "ascending_aorta_enlargement": {
        **_points("heart_point", "trachea_point"),
        "ratio": _decimal("ratio", 4),
        "label": _label,
    },
    "descending_aorta_enlargement": {
        **_TRACHEA,
        "desc_aorta_width": _whole("desc_aorta_width"),
        **_sides("desc_aorta"),
        "ratio": _decimal("ratio"),
        "label": _label,
    },
    "descending_aorta_tortuous": {
        **_points(*(f"point_{level}" for level in range(1, 7))),
        # Per pixel, as in the original.
        "curvature": lambda film: f"{film.values['curvature'] / film.values['thoracic_width']:.6f}",
        "label": _label,
    },
    "inclusion": {
        **{
            f"label_{part}_{side}_lung": _included(f"{part}_{side}_lung")
            for part in ("side", "apex", "bottom")
            for side in SIDES
        },
        **{f"point_{region}": _point(region) for region in _INCLUSION_ORDER},
        **{f"ratio_{region}": _decimal(f"ratio_{region}", 4) for region in _INCLUSION_ORDER},
        "label": _label,
        **{f"point_cpa_{side}_lung": _point(f"bottom_{side}_lung") for side in SIDES},
    },
    "inspiration": {
        "mid-clavicular_line(x)": _x("diaphragm"),
        "rib_position": _whole("rib_position"),
        "label": _label,
    },
    "rotation": {
        **{f"distance_{side}": _whole(f"distance_{side}") for side in SIDES},
        **_points("medial_end_right_clavicle", "medial_end_left_clavicle"),
        "midline_points": lambda film: [film.points["midline_top"], film.points["midline_bottom"]],
        **_points("midline_point_right_clavicle", "midline_point_left_clavicle"),
        "ratio": _decimal("ratio"),
        "label": _label,
    },
    "projection": {
        **{
            column: cell
            for side in SIDES
            for column, cell in (
                (f"scapular_region_{side}", _area(f"scapula_area_{side}")),
                (f"overlap_region_{side}", _area(f"overlap_area_{side}")),
                (f"ratio_{side}", _decimal(f"ratio_{side}")),
            )
        },
        "label": _label,
    },
}
