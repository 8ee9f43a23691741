"""How many right posterior ribs lie above the diaphragm, on the mid-clavicular line."""

import math

import numpy as np

from pipeline.imaging.arrays import large_components
from pipeline.segmentation.marks import RIB_NUMBERS
from pipeline.segmentation.structures import RIBS
from pipeline.tasks.anatomy import Anatomy, Point, Unmeasurable, found
from pipeline.tasks.criteria import Observation, Thresholds, Verdict, spans
from pipeline.tasks.lungs import LUNGS, chest_width, margin, place_chest_walls
from pipeline.tasks.task import Landmark, Reading, Task

LINE_ROW = 4 / 9
LINE_FROM_WALL = 0.4
# The upper ribs curve away before they reach the line, and overlap each other there.
FIRST_RIB = RIB_NUMBERS[0]


def place_on_masks(anatomy: Anatomy, reading: Reading) -> None:
    lung, box = anatomy.mask("right_lung"), anatomy.box("right_lung")
    across = np.flatnonzero(lung[box.y_min + int(LINE_ROW * box.height)])
    x = round(across[0] + LINE_FROM_WALL * (across[-1] - across[0]))
    dome_rows = found(anatomy.mask("right_hemidiaphragm")[:, x], "the diaphragm is not on the line")
    reading.mark("diaphragm", x, np.flatnonzero(dome_rows)[0], anatomy.blur("right_lung"))
    tops = []
    for rib in RIBS[FIRST_RIB - 1 :]:
        rows = np.flatnonzero(large_components(anatomy.whole(rib), 0.3)[:, x])
        if not rows.size:
            break
        tops.append(Landmark(x, rows[0], anatomy.blur(rib)))
    count = _place_the_ribs(anatomy, reading, tops)
    if (confidence := anatomy.confidence(*RIBS[FIRST_RIB - 1 : count])) is not None:
        reading.record("rib_confidence", confidence)


def place_on_marks(anatomy: Anatomy, reading: Reading) -> None:
    dome = reading.mark("diaphragm", *anatomy.point("right_dome"))
    tops: list[Landmark] = []
    for name in (f"right_rib_{number}" for number in RIB_NUMBERS):
        if name not in anatomy.marks or not anatomy.marks[name].is_seen:
            break
        tops.append(Landmark(dome.x, *anatomy.point(name)[1:]))
    _place_the_ribs(anatomy, reading, tops)
    column = anatomy.mask("right_lung")[:, min(max(round(dome.x), 0), anatomy.width - 1)]
    base = np.flatnonzero(found(column, "no lung lies above the diaphragm"))[-1]
    reading.record("gap_to_lung", abs(dome.y - base) / anatomy.thorax.width)


def _place_the_ribs(anatomy: Anatomy, reading: Reading, tops: list[Landmark]) -> int:
    """Each upper edge above the dome, and the next one for its spacing. Returns the count."""
    dome, box, count = reading["diaphragm"], anatomy.box("right_lung"), FIRST_RIB - 1
    reading.mark("midclavicular_top", dome.x, box.y_min)
    reading.mark("midclavicular_bottom", dome.x, box.y_max - 1)
    for top in tops:
        if top.y >= dome.y:
            reading.mark("next_rib", *top[:3])
            break
        count += 1
        reading.mark(f"rib_{count}", *top)
    reading.share(anatomy, place_chest_walls)
    inside = Point(min(max(dome.x, 0), anatomy.width - 1), dome.y)
    reading.record("diaphragm_margin", margin(anatomy, inside, "bottom"))
    return count


def compute(reading: Reading) -> None:
    names = (*(f"rib_{number}" for number in RIB_NUMBERS), "next_rib")
    dome, ribs = reading["diaphragm"], [reading[n] for n in names if n in reading.landmarks]
    above = sum(rib.y < dome.y for rib in ribs)
    if above < 2:
        raise Unmeasurable("too few ribs were found above the diaphragm")
    spacings = np.diff([rib.y for rib in ribs])
    if spacings.min() <= 0:
        raise Unmeasurable("the ribs are out of order")
    last, pitch = ribs[above - 1], spacings[min(above, len(spacings)) - 1]
    count = reading.record("rib_position", FIRST_RIB - 1 + above, "count")
    beyond = reading.record("gap_to_diaphragm", (dome.y - last.y) / pitch)
    reading.record("rib_level", count + min(beyond, 0.999))
    reading.spread(math.hypot(last.uncertainty, dome.uncertainty) / pitch)
    reading.record("rib_spacing", np.median(spacings) * reading.stretch / chest_width(reading))
    reading.record("spacing_jump", np.max(np.abs(np.log(spacings[1:] / spacings[:-1])), initial=0))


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
    structures=("right_hemidiaphragm", *RIBS[FIRST_RIB - 1 :], *LUNGS),
    marked=("right_hemidiaphragm", *RIBS),
    marked_line=("midclavicular_top", "midclavicular_bottom"),
    checks=(
        "gap_to_diaphragm",
        "rib_spacing",
        "spacing_jump",
        "diaphragm_margin",
        "rib_confidence",
        "gap_to_lung",
    ),
    place_on_masks=place_on_masks,
    place_on_marks=place_on_marks,
    compute=compute,
    highest_threshold=11,
    criterion=EnoughRibs(),
    # The lowest ribs are often hidden, so `rib_confidence` covers only those that are counted.
    judged_on=("right_hemidiaphragm", "right_lung"),
)
