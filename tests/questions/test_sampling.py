import random
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.common.errors import CxrforgeError
from pipeline.questions.cxreasonbench.cases import choose_cases
from pipeline.questions.cxreasonbench.ranges import label_ranges
from pipeline.questions.sampling import fair_shares, level_positions
from pipeline.tasks import all_tasks
from pipeline.tasks.criteria import Cutoff, NormalRange
from tests.support import material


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
    cells = Counter((case.film["view"], case.outcome) for case in cases)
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
    cases = cohort(tmp_path, 3000, lowest=0.43)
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


def test_duplicates_are_sampled_once_and_official_splits_kept(tmp_path):
    images = [
        {"image_id": "a", "patient_id": "1", "source_split": "test"},
        {"image_id": "a2", "patient_id": "1", "source_split": "train"},
        {"image_id": "b", "source_split": "validate", "pixel_digest": "same"},
        {"image_id": "c", "source_split": "test", "pixel_digest": "same"},
        {"image_id": "d"},
    ]
    films = material(tmp_path, images, release={"official_splits": True}).films
    assert {name: film["split"] for name, film in films.items()} == {
        "a": "train",
        "a2": "train",
        "b": "validation",
    }
    with pytest.raises(CxrforgeError, match="gives no image a train"):
        material(tmp_path, images[-1:], release={"official_splits": True})


def test_training_patients_are_left_out_with_all_their_films(tmp_path):
    names = ["x/00000118_008.png", "00000118_999.png", "w004.jpg", "00099999_000.png"]
    images = [{"image_id": name} for name in names]
    assert (
        list(material(tmp_path, images, release={"exclude_training_patients": True}).films)
        == names[-1:]
    )


def test_ranges_read_plainly():
    def texts(*arguments):
        return [[list(map(str, way)) for way in side] for side in label_ranges(*arguments)]

    assert texts(Cutoff(2, by_view=True), {"PA": 0.5, "AP": 0.55}, None, 0.06) == [
        [["0.49 or less"], ["0.43 or less", "0.44 to 0.49"]],
        [["0.55 or more"], ["0.55 to 0.60", "0.61 or more"]],
    ]
    assert texts(NormalRange(0), {"normal_from": 40, "normal_to": 80}, None, 20) == [
        [["40 to 80"], ["40 to 60", "61 to 80"]],
        [["39 or less"], ["81 or more"], ["39 or less", "81 or more"]],
    ]


@given(st.floats(0, 1), st.floats(0.05, 0.9))
def test_one_range_holds_any_value_and_none_spans_the_threshold(value, threshold):
    threshold = round(threshold, 3)
    sides = label_ranges(Cutoff(2), {"abnormal_from": threshold}, "PA", 0.06)
    (own,) = [each for side in sides for each in side[-1] if each.holds(value)]
    assert own.start >= threshold or own.stop - 0.01 < threshold + 1e-9


@given(st.lists(st.integers(0, 30), min_size=1, max_size=6), st.integers(0, 100))
def test_shares_are_as_level_as_supplies_allow(supplies, total):
    shares = fair_shares(supplies, total)
    assert sum(shares) == min(total, sum(supplies))
    assert all(
        share == supply or max(shares) - 1 <= share < supply
        for share, supply in zip(shares, supplies, strict=True)
    )


@given(st.lists(st.integers(0, 3), max_size=60))
def test_letters_are_level(wishes):
    counts = [level_positions(wishes, 4).count(position) for position in range(4)]
    assert max(counts) - min(counts) <= 1
