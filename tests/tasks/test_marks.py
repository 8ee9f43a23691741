"""Each task on a reader's marks, with answers worked out by hand."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.segmentation.marks import Mark, mark_rows
from pipeline.tasks import all_tasks
from pipeline.tasks.criteria import Observation
from pipeline.tasks.stage import compute_task, measure_image, pixel_stretch
from pipeline.tasks.task import Landmark, Reading
from pipeline.validation.results import anatomy_of
from tests.tasks.test_measurements import CHEST, block

# The file has two pixels to a cell, so the lungs span x = 100 to 402 and 600 to 902.
FILE = {"image_id": "a", "width": 1000, "height": 1000}
MARKS = {
    "right_heart_border": [[380, 700]],
    "left_heart_border": [[780, 760]],
    "right_chest_wall": [[100, 780]],
    "left_chest_wall": [[900, 780]],
    "right_costophrenic_angle": [[104, 800]],
    "left_costophrenic_angle": [[898, 800]],
    "spinous_processes": [[480, 40], [480, 300]],
    "right_clavicle_end": [[460, 200]],
    "left_clavicle_end": [[560, 200]],
    "trachea_right_wall": [[490, 100], [490, 320]],
    "trachea_left_wall": [[530, 100], [530, 320]],
    "carina": [[510, 380]],
    "right_bronchus": [[470, 420]],
    "left_bronchus": [[550, 420]],
    "aortic_knob": [[610, 300]],
    "mediastinum_right_edge": [[410, 300]],
    "mediastinum_left_edge": [[610, 300]],
    "descending_aorta_edge": [[600, 360], [600, 760]],
    "vertebral_bodies": [[480, 380], [480, 800]],
    "ascending_aorta_edge": [[420, 300], [368, 500], [400, 600]],
    "right_dome": [[220, 790]],
    **{f"right_rib_{n}": [[220, 80 * n + 30]] for n in range(4, 11)},
    # A rectangle of which half lies over the right lung, and one that is clear of the left.
    **{
        f"{side}_scapula_{corner}": [point]
        for side, border, glenoid in (("right", 160, 40), ("left", 920, 990))
        for corner, point in (
            ("superior_angle", [border, 200]),
            ("medial_border", [border, 240]),
            ("inferior_angle", [border, 280.2]),
            ("glenoid", [glenoid, 240.1]),
        )
    },
}
MASKS = list(anatomy_of(CHEST)._rows.values())


def measure(file=FILE, masks=MASKS, **changes):
    marks = {
        name: at if isinstance(at, Mark) else Mark.exact(np.array(at, float))
        for name, at in (MARKS | changes).items()
        if at is not None
    }
    return measure_image(file, masks, all_tasks().values(), marks=mark_rows("a", marks))


def values(found, task):
    return {row["name"]: row["value"] for row in found["measurements"] if row["task"] == task}


@pytest.mark.parametrize(
    ("task", "name", "expected"),
    [
        ("cardiomegaly", "ctr", 400 / 800),
        ("mediastinal_widening", "mcr", 200 / 800),
        ("rotation", "ratio", 20 / 80),
        ("rotation", "signed_rotation", 60 / 100),
        ("trachea_deviation", "offset", 30 / 40),
        ("trachea_deviation", "trachea_width", 40),
        ("carina_angle", "angle", 90),
        ("aortic_knob_enlargement", "ratio", 80 / 40),
        ("descending_aorta_enlargement", "ratio", 120 / 40),
        ("descending_aorta_tortuous", "curvature", 0),
        # The line from (420, 300) to (380, 700) passes x = 400 on the bulge's row.
        ("ascending_aorta_enlargement", "ratio", 32 / 802),
        # Rib 9 is at y = 750 and rib 10 at 830.
        ("inspiration", "rib_position", 9),
        ("inspiration", "rib_level", 9.5),
        ("projection", "ratio_right", 0.5),
        ("projection", "ratio_left", 0),
    ],
)
def test_index(task, name, expected):
    assert values(measure(), task)[name] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("with_marks", [True, False], ids=["marks", "masks"])
@pytest.mark.parametrize("task", all_tasks().values(), ids=all_tasks())
def test_the_stored_landmarks_alone_give_the_stored_index(task, with_marks):
    found = measure() if with_marks else measure_image(FILE, MASKS, [task])
    own = [row for row in found["landmarks"] if row["task"] == task.name]
    reading = Reading({row["name"]: Landmark(row["x"], row["y"]) for row in own})
    assert compute_task(task, reading) is None
    stored = values(found, task.name)[task.index]
    assert reading.measurements[task.index].value == pytest.approx(stored, abs=1e-5)


@given(st.floats(0.5, 2))
def test_angles_are_those_of_the_patient(stretch):
    squashed = FILE | {"original_width": 2000, "original_height": 2000 * stretch}
    oblong = FILE | {"pixel_aspect": stretch}
    assert (pixel_stretch(squashed), pixel_stretch(oblong)) == pytest.approx((stretch, stretch))
    task = all_tasks()["carina_angle"]
    points = {"point_1": (470, 420), "point_2": (510, 380), "point_3": (550, 420)}
    reading = Reading({name: Landmark(*at) for name, at in points.items()}, stretch=stretch)
    compute_task(task, reading)
    expected = 2 * math.degrees(math.atan(1 / stretch))
    assert reading.measurements["angle"].value == pytest.approx(expected)


def test_a_squashed_file_changes_angles_and_no_ratio_of_widths():
    squashed = measure(FILE | {"original_width": 1000, "original_height": 1732})
    assert values(squashed, "carina_angle")["angle"] == pytest.approx(60, abs=0.01)
    assert values(squashed, "cardiomegaly")["ctr"] == 0.5


def test_what_a_reader_cannot_see_gives_a_reason_and_no_index():
    found = measure(left_heart_border=None)
    assert found["obstacles"] == [
        {"image_id": "a", "task": "cardiomegaly", "reason": "the left heart border cannot be seen"}
    ]
    assert "ctr" not in values(found, "cardiomegaly")


def test_a_networks_doubts_reach_the_measurements():
    faint = Mark(np.array([[780.0, 760]]), np.array([16.0]), 0.2)
    found = values(measure(left_heart_border=faint), "cardiomegaly")
    assert (found["visibility"], found["spread"]) == (0.2, 16 / 800)


def test_a_hidden_angle_is_not_called_included():
    assert values(measure(), "inclusion")["angle_visibility"] == 1
    assert values(measure(left_costophrenic_angle=None), "inclusion")["angle_visibility"] == 0


@pytest.mark.parametrize(
    ("lung", "detail"),
    [
        (block(0, 50, 60, 400), "right side, right costophrenic angle"),
        (block(50, 50, 200, 400) | block(0, 370, 50, 400), "right costophrenic angle"),
    ],
)
def test_inclusion_names_each_region_that_a_side_edge_cuts(lung, detail):
    masks = list(anatomy_of(CHEST | {"right_lung": lung})._rows.values())
    found = values(measure(masks=masks), "inclusion")
    limits = {"apex": 0.01, "side": 0.005, "bottom": 0.01, "clear_cut": 0.035}
    verdict = all_tasks()["inclusion"].criterion.decide(Observation(0, 0, "PA", found), limits)
    assert (verdict.label, verdict.borderline, verdict.detail) == (0, False, detail)
    # A lung that is narrow because it is cut must not be rejected for its shape.
    assert ("lung_symmetry" in found) == ("side" not in detail)


@given(st.integers(0, 10**6))
def test_wild_marks_give_a_reason_or_finite_numbers(seed):
    random, wild = np.random.default_rng(seed), {}
    for name in random.choice(list(MARKS), 8):
        points = random.choice([-20, 0, 300, 500, 1000, 1020], (len(MARKS[name]), 2)).astype(float)
        points[:, 1] = np.sort(points[:, 1]) + np.arange(len(points))
        wild[name] = points
    found = measure(**wild)
    assert all(math.isfinite(row["value"]) for row in found["measurements"])
    explained = {row["task"] for row in found["obstacles"]}
    assert all(t.index in values(found, n) or n in explained for n, t in all_tasks().items())
