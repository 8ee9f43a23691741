"""Who is in the demo cohort: enough of each kind for every suite to have something to ask."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Visit:
    ctr: float = 0.41
    view: str = "PA"
    # A nodule's diameter in the right lung, and an effusion's depth on the left.
    nodule_mm: float = 0
    effusion_mm: float = 0
    # The edge that the collimator cuts into.
    crop: str | None = None
    lateral: bool = False
    anatomy: dict[str, Any] = field(default_factory=dict)


UNFOLDED = {
    "knob_reach": 54,
    "descending_width": 44,
    "descending_bow": 26,
    "ascending_right_of_midline": 50,
    "pedicle_right_of_midline": 40,
    "trachea_width": 15,
}
PATIENTS: tuple[tuple[Visit, ...], ...] = (
    (Visit(0.41, lateral=True), Visit(0.61)),
    (Visit(0.62), Visit(0.44)),
    (Visit(0.38), Visit(0.38)),
    (Visit(0.45), Visit(0.68, lateral=True)),
    (Visit(0.56), Visit(0.38)),
    (Visit(0.61), Visit(0.61)),
    (Visit(nodule_mm=16), Visit(nodule_mm=32)),
    (Visit(0.6, nodule_mm=32), Visit(0.6, nodule_mm=16)),
    (Visit(nodule_mm=24), Visit(nodule_mm=24, lateral=True)),
    (Visit(effusion_mm=22), Visit(effusion_mm=60)),
    (Visit(0.6, effusion_mm=60), Visit(0.6, effusion_mm=22)),
    (Visit(effusion_mm=40), Visit(effusion_mm=40, nodule_mm=20)),
    (Visit(anatomy=UNFOLDED, lateral=True),),
    (Visit(0.44, anatomy=UNFOLDED | {"descending_bow": 16}),),
    (Visit(anatomy={"trachea_shift": -17}),),
    (Visit(anatomy={"trachea_shift": 19}),),
    (Visit(anatomy={"clavicle_gaps": (5, 38)}),),
    (Visit(0.62, anatomy={"clavicle_gaps": (40, 5)}),),
    (Visit(0.56, anatomy={"carina_degrees": 128}),),
    (Visit(anatomy={"carina_degrees": 38}),),
    (Visit(0.44, "AP", anatomy={"breath": -30}), Visit(0.66, "AP", anatomy={"breath": -30})),
    (Visit(0.42, "AP"),),
    (Visit(0.66, "AP"),),
    (Visit(0.62, crop="top"),),
    (Visit(crop="top"),),
    (Visit(crop="bottom"),),
    (Visit(crop="right"),),
    (Visit(crop="left"),),
)
