import json

import pandas as pd
import pytest

from pipeline.audit.room.refusals import RefusedError
from pipeline.audit.room.sitting import Answer, Sitting, reply_text
from pipeline.evaluation.comparison import compare
from pipeline.evaluation.judge.choices import DONT_KNOW
from pipeline.evaluation.judge.verdict import judge
from pipeline.evaluation.options import Options
from pipeline.evaluation.run import evaluate
from pipeline.evaluation.store import RunFolder
from pipeline.release.rendering import shown_image
from tests.support import items_of

PART = {"suites": ["cxreasonbench", "mmxu"], "limit": 2, "seed": 3}


def test_a_reader_who_answers_as_a_model_does_gets_its_run(out, release, open_room, tmp_path):
    evaluate(release, tmp_path / "model", Options(model="unsure", **PART))
    ann = open_room(out)[0]
    state = ann.post("exams", release=release.name, **PART)
    run, peek = out / state["exam"]["run"], Sitting(release, Options(model="test", **PART))
    while turn := state["turn"]:
        item = peek.next_question(RunFolder(run)).item
        assert (turn["question"], turn["options"]) == (item["question"], item["options"])
        hidden = (item["item_id"], item["case_id"], item["image_id"], *item["images"], '"key')
        assert not any(text in json.dumps(state) for text in hidden)
        if item["turn"] == 0:
            names = turn["pictures"][-1]["names"]
            sent = [ann.http.get(f"exams/1/pictures/{name}").content for name in names]
            assert sent == [shown_image(peek.release, path) for path in item["images"]]
        letters = item["answer"]
        if item["path"] == "path1" and DONT_KNOW in item["options"]:
            letters = [chr(65 + item["options"].index(DONT_KNOW))]
        values = [0.5] * len(turn["values"])
        state = ann.post("exams/1/answer", step=turn["step"], letters=letters, values=values)
        if turn["step"] == 5:
            ann = open_room(out)[0]

    columns = ["conversation", "item_id", "path", "score"]
    hers, its = (pd.read_parquet(each / "verdicts.parquet") for each in (run, tmp_path / "model"))
    assert hers[columns].equals(its[columns]) and "re-path1" in set(hers["path"])
    assert list(compare([run, tmp_path / "model"]).runs) == ["reader:Ann", "unsure"]


def test_an_open_exam_hides_its_keys_and_takes_each_answer_once(out, release, open_room):
    ann, bo, *_ = open_room(out)
    item = items_of(release, "cxreasonbench").iloc[0]
    case = {"task": item["task"], "image_id": item["image_id"]}
    ann.post("case/key", case)
    exam = ann.post("exams", release=release.name, suites=["cxreasonbench"], limit=None)["exam"]
    assert 0 < exam["seen_before"] < exam["cases"]
    assert ann.http.post("case/key", params=case, json={}).status_code == 403
    assert ann.http.get("find", params={"name": item["item_id"]}).status_code == 403
    assert ann.get("queue", order="random", task=item["task"])["total"] == 0
    assert bo.post("case/key", case)["keyed_answer"]
    assert bo.http.get("exams/1").status_code == 404

    def answer(*letters):
        return ann.http.post("exams/1/answer", json={"step": 0, "letters": letters}).status_code

    assert [answer("Z"), answer("A", "B"), answer("A"), answer("B")] == [403, 403, 200, 409]
    ann.post("exams/1/end")
    assert [r.text for r in RunFolder(out / exam["run"]).replies.values()] == ["FINAL ANSWER: A"]
    assert ann.post("case/key", case)["keyed_answer"] and ann.get("exams/1")["turn"] is None


def test_boxes_are_judged_in_the_files_pixels():
    item = {"options": [], "answer_boxes": [[200, 200, 600, 600]], "shown_scale": 0.5}
    item |= {"shown_width": 1024, "shown_height": 1024}

    def judged(*boxes):
        return judge(item, reply_text(item, Answer(step=0, boxes=boxes, confidence=0.8)))

    right = judged([100, 100, 300, 250])
    assert (right.score, right.overlaps, right.confidence) == (1, (0.75,), 0.8)
    assert (judged().score, judged().readable) == (0, True)
    with pytest.raises(RefusedError, match="no area"):
        judged([100, 100, 100, 250])
