"""The protocol and the figures, on scripted conversations that are worked out by hand."""

import numpy as np
import pytest

from pipeline.evaluation.comparison import paired_p_value
from pipeline.evaluation.metrics.sample import OVERALL, Patients, Sample, adjusted_score
from pipeline.evaluation.protocol import converse
from pipeline.evaluation.scoring import suite_metrics
from pipeline.tables.release_schema import ITEMS

PATHS = {"path1": "init 1 1 1.5 2 3 4", "path2": "1 1 2 3", "re-path1": "init 1 1 2 3 4"}


def item(case, turn=0, **columns):
    plain = {
        "suite": "cxreasonbench",
        "task": "t",
        "question": "",
        "options": ["Yes", "No", "I don't know"],
        "answer": ["A"],
        "answer_boxes": [],
    }
    return (
        dict.fromkeys(ITEMS.names)
        | plain
        | {"case_id": case, "patient_id": case, "turn": turn}
        | columns
    )


def case_items(case):
    for path, stages in PATHS.items():
        stages = stages.split()
        for turn, stage in enumerate(stages):
            special = {
                stages[-1]: {"question": "From 0.50? 'Value:'"},
                stages[-2]: {"options": ["0.49 or less", "0.50 or more"]},
                "1.5": {"tests": "consent"},
            }
            yield item(case, turn, path=path, stage=stage, **special.get(stage, {}))


def run(items, scripts):
    """Each case's replies in order. One that runs out fails the test."""
    cases = converse(items, lambda case, _: [scripts[case.first["case_id"]][len(case.verdicts)]], 0)
    assert {case.first["case_id"]: len(case.verdicts) for case in cases} == {
        name: len(s) for name, s in scripts.items()
    }
    sample = Sample(Patients(scripts), cases, lambda case: case.first["patient_id"])
    table = suite_metrics()[items[0]["suite"]].compute(sample)
    return {
        group: {name: each.as_row(2)["value"] for name, each in figures.items()}
        for group, figures in table.items()
    }, cases


@pytest.mark.parametrize(
    ("successes", "trials", "expected"),
    [
        (100, 100, 96.33),
        (50, 100, 45.19),
        (17, 100, 16.89),
        (1, 100, 2.74),
        (1, 1, 36.39),
        (5, 10, 36.83),
        (0, 9, 0),
    ],
)
def test_the_papers_adjusted_score(successes, trials, expected):
    assert round(float(adjusted_score(np.array(successes), np.array(trials))), 2) == expected


def test_the_three_paths():
    good, off = "A. Value: 0.4", "A. Value: 0.6"
    scripts = {
        "all right": [*"AAAAAA", good],
        "wrong at first, and inconsistent": [*"BAAAAA", off],
        "wrong decision": [*"AAAAAA", "B. Value: 0.4"],
        "stops between rounds": "AB",
        "learns": [*"C", *"AAA", good, *"AAAAA", good],
        "refuses, and misses a structure": [*"AAAB", *"BA"],
        "fails the new diagnosis": [*"C", *"AAA", off, "B"],
        "is asked both rounds again": [*"C", *"AAA", good, *"ABA"],
    }
    table, cases = run([each for name in scripts for each in case_items(name)], scripts)
    expected = {
        "path1.declined": 50,
        "path1.completion": 50,
        "path1.depth": (4 + 4 + 3 + 0) / 4,
        "path1.depth_refined": (4 + 2 + 3 + 0) / 4,
        "path1.consistency": 66.67,
        "path1.alignment": 33.33,
        # 2 of 4: the centre is 0.5, and the half-width 0.35.
        "path1.completion_adjusted": 32.5,
        "path1.completion_refined": 21.67,
        "path2.completion": 75,
        "path2.depth": 9 / 4,
        "path2.consistency": 66.67,
        "re-path1.completion": 50,
        "re-path1.depth": 2,
        "re-path1.alignment": 100,
    }
    assert expected.items() <= table[OVERALL].items()
    # Five were asked for the criterion, and three for the decision.
    assert [table["stage", f"path1 {stage}"]["accuracy"] for stage in "14"] == [80, 66.67]
    for case in cases:
        for verdict in case.of_path("re-path1"):
            assert verdict.item["case_id"] not in (
                case.first["case_id"],
                "all right",
                "wrong at first, and inconsistent",
            )


