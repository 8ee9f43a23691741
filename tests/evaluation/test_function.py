import threading

import pytest

from pipeline.common.errors import UsageError
from pipeline.evaluation.options import Options
from pipeline.evaluation.run import evaluate
from tests.support import items_of

CHAINS = Options(model="mine", suites=["xpcr"])


def test_a_function_sees_each_turn_and_its_history(release, tmp_path, capfd, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", "not for a function")
    items = {item["item_id"]: item for _, item in items_of(release, "xpcr").iterrows()}
    turns = []

    def knows(turn):
        assert threading.current_thread() is threading.main_thread()
        turns.append(turn)
        return f"{turn.id}\nFINAL ANSWER: {items[turn.id]['answer'][0]}"

    scores = evaluate(release, tmp_path, CHAINS, function=knows)
    assert {row["value"] for row in scores.rows if row["metric"] == "accuracy"} == {100}
    assert sorted(turn.id for turn in turns) == sorted(items)
    assert all(items[turn.id]["question"] in turn.text for turn in turns)
    assert [image.mode for image in turns[0].images] == ["RGB"]
    assert [(turn.id, reply.split("\n")[0]) for turn, reply in turns[5].history] == [
        (turn.id, turn.id) for turn in turns[:5]
    ]
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("threads", [{}, {"concurrency": 3}])
def test_an_exception_propagates_and_finished_replies_are_kept(release, tmp_path, threads):
    options, answered, later = Options(model="mine", suites=["xpcr"], **threads), [], []

    def breaks(turn):
        if len(turn.history) == 3:
            raise ZeroDivisionError
        answered.append(turn.id)
        return "A"

    with pytest.raises(ZeroDivisionError):
        evaluate(release, tmp_path, options, function=breaks)
    evaluate(release, tmp_path, options, function=lambda turn: later.append(turn.id) or "A")
    assert len(answered) >= 3
    assert sorted(answered + later) == sorted(items_of(release, "xpcr")["item_id"])


def test_a_function_must_return_text(release, tmp_path):
    with pytest.raises(UsageError, match="returned NoneType"):
        evaluate(release, tmp_path, CHAINS, function=lambda turn: None)
