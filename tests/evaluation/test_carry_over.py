import json

import pytest
from PIL import Image

from pipeline.common.errors import UsageError
from pipeline.evaluation.options import Options
from pipeline.evaluation.run import evaluate
from tests.chat_server import Completion
from tests.support import items_of


def run(release, out, asked, **options):
    def model(turn):
        asked.append(turn.id)
        return "FINAL ANSWER: A"

    settings = Options(**{"model": "f", "suites": ["mmxu", "xpcr"], "image_size": 64} | options)
    return evaluate(release, out, settings, function=model)


def test_only_what_is_new_is_asked(release, edited_release, tmp_path):
    items = items_of(release).query("suite in ('mmxu', 'xpcr')")
    chain = items[items["case_id"] == items.query("turn == 2")["case_id"].iloc[0]]
    reworded = chain.query("turn == 1")["item_id"].iloc[0]
    new = items.query("path == 'plain'")["item_id"].iloc[0]

    def as_it_was(row):
        return {"question": "In other words?"} if row["item_id"] == reworded else {}

    earlier = edited_release(as_it_was, keep=lambda row: row["item_id"] != new)
    run(earlier, tmp_path / "old", [])
    scores = run(release, tmp_path / "new", asked := [], carry_over=tmp_path / "old")
    # The turns after a changed one have another history.
    assert sorted(asked) == sorted([new, *chain.query("turn >= 1")["item_id"]])
    assert scores.summary["carried_over"] == len(items) - len(asked)
    assert scores.summary["replies"] == len(items)


def test_a_picture_that_was_drawn_anew_is_asked_again(release, edited_release, tmp_path):
    items = items_of(release, "cxreasonbench").query("path == 'path2' and turn == 0")
    case = items.iloc[0]
    copy = edited_release(lambda _: {}, keep=lambda row: row["case_id"] == case["case_id"])

    def asked_by(out, **options):
        asked = []
        settings = Options(model="f", image_size=64, **options)
        evaluate(copy, out, settings, function=lambda turn: asked.append(turn.id) or "I don't know")
        return asked

    first = asked_by(tmp_path / "old")
    Image.new("RGB", (64, 64), "red").save(copy / case["images"][0])
    again = asked_by(tmp_path / "new", carry_over=tmp_path / "old")
    assert again == first[first.index(case["item_id"]) :] != first


def test_cut_off_replies_and_tokens(release, tmp_path, chat_server):
    def served(out, **options):
        chat_server.requests.clear()
        given = {"url": chat_server.url, "suites": ["cxrbench"], "limit": 1, "blind": True}
        return evaluate(release, tmp_path / out, Options(model="m", **given | options)).summary

    replies = iter([Completion("Hm", "length", 10, 8)])
    chat_server.respond = lambda _: next(replies, Completion("A", "stop", 10, 2))
    served("old", max_tokens=8)
    summary = served("new", max_tokens=16, carry_over=tmp_path / "old")
    assert (len(chat_server.requests), summary["cut_off"], summary["prompt_tokens"]) == (1, 0, 10)
    with pytest.raises(UsageError, match="was run with --system None"):
        served("other", system="Be brief.", carry_over=tmp_path / "old")

    path = tmp_path / "old/replies.jsonl"
    entries = [json.loads(line) | {"request": None} for line in path.read_text().splitlines()]
    path.write_text("\n".join(map(json.dumps, entries)))
    with pytest.raises(UsageError, match="older cxrforge"):
        served("other", carry_over=tmp_path / "old")
