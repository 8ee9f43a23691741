"""Each task on plain shapes, whose answers are worked out by hand."""

import math

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline.tasks import all_tasks
from pipeline.tasks.descending_aorta_tortuous import mean_curvature
from pipeline.tasks.stage import measure_image, read_task
from pipeline.validation.known_geometry import SWEEPS, geometry_checks
from pipeline.validation.results import anatomy_of


def block(x_min, y_min, x_max, y_max):
    """Both ends included."""
    mask = np.zeros((500, 500), bool)
    mask[y_min : y_max + 1, x_min : x_max + 1] = True
    return mask


def notched(half_angle):
    mask = block(170, 160, 330, 230).view(np.uint8)
    reach = round(100 * math.tan(math.radians(half_angle)))
    cv2.fillPoly(mask, [np.array([(250, 180), (250 - reach, 280), (250 + reach, 280)])], (0,))
    return mask > 0


CHEST = {
    "right_lung": block(50, 50, 200, 400),
    "left_lung": block(300, 50, 450, 400),
    "heart": block(180, 260, 380, 420),
    "upper_mediastinum": block(210, 120, 290, 170) | block(200, 150, 300, 150),
    "trachea": block(240, 20, 259, 170),
    "tracheal_bifurcation": notched(30),
    "spinal_midline": block(228, 10, 232, 300),
    "aortic_arch": block(255, 120, 299, 160),
    "descending_aorta": block(265, 150, 294, 400),
    "ascending_aorta": block(200, 160, 259, 239),
    "right_clavicle": block(60, 80, 220, 100),
    "left_clavicle": block(270, 80, 440, 100),
    "right_scapula": block(10, 100, 89, 299),
    "left_scapula": block(431, 100, 480, 299),
    **{f"right_posterior_rib_{n}": block(50, 44 * n - 10, 200, 44 * n + 5) for n in range(1, 12)},
}


def measured(task, **changes):
    reading, obstacle = read_task(all_tasks()[task], anatomy_of(CHEST | changes))
    assert obstacle is None
    return {name: value for name, (value, _) in reading.measurements.items()}


@pytest.mark.parametrize(
    ("task", "name", "expected"),
    [
        ("cardiomegaly", "ctr", 200 / 400),
        ("mediastinal_widening", "mcr", 100 / 400),
        ("trachea_deviation", "offset", (249.5 - 230) / 20),
        ("aortic_knob_enlargement", "ratio", (299 - 259) / 20),
        ("descending_aorta_enlargement", "ratio", 30 / 20),
        ("descending_aorta_tortuous", "curvature", 0),
        ("inclusion", "smallest_margin", 49 / 500),
        # The dome is on row 401; rib 9 starts on row 386 and rib 10 on row 430.
        ("inspiration", "rib_position", 9),
        ("inspiration", "rib_level", 9 + 15 / 44),
        ("rotation", "ratio", 10 / 40),
        ("projection", "mean_overlap", (40 / 80 + 20 / 50) / 2),
    ],
)
def test_index(task, name, expected):
    assert measured(task)[name] == pytest.approx(expected, abs=1e-6)


def test_a_high_dome_shows_although_the_angle_stays():
    domed = block(50, 50, 200, 299) | block(50, 50, 70, 400)
    flat, raised = measured("inclusion"), measured("inclusion", right_lung=domed)
    assert raised["lung_aspect"] == flat["lung_aspect"]
    assert (flat["dome_aspect"], raised["dome_aspect"]) == pytest.approx((0.877, 0.625), abs=0.005)


@pytest.mark.parametrize("angle", [36, 60, 100])
def test_carina_angle(angle):
    assert measured("carina_angle", tracheal_bifurcation=notched(angle / 2))[
        "angle"
    ] == pytest.approx(angle, abs=3)


def test_ascending_aorta_share_beyond_the_line():
    # The line falls 60 columns over the 181 rows from (240, 159) to (180, 340). On the aorta's
    # middle row it is at x = 226.6, which leaves 27 of the aorta's 60 columns beyond it.
    assert measured("ascending_aorta_enlargement")["ratio"] == pytest.approx(27.1 / 60, abs=0.005)


def test_the_chest_is_measured_from_the_top_of_the_heart_down():
    bulging = CHEST["right_lung"] | block(20, 100, 60, 200)
    assert measured("cardiomegaly", right_lung=bulging)["thoracic_width"] == 400


def test_a_stray_piece_of_heart_is_ignored():
    assert (
        measured("cardiomegaly", heart=CHEST["heart"] | block(470, 450, 490, 470))["heart_width"]
        == 200
    )


@given(st.floats(0.2, 5))
def test_curvature_of_a_circle(radius):
    # One-sided differences give the ends half the turning and their neighbours three quarters.
    angles = np.linspace(0, 0.2, 6)
    expected = (0.5 + 0.75 + 1 + 1 + 0.75 + 0.5) / 6 / radius
    assert mean_curvature(radius * np.cos(angles), radius * np.sin(angles)) == pytest.approx(
        expected, rel=0.01
    )


@pytest.mark.parametrize("task", all_tasks().values(), ids=all_tasks())
def test_no_index_depends_on_resolution(task):
    doubled = {name: mask.repeat(2, 0).repeat(2, 1) for name, mask in CHEST.items()}
    usual = measured(task.name)[task.index]
    assert measured(task.name, **doubled)[task.index] == pytest.approx(usual, rel=0.06, abs=1e-6)


@pytest.mark.parametrize("task", SWEEPS)
def test_known_values_are_recovered_from_simulated_masks(task):
    (check,) = geometry_checks(task)
    assert check.met, check


def test_rows_are_in_the_files_own_pixels():
    rows = list(anatomy_of(CHEST)._rows.values())
    file = {"image_id": "a", "width": 2000, "height": 2000, "spacing_x_mm": 0.15}
    found = measure_image(file, rows, [all_tasks()["cardiomegaly"]])
    heart = next(row for row in found["measurements"] if row["name"] == "heart_width")
    assert (heart["value"], heart["millimetres"]) == (800, 120)
    assert next(row["x"] for row in found["landmarks"] if row["name"] == "heart_xmin") == 722


@settings(max_examples=40)
@given(st.integers(0, 10**6))
def test_broken_masks_give_a_reason_or_finite_numbers(seed):
    random = np.random.default_rng(seed)
    broken = dict(CHEST)
    for name in random.choice(list(CHEST), 6):
        x, y = random.integers(0, 500, 2)
        width, height = random.choice([-1, 0, 1, 3, 200], 2)
        broken[name] = block(x, y, x + width, y + height)
    rows = list(anatomy_of(broken)._rows.values())
    found = measure_image(
        {"image_id": "a", "width": 500, "height": 500}, rows, all_tasks().values()
    )
    assert all(math.isfinite(row["value"]) for row in found["measurements"])
    indexed = {(row["task"], row["name"]) for row in found["measurements"]}
    explained = {row["task"] for row in found["obstacles"]}
    assert all(
        (name, task.index) in indexed or name in explained for name, task in all_tasks().items()
    )
