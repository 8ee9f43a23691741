"""Keys are derived again here from the options' text and the tables."""

import json
import random
import re
from collections import Counter

import cv2
import pytest

from pipeline.questions.cxreasonbench.overlays import overlay_specs, wrong_overlays
from pipeline.questions.cxreasonbench.rounds import deal
from pipeline.questions.cxreasonbench.wording import task_wordings
from pipeline.release.stored import StoredRelease
from pipeline.tasks import all_tasks
from tests.support import items_of, table

LABEL_ONE = {"inspiration": "Poor", "projection": "AP", "carina_angle": "No"}
STANDARD = {"cardiomegaly", "carina_angle", "trachea_deviation", "inclusion", "rotation"}


@pytest.fixture(scope="module")
def items(full_release):
    out = full_release.parents[1]
    rows = items_of(full_release, "cxreasonbench").merge(
        table(out, "findings"), on=["image_id", "task"]
    )
    return rows.merge(table(out, "images")[["image_id", "view"]])


def at(items, *places):
    return items[[place in places for place in zip(items["path"], items["stage"], strict=True)]]


def holds(option, value):
    numbers = re.findall(r"[\d.]+", option)
    value = round(value + 1e-9, len(numbers[0].partition(".")[2]))
    low = -1e9 if "or less" in option else float(numbers[0])
    return low <= value <= (1e9 if "or more" in option else float(numbers[-1]))


def test_every_task_has_every_path(items):
    assert set(items["task"]) == set(all_tasks())
    assert items["qc_passed"].all()
    assert not items["borderline"].any()
    for (_, task), turns in items.sort_values("turn").groupby(["case_id", "task"]):
        stages = turns.groupby("path")["stage"].unique().map(" ".join).to_dict()
        assert stages == {
            "path1": "init 1 2 3 4" if task in STANDARD else "init 1 1.5 2 3 4",
            "path2": "1 2 3",
            "re-path1": "init 1 2 3 4",
        }
    assert set(items["variant"].dropna()) == {
        "basic",
        "two-round",
        "two-round_none_included",
        "two-round_partial_inclusion",
    }


def test_diagnoses_follow_the_label(items):
    asked = items[
        items["stage"].isin(["init", "4"]) | ((items["path"] == "path2") & (items["stage"] == "3"))
    ]
    for item in asked.itertuples():
        assert (item.right == [LABEL_ONE.get(item.task, "Yes")]) == (item.label == 1)


def test_exactly_the_right_range_holds_the_value(items):
    asked = at(items, ("path1", "3"), ("path2", "2"), ("re-path1", "3"))
    measured = asked[asked["right"].str[0].str.match(r"\d")]
    assert measured["task"].nunique() == 8
    for item in measured.itertuples():
        assert [option for option in item.options if holds(option, item.value)] == item.right


def test_stage_3_has_three_options_wherever_there_are_three_outcomes(items):
    asked = at(items, ("path1", "3"), ("path2", "2"), ("re-path1", "3"))
    assert set(asked["task"][asked["options"].map(len) < 3]) == {"ascending_aorta_enlargement"}


def test_items_say_what_reply_they_want(items):
    several = items[items["reply"] == "choices"]
    assert set(several["task"][several["stage"] == "3"]) == {"projection"}
    assert set(at(items, ("path1", "2"), ("re-path1", "2"))["reply"]) == {"choices"}
    assert (items["answer"][items["reply"] == "choice"].map(len) == 1).all()
    for item in items.itertuples():
        names = ["right", "left"] if item.task == "projection" else ["value"]
        assert list(item.reply_values) == names * ("Value:" in item.question)


def test_every_picture_of_a_question_on_the_view_is_without_text(full_release):
    release = StoredRelease(full_release)
    for item in release.items:
        for path in item["images"]:
            recipe = json.loads(release.pictures.get(path, {"overlay": "{}"})["overlay"])
            assert ("hide_text" in recipe) == (
                item["task"] in ("projection", "view_classification")
            )


