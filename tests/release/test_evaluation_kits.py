"""The exports for lmms-eval and VLMEvalKit. The kits themselves run under `make test-kits`."""

import ast
import base64

import pandas as pd
import pytest

from pipeline.common.resources import DEMO_COHORT
from pipeline.release.exports import export
from pipeline.release.exports.lmms_eval_functions import process_results
from tests.support import items_of

NEEDS_KIT = "needs the kit, which `make test-kits` installs"


@pytest.fixture
def pairs(demo):
    return items_of(demo / "releases/1.0.0", "mmxu").query("path == 'plain'")


def test_the_tsv_reads_with_pandas_defaults(demo, pairs, tmp_path):
    export(demo / "releases/1.0.0", "vlmevalkit", tmp_path, with_source_images=True)
    (path,) = tmp_path.glob("cxrforge_mmxu_1_0_0_*.tsv")
    rows = pd.read_csv(path, sep="\t")
    assert [[row[row["answer"]]] for _, row in rows.iterrows()] == list(pairs["right"])
    assert [base64.b64decode(image)[:2] for image in ast.literal_eval(rows["image"][0])] == [
        b"\xff\xd8"
    ] * 2


@pytest.mark.parametrize(
    ("reply", "score"),
    [
        ("B", 1),
        ("(B) No", 1),
        ("The answer is B.", 1),
        ("no.", 1),
        ("A", 0),
        ("Both could be", 0),
        ("", 0),
    ],
)
def test_lmms_eval_scoring_never_guesses(reply, score):
    assert process_results({"options": ["Yes", "No"], "answer": ["B"]}, [reply]) == {
        "accuracy": score
    }


def test_lmms_eval_loads_it(demo, pairs, tmp_path):
    tasks = pytest.importorskip("lmms_eval.tasks", reason=NEEDS_KIT)
    export(demo / "releases/1.0.0", "lmms-eval", tmp_path)
    manager = tasks.TaskManager(include_path=str(tmp_path), include_defaults=False)
    (task,) = tasks.get_task_dict(["cxrforge_mmxu_test"], manager).values()
    document, expected = task.test_docs()[0], pairs.query("split == 'test'").iloc[0]
    assert expected["question"] in task.doc_to_text(document)
    assert [image.mode for image in task.doc_to_visual(document)] == ["RGB"] * 2
    assert task.process_results(document, list(expected["answer"])) == {"accuracy": 1}


@pytest.mark.parametrize("embedded", [False, True])
def test_vlmevalkit_loads_it(demo, pairs, tmp_path, monkeypatch, embedded):
    monkeypatch.setenv("LMUData", str(tmp_path))
    kit = pytest.importorskip("vlmeval.dataset", reason=NEEDS_KIT)
    export(demo / "releases/1.0.0", "vlmevalkit", tmp_path, with_source_images=embedded)
    (path,) = tmp_path.glob("cxrforge_mmxu_*.tsv")
    *images, text = kit.build_dataset(path.stem).build_prompt(0)
    assert pairs["question"].iloc[0] in text["value"]
    places = [(DEMO_COHORT / name).stem for name in pairs["images"].iloc[0]]
    assert [(DEMO_COHORT / image["value"]).stem for image in images] == places
    assert all((DEMO_COHORT / image["value"]).is_file() for image in images)
