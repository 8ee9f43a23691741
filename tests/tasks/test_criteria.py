import pytest

from pipeline.qc.rules import load_rules
from pipeline.settings import Settings
from pipeline.tasks import all_tasks
from pipeline.tasks.criteria import Observation
from pipeline.tasks.inclusion import REGIONS

# CXAS keeps the published thresholds.
PUBLISHED = load_rules(Settings(segmenter={"kind": "cxas"})).tasks


def verdict(task, value, view=None, uncertainty=0.0, **measurements):
    seen = Observation(value, uncertainty, view, measurements)
    return all_tasks()[task].criterion.decide(seen, PUBLISHED[task].threshold.values)


@pytest.mark.parametrize(
    ("task", "value", "view", "label"),
    [
        ("cardiomegaly", 0.4949, "PA", 0),
        ("cardiomegaly", 0.495, "PA", 1),
        ("cardiomegaly", 0.54, "AP", 0),
        ("cardiomegaly", 0.545, "AP", 1),
        ("cardiomegaly", 0.49, None, 0),
        ("cardiomegaly", 0.52, None, None),
        ("cardiomegaly", 0.55, None, 1),
        ("mediastinal_widening", 0.25, "PA", 1),
        ("mediastinal_widening", 0.32, "AP", 0),
        ("carina_angle", 39.4, "PA", 1),
        ("carina_angle", 39.5, "PA", 0),
        ("carina_angle", 80.4, "PA", 0),
        ("carina_angle", 80.5, "PA", 1),
        ("aortic_knob_enlargement", 2.5, "AP", 1),
        ("descending_aorta_enlargement", 2.49, "PA", 0),
        ("ascending_aorta_enlargement", 0, "PA", 0),
        ("ascending_aorta_enlargement", 0.05, "PA", None),
        ("ascending_aorta_enlargement", 0.1, "PA", 1),
        ("rotation", 0.39, "PA", 1),
        ("rotation", 0.396, "PA", 0),
    ],
)
def test_label(task, value, view, label):
    assert verdict(task, value, view).label == label


def test_an_interval_that_spans_the_threshold_is_borderline():
    assert verdict("cardiomegaly", 0.52, "PA", 0.03).borderline
    assert not verdict("cardiomegaly", 0.52, "PA", 0.01).borderline
    assert verdict("cardiomegaly", 0.57, None, 0.03).borderline


@pytest.mark.parametrize(
    ("offsets", "direction"),
    [
        ([0.0] * 5 + [1.0] * 4, "flat"),
        ([0.0] * 4 + [1.0] * 5, "left"),
        ([-1.0] * 4 + [0.0] * 4 + [1.0], "right"),
        ([-1.0] * 3 + [0.0] * 3 + [1.0] * 3, "right&left"),
        ([1.0] * 4 + [0.0] + [-1.0] * 4, "left&right"),
    ],
)
def test_the_trachea_is_judged_by_vote(offsets, direction):
    found = verdict("trachea_deviation", 0, **{f"offset_{n}": o for n, o in enumerate(offsets, 1)})
    assert (found.detail, found.label) == (direction, int(direction != "flat"))


@pytest.mark.parametrize(
    ("right", "left", "label"), [(0.3, 0.5, 1), (0.1, 0.29, 0), (0.1, 0.6, None)]
)
def test_projection_needs_both_sides_to_agree(right, left, label):
    assert (
        verdict("projection", (right + left) / 2, "PA", ratio_right=right, ratio_left=left).label
        == label
    )


def test_inspiration():
    assert verdict("inspiration", 8, uncertainty=0.2, rib_level=8.5).label == 1
    assert verdict("inspiration", 9, uncertainty=0.2, rib_level=9.1).borderline


def test_inclusion_names_the_region_and_is_sure_only_of_a_clear_cut():
    roomy = {f"{kind}_{region}": 0.1 for kind in ("ratio", "contact") for region in REGIONS}
    cut = verdict("inclusion", 0, **roomy | {"ratio_bottom_left_lung": 0})
    grazed = verdict(
        "inclusion", 0, **roomy | {"ratio_side_right_lung": 0, "contact_side_right_lung": 0}
    )
    assert verdict("inclusion", 0.1, **roomy).label == 1
    assert (cut.label, cut.detail, cut.borderline) == (0, "left costophrenic angle", False)
    assert (grazed.label, grazed.detail, grazed.borderline) == (0, "right side", True)
