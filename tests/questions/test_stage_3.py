"""The choice of cases and of stage 3's options, and a user's own task, on made-up measurements."""

import random
import re
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.common.errors import CxrforgeError
from pipeline.imaging.rle import encode_mask
from pipeline.qc.rules import load_rules
from pipeline.questions import all_suites
from pipeline.questions.cxreasonbench.cases import choose_cases
from pipeline.questions.cxreasonbench.overlays import wrong_overlays
from pipeline.questions.cxreasonbench.ranges import label_ranges
from pipeline.release.key_checks import Facts, wrong_keys
from pipeline.settings import Settings
from pipeline.tasks import all_tasks
from pipeline.tasks.criteria import Cutoff, NormalRange
from tests.support import material


def finding(name, task, value, label, **more):
    clear = {"qc_passed": True, "borderline": False, "uncertainty": 0.01, "abnormal": bool(label)}
    return {"image_id": name, "task": task, "value": value, "label": label} | clear | more


def measured(name, task, **values):
    return [{"image_id": name, "task": task, "name": n, "value": v} for n, v in values.items()]


def cohort(folder, count, lowest=0.3, **release):
    """Three films to a patient, with ratios spread evenly."""
    images, findings = [], []
    for number in range(count):
        chance = random.Random(number)
        view, value = chance.choice(["PA", "PA", "AP"]), chance.uniform(lowest, 0.75)
        limit = {"PA": 0.5, "AP": 0.55}[view]
        images.append({"image_id": f"i{number}", "patient_id": f"p{number // 3}", "view": view})
        label = {"label": int(round(value, 2) >= limit), "borderline": abs(value - limit) <= 0.02}
        findings.append(
            {"image_id": f"i{number}", "task": "cardiomegaly", "value": value, "uncertainty": 0.02}
            | label
        )
    made = material(folder, images, release=release, findings=findings)
    return choose_cases(all_tasks()["cardiomegaly"], made, {})


def test_cases_are_level_by_view_label_and_range(tmp_path):
    cases = cohort(tmp_path, 3000, cases_per_task=96)
    cells = Counter((case.film["view"], *case.outcome) for case in cases)
    assert cells == dict.fromkeys(
        [("PA", text) for text in ("0.41 or less", "0.42 to 0.49", "0.50 to 0.57", "0.58 or more")]
        + [
            ("AP", text)
            for text in ("0.46 or less", "0.47 to 0.54", "0.55 to 0.62", "0.63 or more")
        ],
        12,
    )
    for case in (each for each in cases if each.film["view"] == "PA"):
        assert min(abs(case.finding["value"] - edge) for edge in (0.415, 0.575)) >= 0.01


def test_a_range_that_no_case_fills_is_not_offered(tmp_path):
    cases = cohort(tmp_path, 3000, lowest=0.46)
    assert {c.scale.options for c in cases if c.film["view"] == "PA"} == {
        ("0.49 or less", "0.50 to 0.57", "0.58 or more")
    }


@pytest.mark.parametrize("asked", [1, 7, "all"])
def test_any_number_of_cases(tmp_path, asked):
    cases = cohort(tmp_path, 600, cases_per_task=asked)
    assert len(cases) == asked or (asked == "all" and len(cases) > 200)
    assert max(Counter(case.film["patient_id"] for case in cases).values()) <= 2
    assert abs(2 * sum(case.finding["label"] for case in cases) - len(cases)) == len(cases) % 2


def test_new_images_displace_few_cases(tmp_path):
    before, after = ({c.film["image_id"] for c in cohort(tmp_path, n)} for n in (3000, 3060))
    assert len(before - after) <= 6
    assert all(int(name[1:]) >= 3000 for name in after - before)


def test_ranges_read_plainly():
    def texts(*arguments):
        """The two most wanted ways to divide each side."""
        return [[list(map(str, way)) for way in side[:2]] for side in label_ranges(*arguments)]

    assert texts(Cutoff(2, by_view=True), {"PA": 0.5, "AP": 0.55}, None, 0.06) == [
        [["0.49 or less"], ["0.43 or less", "0.44 to 0.49"]],
        [["0.55 or more"], ["0.55 to 0.60", "0.61 or more"]],
    ]
    assert texts(NormalRange(0), {"normal_from": 40, "normal_to": 80}, None, 20) == [
        [["40 to 80"], ["40 to 60", "61 to 80"]],
        [["39 or less"], ["39 or less", "81 or more"]],
    ]


