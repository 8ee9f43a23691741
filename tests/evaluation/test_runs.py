import itertools
import json
import shutil
import time

import pandas as pd
import pytest
from typer.testing import CliRunner

from flows.cli.main import app
from pipeline.common.errors import CxrforgeError, UsageError
from pipeline.common.remote import is_local
from pipeline.common.resources import DEMO_COHORT
from pipeline.evaluation.options import Options
from pipeline.evaluation.run import evaluate
from pipeline.evaluation.scoring import score
from pipeline.release.exports import export
from tests.support import items_of

KEY = "sk-not-a-real-key"


def overall(scores):
    return {(r["suite"], r["metric"]): r["value"] for r in scores.rows if r["by"] == "overall"}


def images_in(request):
    return [
        part
        for m in request["messages"]
        if isinstance(m["content"], list)
        for part in m["content"]
        if part["type"] == "image_url"
    ]


def served(server, **options):
    return Options(**{"model": "m", "url": server.url, "suites": ["mmxu"], "retries": 0} | options)


@pytest.mark.parametrize(
    ("model", "paths"), [("oracle", ["path1"]), ("unsure", ["path2", "re-path1"])]
)
def test_those_who_know_score_in_full(full_release, tmp_path, model, paths):
    scores = evaluate(full_release, tmp_path, Options(model=model))
    figures = overall(scores)
    assert scores.summary["unreadable"] == scores.summary["missing"] == 0
    for path in ("path1", "path2", "re-path1"):
        for name in ("completion", "consistency"):
            assert figures["cxreasonbench", f"{path}.{name}"] == (100 if path in paths else None)
    assert (
        figures["mmxu", "accuracy"]
        == figures["cxrbench", "accuracy"]
        == figures["xpcr", "chain_completion"]
        == 100
    )


def test_scoring_again_gives_the_same_bytes_and_runs_compare(release, tmp_path):
    for name, model, concurrency in (("a", "random", 1), ("b", "random", 5), ("c", "oracle", 2)):
        evaluate(release, tmp_path / name, Options(model=model, concurrency=concurrency))
    first = (tmp_path / "a/metrics.json").read_bytes()
    (tmp_path / "b/metrics.json").unlink()
    assert CliRunner().invoke(app, ["score", str(tmp_path / "b")]).exit_code == 0
    assert (tmp_path / "b/metrics.json").read_bytes() == first

    result = CliRunner().invoke(
        app, ["compare", *(str(tmp_path / name) for name in "abc"), "--out", str(tmp_path)]
    )
    assert result.exit_code == 0, result.output
    tested = (
        pd.read_csv(tmp_path / "comparison.csv")
        .dropna(subset="p_value")
        .query("suite == 'cxreasonbench'")
    )
    assert list(tested["p_value"]) == [1, pytest.approx(0, abs=0.01)]
    assert (tmp_path / "dropout.png").read_bytes()[1:4] == b"PNG"


