"""Each task on the simulator's own masks, swept across its range. No network is involved."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np

from pipeline.common.resources import PROJECTION
from pipeline.imaging.arrays import Mask, bounding_box
from pipeline.tasks import all_tasks
from pipeline.tasks.stage import read_task
from pipeline.training.simulation.anatomy import Anatomy
from pipeline.training.simulation.phantom import frontal_phantom
from pipeline.training.simulation.projector import load_projection
from pipeline.validation.check import Check, spearman
from pipeline.validation.results import anatomy_of

USUAL = Anatomy()
STEPS = 7
_projection = cache(lambda: load_projection(PROJECTION))


@dataclass(frozen=True)
class Sweep:
    """`known` is the value that a setting draws. Without one, only the order can be checked."""

    measurement: str
    first: float
    last: float
    masks: Callable[[float], dict[str, Mask]]
    known: Callable[[float], float] | None = None
    tolerance: float = 0


def _masks(anatomy: Anatomy) -> dict[str, Mask]:
    return frontal_phantom(_projection(), anatomy).masks


def _with_headroom(share: float) -> dict[str, Mask]:
    """Cut so that this share of the film lies above the higher apex."""
    masks = _masks(USUAL)
    lungs = masks["right_lung"] | masks["left_lung"]
    apex = bounding_box(lungs).y_min
    headroom = round(share * (len(lungs) - apex) / (1 - share))
    return {name: mask[apex - headroom :] for name, mask in masks.items()}


# The simulated trachea ends this many millimetres to the right of the vertebral bodies' centre.
TRACHEA_X = -2
SWEEPS = {
    "cardiomegaly": Sweep(
        "ctr",
        0.36,
        0.68,
        lambda ctr: _masks(Anatomy(cardiothoracic_ratio=ctr)),
        lambda ctr: ctr,
        0.01,
    ),
    "inclusion": Sweep("smallest_margin", 0, 0.04, _with_headroom, lambda share: share, 0.003),
    "mediastinal_widening": Sweep(
        "mediastinum_width",
        20,
        50,
        lambda reach: _masks(Anatomy(pedicle_right_of_midline=reach)),
        lambda reach: reach - 2 + TRACHEA_X + USUAL.trachea_width / 2 + USUAL.knob_reach,
        2.5,
    ),
    "carina_angle": Sweep(
        "angle",
        35,
        105,
        lambda angle: _masks(Anatomy(carina_degrees=angle)),
        lambda angle: angle,
        5,
    ),
    "trachea_deviation": Sweep(
        "offset", -18, 18, lambda shift: _masks(Anatomy(trachea_shift=shift))
    ),
    "aortic_knob_enlargement": Sweep(
        "ratio",
        22,
        52,
        lambda reach: _masks(Anatomy(knob_reach=reach)),
        lambda reach: reach / USUAL.trachea_width,
        0.12,
    ),
    "ascending_aorta_enlargement": Sweep(
        "ratio", 26, 44, lambda reach: _masks(Anatomy(ascending_right_of_midline=reach))
    ),
    "descending_aorta_enlargement": Sweep(
        "ratio",
        20,
        50,
        lambda width: _masks(Anatomy(descending_width=width)),
        lambda width: width / USUAL.trachea_width,
        0.12,
    ),
    "descending_aorta_tortuous": Sweep(
        "curvature", 0, 30, lambda bow: _masks(Anatomy(descending_bow=bow))
    ),
    "inspiration": Sweep("rib_level", -25, 50, lambda breath: _masks(Anatomy(breath=breath))),
    "rotation": Sweep(
        "ratio",
        0,
        16,
        lambda turn: _masks(Anatomy(clavicle_gaps=(20 + turn, 20 - turn))),
        lambda turn: (20 - turn) / (20 + turn),
        0.06,
    ),
    "projection": Sweep(
        "mean_overlap", 5, 60, lambda reach: _masks(Anatomy(scapula_inside_wall=(reach, reach)))
    ),
}


def geometry_checks(task: str) -> Iterator[Check]:
    if (sweep := SWEEPS.get(task)) is None:
        return
    settings = np.linspace(sweep.first, sweep.last, STEPS).tolist()
    readings = [read_task(all_tasks()[task], anatomy_of(sweep.masks(at)))[0] for at in settings]
    values = [each.measurements.get(sweep.measurement, [np.nan])[0] for each in readings]
    if sweep.known is None:
        name = f"Simulated masks: Spearman of {sweep.measurement} with the drawn value"
        yield Check(task, name, *spearman(values, settings), at_least=0.99)
    else:
        error = float(np.abs(np.subtract(values, [sweep.known(at) for at in settings])).max())
        name = f"Simulated masks: largest error in {sweep.measurement}"
        yield Check(task, name, error, STEPS, at_most=sweep.tolerance)
