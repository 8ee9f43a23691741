"""How many right posterior ribs lie above the diaphragm, on the mid-clavicular line."""

import numpy as np

from pipeline.imaging.arrays import large_components
from pipeline.segmentation.structures import RIBS
from pipeline.tasks.anatomy import Anatomy, Unmeasurable, found
from pipeline.tasks.criteria import Observation, Thresholds, Verdict, spans
from pipeline.tasks.lungs import LUNGS, margin
from pipeline.tasks.task import Reading, Task

LINE_ROW = 4 / 9
LINE_FROM_WALL = 0.4
# The upper ribs curve away before they reach the line, and overlap each other there.
FIRST_RIB_ON_LINE = 4


def measure(anatomy: Anatomy, reading: Reading) -> None:
    lung, box = anatomy.mask("right_lung"), anatomy.box("right_lung")
    across = np.flatnonzero(lung[box.y_min + int(LINE_ROW * box.height)])
    x = round(across[0] + LINE_FROM_WALL * (across[-1] - across[0]))
    reading.mark("midclavicular_top", x, box.y_min)
    dome_rows = found(anatomy.mask("right_hemidiaphragm")[:, x], "the diaphragm is not on the line")
    dome = reading.mark("diaphragm", x, np.flatnonzero(dome_rows)[0])
    reading.mark("midclavicular_bottom", x, box.y_max - 1)

    tops = _rib_tops(anatomy, x, dome.y)
    above = {number: y for number, y in tops.items() if y < dome.y}
    if len(above) < 2:
        raise Unmeasurable("too few ribs were found above the diaphragm")
    for number, y in above.items():
        reading.mark(f"rib_{number}", x, y)
    count = max(above)
    spacings = np.diff(list(tops.values()))
    if spacings.min() <= 0:
        raise Unmeasurable("the ribs are out of order")
    pitch = tops[count + 1] - tops[count] if count + 1 in tops else spacings[-1]
    reading.record("rib_position", count, "count")
    beyond = reading.record("gap_to_diaphragm", (dome.y - tops[count]) / pitch)
    reading.record("rib_level", count + min(beyond, 0.999))
    reading.spread(np.hypot(anatomy.blur(RIBS[count - 1]), anatomy.blur("right_lung")) / pitch)

    reading.record("rib_spacing", np.median(spacings) / anatomy.thorax.width)
    reading.record("spacing_jump", np.max(np.abs(np.log(spacings[1:] / spacings[:-1])), initial=0))
    reading.record("diaphragm_margin", margin(anatomy, dome, "bottom"))
    if (confidence := anatomy.confidence(*RIBS[FIRST_RIB_ON_LINE - 1 : count])) is not None:
        reading.record("rib_confidence", confidence)


def _rib_tops(anatomy: Anatomy, x: int, dome_y: float) -> dict[int, float]:
    """Each rib's upper edge on the line, down to the first that is missing or below the dome."""
    tops = {}
    for number in range(FIRST_RIB_ON_LINE, len(RIBS) + 1):
        rows = np.flatnonzero(large_components(anatomy.whole(RIBS[number - 1]), 0.3)[:, x])
        if not rows.size:
            break
        tops[number] = float(rows[0])
        if rows[0] >= dome_y:
            break
    return tops


class EnoughRibs:
    keys = ("good_from",)
    abnormal_label = 1
    decimals = 0

    def cuts(self, thresholds: Thresholds, view: str | None) -> list[float]:
        return [thresholds["good_from"]]

    def decide(self, seen: Observation, thresholds: Thresholds) -> Verdict:
        """A count cannot be nearly right, so borderline rests on the dome's place between ribs."""
        needed = thresholds["good_from"]
        borderline = spans(seen.measurements["rib_level"], seen.uncertainty, needed)
        return Verdict(int(seen.value < needed), borderline)


INSPIRATION = Task(
    name="inspiration",
    index="rib_position",
    structures=("right_hemidiaphragm", *RIBS, *LUNGS),
    marked=("right_hemidiaphragm", *RIBS),
    marked_line=("midclavicular_top", "midclavicular_bottom"),
    checks=(
        "gap_to_diaphragm",
        "rib_spacing",
        "spacing_jump",
        "diaphragm_margin",
        "rib_confidence",
    ),
    measure=measure,
    highest_threshold=11,
    criterion=EnoughRibs(),
    # The lowest ribs are often hidden, so `rib_confidence` covers only those that are counted.
    judged_on=("right_hemidiaphragm", "right_lung"),
)
