import shutil
import subprocess
import sys

import pytest

from pipeline.common.errors import CxrforgeError
from pipeline.common.resources import DEMO_COHORT
from pipeline.qc.rules import RuleBook
from pipeline.questions.cxreasonbench.wording import task_wordings
from pipeline.release.key_checks import Facts, wrong_keys
from pipeline.release.stored import StoredRelease
from pipeline.tables.published import Tables
from tests.support import build


@pytest.fixture(scope="module")
def checked(full_release):
    release = StoredRelease(full_release)
    rules = RuleBook.model_validate(release.manifest["rules"])
    return release.items, Facts(Tables(full_release.parents[1]), rules, release.pictures)


def test_a_wrong_key_is_found_at_every_stage_of_every_task(checked):
    items, facts = checked
    assert list(wrong_keys(items, facts)) == []
    victims = {
        (item["suite"], item["task"], item["path"], item["stage"]): item["item_id"]
        for item in items
    }
    assert len(victims) > 150

    def spoilt(item):
        wrong = next(letter for letter in "ABCDE" if letter not in item["answer"])
        return item | {"answer": [wrong]} if item["item_id"] in victims.values() else item

    found = {fault.split()[0] for fault in wrong_keys(list(map(spoilt, items)), facts)}
    assert found >= set(victims.values())


@pytest.mark.parametrize(
    ("chosen", "change", "fault"),
    [
        (
            {"task": "mediastinal_widening", "stage": "4"},
            lambda i: {"question": i["question"].replace("0.27", "0.28")},
            "threshold in the question",
        ),
        (
            {"suite": "mmxu", "path": "plain"},
            lambda i: {"images": i["images"][::-1]},
            "not of an earlier visit",
        ),
        (
            {"path": "path2", "stage": "1"},
            lambda i: {"images": [*i["images"][1:], i["images"][0]]},
            "the tables give",
        ),
    ],
)
def test_faults_beside_the_key_are_found(checked, chosen, change, fault):
    items, facts = checked
    changed = [item | change(item) if chosen.items() <= item.items() else item for item in items]
    assert any(fault in found for found in wrong_keys(changed, facts))


def test_keys_that_follow_a_corrupted_finding_are_found_in_every_task(checked, tmp_path):
    items, facts = checked
    corrupted = Tables(tmp_path)
    shutil.copytree(facts.tables.build_folder / "tables", tmp_path / "tables")
    rows = facts.tables.read("findings").to_pylist()
    corrupted.publish_rows("findings", [row | {"abnormal": not row["abnormal"]} for row in rows])
    asked = {
        item["item_id"]: item | {"answer": ["B" if item["answer"] == ["A"] else "A"]}
        for item in items
        if (item["suite"], item["stage"]) == ("cxreasonbench", "init")
    }
    faults = list(wrong_keys(list(asked.values()), Facts(corrupted, facts.rules, facts.pictures)))
    assert {fault.split()[0] for fault in faults if "contradicts" in fault} == set(asked)
    assert {item["task"] for item in asked.values()} == set(facts.rules.tasks)


@pytest.mark.parametrize("path", ["path1", "re-path1"])
def test_stage_1_is_found_wrong_when_every_case_agrees_on_a_wrong_method(checked, path):
    items, facts = checked
    words = task_wordings(visible_edges=True)

    def swapped(item):
        own = getattr(words[item["task"]], "criterion" if path == "path1" else "method")
        swap = {own.right: own.near_miss, own.near_miss: own.right}
        return item | {"options": [swap.get(text, text) for text in item["options"]]}

    asked = [swapped(item) for item in items if (item["path"], item["stage"]) == (path, "1")]
    found = {fault.split("-")[0] for fault in wrong_keys(asked, facts)}
    assert found == {item["case_id"] for item in asked}


def test_a_question_on_the_view_that_shows_the_film_itself_is_found(checked):
    items, facts = checked
    paths = {row["image_id"]: row["path"] for row in facts.tables.rows("images")}
    asked = [
        item | {"images": [paths[item["image_id"]]]}
        for item in items
        if item["task"] == "view_classification"
        or (item["task"], item["turn"]) == ("projection", 0)
    ]
    asked = [item for item in asked if item["path"] != "path2"]
    assert sum("burnt-in text" in fault for fault in wrong_keys(asked, facts)) == len(asked) > 0


def test_a_threshold_that_the_check_does_not_know_fails_it(checked):
    items, facts = checked
    rules = facts.rules.model_dump()
    rules["tasks"]["rotation"]["threshold"]["turned_from"] = 0.5
    changed = Facts(facts.tables, RuleBook.model_validate(rules), facts.pictures)
    asked = [item for item in items if (item["task"], item["stage"]) == ("rotation", "init")]
    assert "does not know the threshold 'turned_from'" in next(iter(wrong_keys(asked, changed)))


def test_a_template_that_inverts_its_question_stops_the_release(demo_copy, monkeypatch):
    inverted = task_wordings(visible_edges=True)["cardiomegaly"].model_copy(
        update={"init": ("Is the heart's size normal?",)}
    )
    monkeypatch.setitem(task_wordings(visible_edges=True), "cardiomegaly", inverted)
    with pytest.raises(CxrforgeError, match="keys do not follow from the tables"):
        build(DEMO_COHORT, demo_copy, release={"seed": 1})
    assert [path.name for path in demo_copy.glob("releases/*")] == ["1.0.0"]


def test_the_checks_share_no_code_with_the_suites():
    probe = (
        "import sys, pipeline.common.discovery as d, pipeline.release.key_checks as k;"
        "print(len(d.discover(k.__name__, k.KeyCheck)), 'pipeline.questions' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", probe], text=True) == "4 False\n"
