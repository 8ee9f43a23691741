"""How far the aortic knob reaches beyond the trachea, in tracheal widths."""

import numpy as np

from pipeline.imaging.arrays import bounding_box, large_components
from pipeline.imaging.runs import between_rows
from pipeline.tasks.anatomy import Anatomy, extreme, found
from pipeline.tasks.criteria import Cutoff
from pipeline.tasks.lungs import LUNGS
from pipeline.tasks.task import Landmark, Reading, Task
from pipeline.tasks.trachea import AIRWAY, TRACHEA_CHECKS, compute_in_tracheal_widths, place_trachea

PROXIMAL_SHARE = 0.3


def place_on_masks(anatomy: Anatomy, reading: Reading) -> None:
    trachea = reading.share(anatomy, place_trachea)
    arch, arch_box = anatomy.mask("aortic_arch"), anatomy.box("aortic_arch")
    below = found(
        between_rows(anatomy.mask("descending_aorta"), trachea.rows[-1]),
        "no descending aorta was found below the trachea",
    )
    whole = bounding_box(below)
    proximal = large_components(
        between_rows(below, stop=whole.y_min + max(1, PROXIMAL_SHARE * whole.height))
    )
    medial_row = int(extreme(proximal, "right").y)
    proximal_edge = np.flatnonzero(proximal[medial_row])[-1]

    knob = extreme(arch, "left")
    beside_arch = (trachea.rows >= arch_box.y_min) & (trachea.rows < arch_box.y_max)
    wall = trachea.left_wall[beside_arch].mean() if beside_arch.any() else trachea.left_wall[-1]
    reading.mark("aortic_knob_xmin", wall, knob.y)
    edge = max(knob.x, proximal_edge) + 0.5
    outer = reading.mark("aortic_knob_xmax", edge, knob.y, anatomy.blur("aortic_arch", "left"))

    thorax = anatomy.thorax.width
    reading.record("arch_inside_descending", (proximal_edge - knob.x) / thorax)
    reading.record("descending_gap", (whole.y_min - trachea.rows[-1]) / thorax)
    _check_the_lung(anatomy, reading, outer)


def place_on_marks(anatomy: Anatomy, reading: Reading) -> None:
    trachea = reading.share(anatomy, place_trachea)
    knob = reading.mark("aortic_knob_xmax", *anatomy.point("aortic_knob"))
    wall = anatomy.mark("trachea_left_wall")
    reading.mark("aortic_knob_xmin", float(wall.x_at(knob.y)), knob.y, wall.uncertainty[-1])
    reading.record("wall_shortfall", (knob.y - trachea.rows[-1]) / anatomy.thorax.width)
    _check_the_lung(anatomy, reading, knob)


def _check_the_lung(anatomy: Anatomy, reading: Reading, knob: Landmark) -> None:
    """The knob is seen because lung lies against it."""
    beside = found(anatomy.row("left_lung", knob.y), "no lung lies beside the knob")
    reading.record("gap_to_lung", abs(beside.argmax() - knob.x) / anatomy.thorax.width)


def compute(reading: Reading) -> None:
    compute_in_tracheal_widths(reading, "aortic_knob")


AORTIC_KNOB_ENLARGEMENT = Task(
    name="aortic_knob_enlargement",
    index="ratio",
    structures=("aortic_arch", "descending_aorta", *AIRWAY, *LUNGS),
    marked=("aortic_arch", "trachea"),
    checks=(
        *TRACHEA_CHECKS,
        "arch_inside_descending",
        "descending_gap",
        "gap_to_lung",
        "wall_shortfall",
    ),
    place_on_masks=place_on_masks,
    place_on_marks=place_on_marks,
    compute=compute,
    highest_threshold=10,
    criterion=Cutoff(decimals=2),
)