@given(st.floats(0, 1), st.floats(0.05, 0.9))
def test_one_range_holds_any_value_and_none_spans_the_threshold(value, threshold):
    threshold = round(threshold, 3)
    sides = label_ranges(Cutoff(2), {"abnormal_from": threshold}, "PA", 0.06)
    (own,) = [each for side in sides for each in side[-1] if each.holds(value)]
    assert own.start >= threshold or own.stop - 0.01 < threshold + 1e-9


def hearts(folder, values, width=lambda number, label: 1000):
    rows = [finding(str(n), "cardiomegaly", v, int(v >= 0.5)) for n, v in enumerate(values)]
    images = [{"image_id": str(n), "width": width(n, r["label"])} for n, r in enumerate(rows)]
    return choose_cases(all_tasks()["cardiomegaly"], material(folder, images, findings=rows), {})


def test_an_edge_moves_to_where_the_films_fill_both_its_ranges(tmp_path):
    cases = hearts(tmp_path, [0.47] * 30 + [0.52, 0.55] * 15)
    assert Counter(case.outcome for case in cases) == {
        ("0.49 or less",): 30,
        ("0.50 to 0.53",): 15,
        ("0.54 or more",): 15,
    }


def test_films_that_fill_only_two_ranges_give_one_pair(tmp_path):
    cases = hearts(tmp_path, [0.47, 0.55] * 30)
    assert [len(case.scale.options) for case in cases] == [3, 3]


def test_the_labels_get_films_of_the_same_sizes(tmp_path):
    values = [0.53, 0.62] * 10 + [0.38, 0.46] * 100
    cases = hearts(tmp_path, values, lambda n, label: 1300 if label or n % 5 == 0 else 1000)
    assert Counter((case.finding["label"], case.film["width"]) for case in cases) == {
        (0, 1300): 20,
        (1, 1300): 20,
    }


def test_a_size_that_only_one_label_has_gives_only_a_few_cases(tmp_path):
    values = [0.53, 0.62] * 30 + [0.38, 0.46] * 100
    cases = hearts(tmp_path, values, lambda n, label: 1300 if n < 40 else 1000)
    widths = Counter(case.film["width"] for case in cases if case.finding["label"])
    assert widths[1300] <= 3 and widths[1000] >= 18


def test_each_scapula_has_its_own_range(tmp_path):
    images, findings, measurements, shares = [], [], [], {}
    for number in range(120):
        name, chance, is_ap = str(number), random.Random(number), number % 2
        right, left = shares[name] = [chance.choice([0.25, 0.55]) * is_ap for _ in range(2)]
        images.append({"image_id": name, "view": "AP" if is_ap else "PA"})
        findings.append(
            finding(name, "projection", (right + left) / 2, is_ap, detail=images[-1]["view"])
        )
        measurements += measured(name, "projection", ratio_right=right, ratio_left=left)
    made = material(tmp_path, images, findings=findings, measurements=measurements)
    cases = choose_cases(all_tasks()["projection"], made, {})
    texts = {0: "0.14 or less", 0.25: "0.15 to 0.34", 0.55: "0.35 or more"}
    for case in cases:
        right, left = shares[case.film["image_id"]]
        assert case.outcome == (f"Right: {texts[right]}", f"Left: {texts[left]}")
        assert len(case.scale.options) == 6
    assert len({case.outcome for case in cases}) == 5


