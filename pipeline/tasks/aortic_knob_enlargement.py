"""How far the aortic knob reaches beyond the trachea, in tracheal widths."""

import numpy as np

from pipeline.imaging.arrays import bounding_box, large_components
from pipeline.imaging.runs import between_rows
from pipeline.tasks.anatomy import Anatomy, extreme, found
from pipeline.tasks.criteria import Cutoff
from pipeline.tasks.lungs import LUNGS
from pipeline.tasks.task import Reading, Task
from pipeline.tasks.trachea import AIRWAY, TRACHEA_CHECKS, measure_trachea

PROXIMAL_SHARE = 0.3


def measure(anatomy: Anatomy, reading: Reading) -> None:
    trachea = reading.share(anatomy, measure_trachea)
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
    inner = reading.mark("aortic_knob_xmin", wall, knob.y)
    outer = reading.mark("aortic_knob_xmax", max(knob.x, proximal_edge), knob.y)
    ratio = reading.record(
        "ratio", reading.width("aortic_knob_width", outer.x - inner.x) / trachea.width
    )
    reading.spread(
        np.hypot(anatomy.blur("aortic_arch", "left"), ratio * anatomy.blur("trachea"))
        / trachea.width
    )

    thorax = anatomy.thorax.width
    reading.record("arch_inside_descending", (proximal_edge - knob.x) / thorax)
    reading.record("descending_gap", (whole.y_min - trachea.rows[-1]) / thorax)
    # The knob is seen because lung lies against it.
    lung = np.flatnonzero(
        found(anatomy.mask("left_lung")[int(knob.y)], "no lung lies beside the knob")
    )
    reading.record("gap_to_lung", abs(lung[0] - outer.x) / thorax)


AORTIC_KNOB_ENLARGEMENT = Task(
    name="aortic_knob_enlargement",
    index="ratio",
    structures=("aortic_arch", "descending_aorta", *AIRWAY, *LUNGS),
    marked=("aortic_arch", "trachea"),
    checks=(*TRACHEA_CHECKS, "arch_inside_descending", "descending_gap", "gap_to_lung"),
    measure=measure,
    highest_threshold=10,
    criterion=Cutoff(decimals=2),
)
