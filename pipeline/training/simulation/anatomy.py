"""What differs from one simulated patient to the next. Lengths are millimetres."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Anatomy:
    """Pairs are (right, left). Shifts are positive towards the patient's left, or the feet."""

    cardiothoracic_ratio: float = 0.46
    heart_share_on_right: float = 0.32
    breath: float = 20
    carina_below_apex: float = 88
    carina_degrees: float = 65
    trachea_width: float = 17
    trachea_shift: float = 0
    pedicle_right_of_midline: float = 24
    knob_reach: float = 32
    knob_above_carina: float = 22
    ascending_right_of_midline: float = 20
    descending_width: float = 26
    descending_bow: float = 2
    clavicle_gaps: tuple[float, float] = (20, 20)
    clavicle_below_apex: float = 42
    clavicle_degrees: float = 14
    scapula_inside_wall: tuple[float, float] = (8, 8)
    scapula_degrees: tuple[float, float] = (8, 8)
    scapula_below_apex: float = 22
    # Across and down. A scapula rolled forward looks narrow.
    scapula_scale: tuple[float, float] = (0.85, 0.95)
    rib_girth: float = 0
    anterior_rib_descent: float = 6
    arm_spread: float = 45