def test_the_threshold_in_the_question_is_the_users(items):
    asked = at(items, ("path1", "4"), ("path2", "3"))
    for item in asked[
        (asked["task"] == "mediastinal_widening") & (asked["view"] == "PA")
    ].itertuples():
        assert re.findall(r"0\.\d+", item.question) == ["0.27"]
        assert (item.right == ["Yes"]) == (round(item.value, 2) >= 0.27)


def test_inclusion_names_what_is_cut_off(items):
    for item in at(items[items["task"] == "inclusion"], ("path1", "3")).itertuples():
        assert item.right == ["Nothing is cut off" if item.label else f"Cut off: {item.detail}"]


def test_the_right_overlay_for_the_heart_covers_it(full_release, items):
    points = (
        table(full_release.parents[1], "landmarks")
        .dropna(subset="task")
        .set_index(["image_id", "task", "name"])[["x", "y"]]
        .sort_index()
    )
    sizes = (
        table(full_release.parents[1], "images")
        .set_index("image_id")[["width", "height"]]
        .max(axis=1)
    )
    asked = items[
        (items["task"] == "cardiomegaly") & items["question"].str.endswith("marks the heart?")
    ]
    assert len(asked) > 1
    for item in asked.itertuples():
        ends = (
            points.loc[item.image_id, "cardiomegaly"].loc[["heart_xmin", "heart_xmax"]]
            * 1024
            / sizes[item.image_id]
        )
        x, y = round(0.2 * ends["x"].iloc[0] + 0.8 * ends["x"].iloc[1]), round(ends["y"].iloc[1])
        picture = cv2.imread(str(full_release / item.images["ABCD".index(item.answer[0])])).astype(
            int
        )
        assert max(picture.shape) == 1024
        assert picture[y, x, 2] - picture[y, x, 0] > 40
        assert json.loads(item.evidence)[0]["structure"] == "heart"


def test_experimental_tasks_are_released_only_on_request(demo):
    released = items_of(demo / "releases/1.0.0", "cxreasonbench").merge(
        table(demo, "findings"), on=["image_id", "task"]
    )
    assert set(released["status"]) == {"validated"}


def test_no_question_on_marks_claims_to_see_the_aortas_inner_wall(items):
    asked = items[items["task"] == "descending_aorta_enlargement"]
    assert asked["question"].str.contains("middle of the spine").any()
    assert not asked["question"].str.contains("width of the descending aorta|dilated desc").any()
    assert "greatest width" in task_wordings()["descending_aorta_enlargement"].method.right


def test_the_spine_is_no_wrong_option_where_the_aorta_is_measured_from_it(full_release, items):
    pictures = StoredRelease(full_release).pictures
    shown = items["images"][items["task"] == "descending_aorta_enlargement"].explode()
    assert "spinal_midline" not in {pictures[path]["name"] for path in shown if path in pictures}
    assert "spinal_midline" in wrong_overlays("descending_aorta_enlargement", visible_edges=False)


@pytest.mark.parametrize("visible_edges", [False, True])
def test_templates_name_only_overlays_that_exist(visible_edges):
    for words in task_wordings(visible_edges).values():
        assert {*words.needs, *words.arguable} <= set(overlay_specs())
        assert min(map(len, (words.init, words.measurement, words.decision))) > 1


@pytest.mark.parametrize(("right", "answers"), [("a", 5), ("ab", 11), ("abc", 9)])
def test_every_answer_to_a_first_round_is_equally_likely(right, answers):
    seen = Counter()
    for seed in range(400 * answers):
        rounds = deal(right, "stuvwxyz", random.Random(seed))
        shown = [name for each in rounds for name in each.shown]
        assert len(set(shown)) == len(shown) == 4 * len(rounds)
        assert set(right) <= set(shown)
        seen[rounds[0].needs_more, *(name in right for name in rounds[0].shown)] += 1
    assert len(seen) == answers
    assert 330 < min(seen.values()) <= max(seen.values()) < 470
