"""Keys are derived again here from the options' text and the tables."""

import json
import re
import shutil
from collections import Counter

import cv2
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.questions.cxreasonbench.overlays import overlay_specs
from pipeline.questions.cxreasonbench.ranges import ranges
from pipeline.questions.cxreasonbench.wording import task_wordings
from pipeline.resources import DEMO_COHORT
from pipeline.tasks import all_tasks
from pipeline.tasks.criteria import Cutoff, NormalRange
from tests.support import build, table

LABEL_ONE = {"inspiration": "Poor", "projection": "AP", "carina_angle": "No"}


@pytest.fixture(scope="module")
def release(demo, tmp_path_factory):
    out = tmp_path_factory.mktemp("all-tasks")
    shutil.copytree(demo, out, dirs_exist_ok=True)
    return build(DEMO_COHORT, out, release={"experimental_tasks": list(all_tasks())}).release.path


@pytest.fixture(scope="module")
def items(demo, release):
    rows = pd.read_parquet(release / "items.parquet")
    rows["right"] = [
        [options[ord(letter) - 65] for letter in answer]
        for options, answer in zip(rows["options"], rows["answer"], strict=True)
    ]
    return rows.merge(table(demo, "findings"), on=["image_id", "task"]).merge(
        table(demo, "images")[["image_id", "view"]]
    )


def holds(option, value):
    numbers = re.findall(r"[\d.]+", option)
    value = round(value + 1e-9, len(numbers[0].partition(".")[2]))
    low = -1e9 if "or less" in option else float(numbers[0])
    return low <= value <= (1e9 if "or more" in option else float(numbers[-1]))


def test_cases_are_clear_and_conversations_whole(items):
    assert items["qc_passed"].all()
    assert not items["borderline"].any()
    assert items["item_id"].is_unique
    assert items.groupby("patient_id")["split"].nunique().max() == 1
    for _, turns in items.groupby("case_id"):
        assert [stage for stage in turns.sort_values("turn")["stage"] if stage != "1.5"] == [
            "init",
            "1",
            "2",
            "3",
            "4",
        ]


def test_diagnoses_follow_the_label(items):
    for item in items[items["stage"].isin(["init", "4"])].itertuples():
        assert (item.right == [LABEL_ONE.get(item.task, "Yes")]) == (item.label == 1)


def test_exactly_the_right_range_holds_the_value(items):
    measured = items[(items["stage"] == "3") & items["right"].str[0].str.match(r"\d")]
    assert len(measured) > 10
    for item in measured.itertuples():
        assert [option for option in item.options if holds(option, item.value)] == item.right


def test_the_threshold_in_the_question_gives_the_key(items):
    for item in items[(items["task"] == "cardiomegaly") & (items["stage"] == "4")].itertuples():
        (stated,) = map(float, re.findall(r"0\.\d+", item.question))
        assert stated == {"PA": 0.5, "AP": 0.55}[item.view]
        assert (item.right == ["Yes"]) == (item.value >= stated)


def test_inclusion_names_what_is_cut_off(items):
    for item in items[(items["task"] == "inclusion") & (items["stage"] == "3")].itertuples():
        assert item.right == ["Nothing is cut off" if item.label else f"Cut off: {item.detail}"]


def test_neither_the_label_nor_the_letter_is_predictable(items):
    first = items[items["stage"] == "init"]
    for task, cases in first.groupby("task"):
        for _, group in cases.groupby("view") if task == "cardiomegaly" else [(None, cases)]:
            assert abs(2 * group["label"].sum() - len(group)) <= (
                1 if task != "mediastinal_widening" else 2
            )
    letters = Counter(answer[0] for answer in items["answer"][items["stage"] == "1"])
    assert set(letters) == set("ABCD")
    assert max(letters.values()) < 0.45 * letters.total()


def test_the_right_overlay_for_cardiomegaly_covers_the_heart(demo, release, items):
    points = table(demo, "landmarks").set_index(["image_id", "task", "name"]).sort_index()
    for item in items[(items["task"] == "cardiomegaly") & (items["stage"] == "2")].itertuples():
        ends = points.loc[item.image_id, "cardiomegaly"].loc[["heart_xmin", "heart_xmax"]]
        x, y = round(0.2 * ends["x"].iloc[0] + 0.8 * ends["x"].iloc[1]), round(ends["y"].iloc[1])
        pictures = [cv2.imread(str(release / path)).astype(int) for path in item.images]
        tinted = [
            letter
            for letter, picture in zip("ABCD", pictures, strict=True)
            if picture[y, x, 2] - picture[y, x, 0] > 40
        ]
        assert len(item.answer) == 2
        assert set(tinted) & set(item.answer)
        assert {row["table"] for row in json.loads(item.evidence)} == {"masks", "landmarks"}


def test_experimental_tasks_are_released_only_on_request(demo):
    released = pd.read_parquet(demo / "releases/1.0.0/items.parquet").merge(
        table(demo, "findings"), on=["image_id", "task"]
    )
    assert set(released["status"]) == {"validated"}


def test_templates_name_only_overlays_that_exist():
    for words in task_wordings().values():
        assert {*words.needs, *words.arguable} <= set(overlay_specs())


def test_ranges_read_plainly():
    by_view, limits = Cutoff(2, by_view=True), {"PA": 0.5, "AP": 0.55}
    assert list(map(str, ranges(by_view, limits, "PA", 0.06))) == [
        "0.43 or less",
        "0.44 to 0.49",
        "0.50 to 0.55",
        "0.56 or more",
    ]
    assert list(map(str, ranges(by_view, limits, None, 0.06)))[1:3] == [
        "0.44 to 0.49",
        "0.55 to 0.60",
    ]
    carina = ranges(NormalRange(0), {"normal_from": 40, "normal_to": 80}, None, 20)
    assert list(map(str, carina)) == ["39 or less", "40 to 60", "61 to 80", "81 or more"]


@given(st.floats(0, 1), st.floats(0.05, 0.9))
def test_one_range_holds_any_value_and_none_spans_the_threshold(value, threshold):
    threshold = round(threshold, 3)
    (own,) = [
        each
        for each in ranges(Cutoff(2), {"abnormal_from": threshold}, "PA", 0.06)
        if each.holds(value)
    ]
    assert own.start >= threshold or own.stop - 0.01 < threshold + 1e-9
