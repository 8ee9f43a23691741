import re

import pandas as pd
import pytest

from pipeline.common.resources import DEMO_COHORT, MARKS, WEIGHTS
from pipeline.qc.rules import load_rules
from pipeline.segmentation.backends import open_segmenter
from pipeline.settings import Settings
from pipeline.validation.against_readers import key_checks
from pipeline.validation.check import Check, auc, mean, slope
from pipeline.validation.readers import Readers
from pipeline.validation.results import Results


class Given:
    """Stands for a build or for its readers."""

    def __init__(self, labels, films=None):
        self._rows = pd.DataFrame({"label": labels}, films, dtype=float)

    def findings(self, task):
        return self._rows.assign(abnormal=self._rows["label"] == 1, borderline=False, value=None)


def is_validated(keys, *readers):
    found = Given([label for labels in readers for label in labels], [*range(len(keys))] * 2)
    checks = key_checks("rotation", Given(keys), found)
    return all(check.met for check in checks if check.decides)


def test_only_keys_that_readers_confirm_in_both_halves_validate_a_task():
    truth = [1] * 10 + [0] * 190
    assert is_validated(truth, truth, truth)
    # Right on 95% of films, and never on an abnormal one.
    assert not is_validated([0] * 200, truth, truth)
    assert not is_validated([1] * 12 + [0] * 188, truth, truth)
    assert not is_validated([1] * 7 + [0] * 193, truth, truth)
    unread = [None] * 2 + truth[2:]
    assert is_validated(truth, truth, unread)
    assert not is_validated(truth, unread, unread)
    assert not is_validated(truth, truth, [0] * 3 + truth[3:])


def test_each_status_follows_the_evidence_for_these_very_weights():
    evidence = (WEIGHTS / "validation.md").read_text()
    weights = open_segmenter(Settings().segmenter).fingerprint
    assert f"weights: `{weights}`, split: `test`" in evidence
    for task, rules in load_rules(Settings()).tasks.items():
        deciding = re.findall(rf"^\| {task} \| \*\*.*\| (\S+) \|$", evidence, re.MULTILINE)
        assert len(deciding) == 3
        assert (rules.status == "validated") == (set(deciding) == {"yes"})


def test_trained_networks_take_the_bundled_indices_and_are_never_validated():
    bundled = load_rules(Settings())
    trained = load_rules(Settings.model_validate({"segmenter": {"kind": "trained", "path": "x"}}))
    statuses = {(own.status, trained.tasks[name].status) for name, own in bundled.tasks.items()}
    assert statuses == {("validated", "unvalidated"), ("experimental", "experimental")}
    assert trained.visible_edges
    assert all(trained.tasks[n].threshold == own.threshold for n, own in bundled.tasks.items())


def test_a_readers_marks_go_through_the_tasks_own_code(demo):
    readers = Readers(MARKS / "demo.jsonl", Results(DEMO_COHORT, demo), load_rules(Settings()))
    ratios = readers.findings("cardiomegaly")["value"].dropna()
    assert len(ratios) > 30
    for marked in readers.readings:
        if marked.image_id in ratios:
            x = {name: at[0, 0] for name, at in marked.points.items() if at is not None}
            heart = x["left_heart_border"] - x["right_heart_border"]
            expected = heart / (x["left_chest_wall"] - x["right_chest_wall"])
            assert ratios[marked.image_id] == pytest.approx(expected, abs=1e-4)


def test_validation_figures():
    assert auc([3, 2], [2, 1, 0]) == (pytest.approx(5.5 / 6), 5)
    assert slope([0, 2, 4], [1, 2, 3]) == (pytest.approx(0.5), 3)
    assert Check("a", "b", 0.5, 9, at_most=0.5).met
    assert Check("a", "b", 1.3, 9, 0.75, 1.25).met is False
    assert Check("a", "b", *mean([]), at_least=0).met is False
