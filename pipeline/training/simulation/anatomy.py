"""What differs from one simulated patient to the next. Lengths are millimetres."""

from dataclasses import dataclass

from numpy.random import Generator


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
    breast_below_dome: float = 10


def random_anatomy(random: Generator) -> Anatomy:
    def pair(centre: float, spread: float) -> tuple[float, float]:
        return centre + random.normal(0, spread), centre + random.normal(0, spread)

    unfolding = random.beta(1.3, 2.2)
    gap, turn = random.uniform(13, 26), random.normal(0, 6)
    breath, reach = random.uniform(-25, 60), random.uniform(-12, 56)
    return Anatomy(
        cardiothoracic_ratio=random.uniform(0.37, 0.66),
        heart_share_on_right=random.uniform(0.25, 0.38),
        breath=breath,
        carina_below_apex=random.uniform(74, 98) + 0.3 * breath,
        carina_degrees=random.uniform(35, 105),
        trachea_width=random.uniform(13, 22),
        trachea_shift=random.normal(-1, 5),
        pedicle_right_of_midline=random.uniform(16, 36),
        knob_reach=22 + 24 * unfolding + random.normal(0, 3),
        knob_above_carina=random.uniform(12, 28),
        ascending_right_of_midline=10 + 30 * unfolding + random.normal(0, 5),
        descending_width=21 + 16 * unfolding + random.normal(0, 2),
        descending_bow=28 * unfolding * random.random() - 2,
        clavicle_gaps=(gap + turn, gap - turn),
        clavicle_below_apex=random.uniform(18, 62),
        clavicle_degrees=random.uniform(0, 30),
        scapula_inside_wall=pair(reach, 7),
        scapula_degrees=pair(random.uniform(-10, 26), 4),
        scapula_below_apex=random.uniform(-15, 40),
        scapula_scale=(0.66 + 0.004 * reach + random.normal(0, 0.08), random.uniform(0.8, 1)),
        rib_girth=random.uniform(-0.25, 0.15),
        anterior_rib_descent=random.uniform(3.5, 9),
        arm_spread=random.uniform(-5, 110),
        breast_below_dome=random.uniform(-30, 60),
    )