def test_a_failed_request_is_asked_again_and_no_other(release, tmp_path, chat_server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    statuses = itertools.cycle(
        [500, "A", "", 429, {"content": None, "refusal": "I can't help."}, "B", "A"]
    )
    chat_server.respond = lambda _: next(statuses)
    first = evaluate(release, tmp_path, served(chat_server, concurrency=1))
    assert first.summary["missing"] > 0
    assert first.summary["unreadable"] > 0
    assert KEY not in str(first.notes)

    with (tmp_path / "replies.jsonl").open("a") as file:
        file.write('{"conversation": "cut sho')
    chat_server.requests.clear()
    chat_server.respond = lambda _: "A"
    second = evaluate(release, tmp_path, served(chat_server))
    assert (second.summary["missing"], second.summary["replies"]) == (
        0,
        len(items_of(release, "mmxu")),
    )
    assert len(chat_server.requests) == second.summary["replies"] - first.summary["replies"]
    assert score(tmp_path).summary == second.summary
    assert chat_server.keys == {f"Bearer {KEY}"}
    assert not any(KEY.encode() in path.read_bytes() for path in tmp_path.iterdir())
    with pytest.raises(UsageError, match="--blind False"):
        evaluate(release, tmp_path, served(chat_server, blind=True))


def test_back_off_time_outs_and_a_wrong_key(release, tmp_path, chat_server):
    statuses = itertools.cycle([429, 503, "A"])
    chat_server.respond = lambda _: next(statuses)
    assert (
        evaluate(
            release, tmp_path / "a", served(chat_server, retries=2, concurrency=1, limit=1)
        ).summary["missing"]
        == 0
    )
    chat_server.respond = lambda _: time.sleep(1) or "A"
    slow = evaluate(release, tmp_path / "b", served(chat_server, timeout=0.05, limit=1))
    assert (slow.summary["missing"], slow.summary["replies"]) == (slow.summary["cases"], 0)
    chat_server.respond = lambda _: 401
    with pytest.raises(CxrforgeError, match="right key in OPENAI_API_KEY"):
        evaluate(release, tmp_path / "c", served(chat_server))


def test_a_run_with_no_reply_gives_way_to_the_next(release, tmp_path, chat_server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    chat_server.respond = lambda body: "A" if body["model"] == "mock" else 404
    with pytest.raises(CxrforgeError) as failure:
        evaluate(release, tmp_path, served(chat_server, model="mok"))
    # The test server's reason is the header that it was sent.
    assert 'answered 404 ("Bearer ***"). Check --model' in str(failure.value)
    assert KEY not in str(failure.value)

    summary = evaluate(release, tmp_path, served(chat_server, model="mock", limit=1)).summary
    assert (summary["model"], summary["missing"]) == ("mock", 0)
    with pytest.raises(UsageError, match="--model mock"):
        evaluate(release, tmp_path, served(chat_server, model="mok", limit=1))


def test_chains_carry_the_models_own_answers(release, tmp_path, chat_server):
    chat_server.respond = lambda body: f"Turn {len(body['messages']) // 2}. FINAL ANSWER: A"
    evaluate(release, tmp_path, served(chat_server, suites=["xpcr"], samples=2))
    last = max(chat_server.requests, key=lambda body: len(body["messages"]))
    assert [m["content"][:6] for m in last["messages"] if m["role"] == "assistant"] == [
        f"Turn {n}" for n in range(1, 6)
    ]
    assert (len(images_in(last)), last["temperature"], last["top_p"]) == (1, 0.7, 0.95)
    assert "Confidence:" in last["messages"][-1]["content"]
    assert len(chat_server.requests) == 2 * len(items_of(release, "xpcr"))


def test_credentialed_films_leave_the_machine_only_when_allowed(
    release, tmp_path, chat_server, monkeypatch
):
    restricted = shutil.copytree(release, tmp_path / "release")
    manifest = json.loads((release / "manifest.json").read_text())
    (restricted / "manifest.json").write_text(json.dumps(manifest | {"restricted": True}))
    monkeypatch.setattr("pipeline.evaluation.run.is_local", lambda _: False)
    with pytest.raises(UsageError, match="--allow-remote"):
        evaluate(restricted, tmp_path / "a", served(chat_server))
    evaluate(restricted, tmp_path / "b", served(chat_server, blind=True))
    assert chat_server.requests
    assert not any(map(images_in, chat_server.requests))
    evaluate(restricted, tmp_path / "c", served(chat_server, allow_remote=True, limit=1))
    assert any(map(images_in, chat_server.requests))


@pytest.mark.parametrize(
    ("url", "local"),
    [
        ("http://localhost:8/v1", True),
        ("http://[::1]/", True),
        ("http://localhost.example/", False),
        ("http://127.0.0.1@host.example/", False),
    ],
)
def test_what_counts_as_this_machine(url, local):
    assert is_local(url) == local


def test_a_file_in_mmxus_shape_with_the_users_images(release, tmp_path, chat_server):
    export(release, "mmxu", tmp_path / "mmxu")
    questions = tmp_path / "mmxu/MMXU-test.jsonl"
    entries = list(map(json.loads, questions.read_text().splitlines()))
    scores = evaluate(
        questions, tmp_path / "run", served(chat_server, source=DEMO_COHORT / "files")
    )
    assert overall(scores)["mmxu", "accuracy"] == round(
        100 * sum(e["answer"] == "A" for e in entries) / len(entries), 2
    )
    assert {len(images_in(request)) for request in chat_server.requests} == {2}


def test_the_published_mmxu_by_change_and_region(shared_data, tmp_path):
    scores = evaluate(shared_data / "MMXU-test.jsonl", tmp_path, Options(model="oracle"))
    counts = {row["group"]: row["n"] for row in scores.rows}
    assert (counts["worsened"], counts["right lung"], counts["upper mediastinum"]) == (
        1000,
        922,
        45,
    )
    assert sum(row["by"] == "region" for row in scores.rows) == 24