@pytest.mark.parametrize(("values", "consistency"), [("0.1, 0.4", 100), ("0.4, 0.1", 0)])
def test_each_side_is_held_to_its_own_range(values, consistency):
    ranges = [
        f"{side}: {each}" for side in ("Right", "Left") for each in ("0.29 or less", "0.30 or more")
    ]
    items = [
        item("a", 0, path="path1", stage="3", options=ranges, answer=["A", "D"], reply="choices"),
        item("a", 1, path="path1", stage="4", reply="choice", reply_values=["right", "left"]),
    ]
    table, _ = run(items, {"a": ["FINAL ANSWER: A, D", f"Value: {values}\nFINAL ANSWER: A"]})
    assert table[OVERALL]["path1.consistency"] == consistency


def test_chains_and_calibration():
    items = [
        item(case, turn, suite="xpcr", stage=str(turn + 1), tier=tier)
        for case in "ab"
        for turn, tier in enumerate(["resident", "specialist"])
    ]
    table, _ = run(
        items, {"a": ["A Confidence: 0.9", "A. Confidence: 0.4"], "b": ["B. Confidence: 0.9", "A"]}
    )
    assert table[OVERALL] == {
        "chain_completion": 50,
        "accuracy": 75,
        "ece": round((abs(1 - 1.8) + abs(1 - 0.4)) / 3, 2),
        "uncertainty_aware_score": pytest.approx(100 * (1 + 3 * 0.7 + 0 + 3 * 0.7) / 8),
    }
    assert (table["tier", "resident"]["accuracy"], table["stage", "2"]["accuracy"]) == (50, 100)


def test_boxes_with_absent_findings():
    shown = {
        "suite": "cxrbench",
        "options": [],
        "finding": "f",
        "shown_width": 50,
        "shown_height": 50,
        "shown_scale": 0.5,
    }
    items = [item(case, **shown, answer_boxes=[[0, 0, 20, 20]] * (case < "d")) for case in "abcde"]
    replies = [
        "[0,0,10,10] Confidence: 0.9",
        "[0,0,10,6] Confidence: 0.3",
        "none",
        "[5,5,9,9] Confidence: 0.6",
        "none",
    ]
    table, _ = run(items, {case: [reply] for case, reply in zip("abcde", replies, strict=True)})
    assert table[OVERALL] == {
        "iou": 100 * (1 + 0.6 + 0 + 0 + 1) / 5,
        "iou_when_present": 53.33,
        "accuracy_when_absent": 50,
        "average_precision": round(100 * (1 + 2 / 3) / 3, 2),
    }


def test_intervals_resample_patients_and_not_questions():
    def width(per_patient):
        results = [
            (str(patient), patient % 2) for patient in range(100) for _ in range(per_patient)
        ]
        row = (
            Sample(Patients(r[0] for r in results), results, lambda r: r[0])
            .percent(lambda r: r[1])
            .as_row(2)
        )
        return row["high"] - row["low"]

    assert width(1) == width(9) == pytest.approx(2 * 1.96 * 5, abs=1.5)


@pytest.mark.parametrize(("score", "interval"), [(0, (0, 39.03)), (1, (60.97, 100))])
def test_six_patients_who_score_alike_leave_doubt(score, interval):
    # Wilson's bound for none of six is 1.96² / (6 + 1.96²), however often each is asked.
    row = Sample(Patients("abcdef"), list("abcdef" * 3), str).percent(lambda _: score).as_row(2)
    assert (row["low"], row["high"]) == interval


def test_always_none_scores_nothing_on_the_printed_iou():
    shown = {"options": [], "finding": "f", "shown_width": 9, "shown_height": 9, "shown_scale": 1}
    items = [
        item(case, suite="cxrbench", **shown, answer_boxes=[[0, 0, 5, 5]] * (case == "a"))
        for case in "ab"
    ]
    table, _ = run(items, {"a": ["none"], "b": ["none"]})
    printed = [name for name in suite_metrics()["cxrbench"].headlines if "iou" in name]
    assert [table[OVERALL][name] for name in printed] == [0]


def test_the_paired_test():
    assert paired_p_value(dict.fromkeys("abcde", 1) | {"f": 0}) == pytest.approx(2 / 32, abs=0.01)
    assert paired_p_value({"a": 1, "b": -1}) == paired_p_value({}) == 1