MODULE = """
from pipeline.tasks.criteria import Verdict
from pipeline.tasks.task import Task

class Uneven:
    keys, abnormal_label, decimals = ("step_from",), 1, 2

    def cuts(self, thresholds, view):
        return [thresholds["step_from"]]

    def decide(self, seen, thresholds):
        return Verdict(int(seen.value >= thresholds["step_from"]), False)

DOMES = ("right_hemidiaphragm", "left_hemidiaphragm")
TASK = Task("domes", "step", DOMES, DOMES, (), print, print, Uneven())
"""
RULES = """
threshold = { step_from = 0.2, reason = "r", source = "s" }
uncertainty = { floor = 0.01, scale = 0.0, source = "s" }
qc = {}
"""
TEMPLATE = """
subject = "the domes"
choices = { Level = 0, Uneven = 1 }
init = ["How are the 2 domes?"]
needs = ["domes"]
measurement = ["How large is the step?"]
decision = ["From {{ limits.step_from }}, the 2 domes are uneven. How are these?"]
criterion = { right = "Compare the domes.", near_miss = "Compare the angles." }
method = { right = "Measure the step.", near_miss = "Measure the depth." }
guide = { legend = "The point is the top.", points = ["domes.top"] }

[overlays.domes]
name = "the two arches"
masks = ["right_hemidiaphragm", "left_hemidiaphragm"]
wrong_for = ["rotation"]
"""


@pytest.fixture
def own_task(tmp_path):
    for suffix, text in ((".py", MODULE), (".rules.toml", RULES), (".template.toml", TEMPLATE)):
        (tmp_path / f"domes{suffix}").write_text(text)
    names = ["right_hemidiaphragm", "left_hemidiaphragm", "heart", "trachea", "spinal_midline"]
    tables = {"findings": [], "measurements": [], "landmarks": [], "masks": []}
    for number, step in enumerate([0.1, 0.17, 0.22, 0.3] * 2):
        name, mask = str(number), encode_mask(np.eye(8, dtype=bool))
        tables["findings"].append(finding(name, "domes", step, int(step >= 0.2)))
        tables["measurements"] += measured(name, "domes", step=step)
        tables["landmarks"].append(
            {"image_id": name, "task": "domes", "name": "top", "x": 1, "y": 2}
        )
        tables["masks"] += [mask | {"image_id": name, "structure": each} for each in names]
    made = material(tmp_path / "out", [{"image_id": str(n)} for n in range(8)], **tables)
    yield replace(made, rules=load_rules(Settings(tasks_dir=tmp_path)))
    load_rules(Settings())


def test_a_users_task_is_asked_and_checked_by_its_own_criterion(own_task):
    draft = all_suites()["cxreasonbench"].write(own_task)
    facts = Facts(own_task.tables, own_task.rules, draft.pictures)
    assert list(wrong_keys(draft.items, facts)) == []
    assert len({item["case_id"] for item in draft.items}) == 8
    spoilt = [i | {"answer": ["B" if "A" in i["answer"] else "A"]} for i in draft.items]
    assert len(list(wrong_keys(spoilt, facts))) == len(spoilt)

    rows = own_task.tables.read("findings").to_pylist()
    own_task.tables.publish_rows("findings", [row | {"label": 1 - row["label"]} for row in rows])
    flipped = [item for item in spoilt if item["stage"] == "init"]
    assert sum("contradicts" in fault for fault in wrong_keys(flipped, facts)) == len(flipped)


def test_a_users_overlay_is_wrong_only_where_it_opts_in(own_task):
    assert [task for task in all_tasks() if "domes" in wrong_overlays(task)] == ["rotation"]
    assert "left_hemidiaphragm" not in wrong_overlays("domes")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('["domes"]', '["dome"]', "'dome' is no overlay. Did you mean 'domes'?"),
        ('["rotation"]', '["rotated"]', "'rotated' is no task"),
        ('["domes"]', "[]", "'needs' must name from 1 to 3"),
        ("limits.step_from", "limits.step", "a text cannot be filled in: "),
        ("limits.step_from }}", "limits.step_from", "a text cannot be filled in: "),
        ("points =", 'red.masks = ["dome"], points =', "it draws 'dome', which"),
        ("overlays.domes", "overlays.heart", "there is an overlay 'heart' already"),
    ],
)
def test_a_mistake_in_a_users_template_is_named(own_task, tmp_path, old, new, message):
    (tmp_path / "domes.template.toml").write_text(TEMPLATE.replace(old, new))
    with pytest.raises(CxrforgeError, match=re.escape(f"domes.template.toml: {message}")):
        all_suites()["cxreasonbench"].write(own_task)
