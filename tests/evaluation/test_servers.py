"""Runs against a test server that behaves as real ones do."""

import base64
import io
import json
from types import SimpleNamespace

import pandas as pd
import pytest
from PIL import Image
from typer.testing import CliRunner

from flows.cli.main import app
from flows.terminal.scores import scores_text
from pipeline.common.errors import CxrforgeError, UsageError
from pipeline.evaluation.messages import sheet, within_limit
from pipeline.evaluation.models.builtin import unsure
from pipeline.evaluation.models.protocol import Query
from pipeline.evaluation.needs import needs_of
from pipeline.evaluation.options import Options, parse_options
from pipeline.evaluation.run import evaluate
from pipeline.evaluation.scoring import score
from pipeline.questions.mmxu.language_model import Reviewer
from pipeline.release.stored import StoredRelease
from tests.chat_server import Completion, Refusal
from tests.support import items_of

NO_TEMPERATURE = "Unsupported value: 'temperature' does not support 0 with this model."
NOT_BOTH = "`temperature` and `top_p` cannot both be specified for this model."


def served(server, **options):
    plain = {"model": "m", "url": server.url, "suites": ["xpcr"], "limit": 1, "retries": 0}
    return Options(**plain | options)


def images_in(request):
    parts = [p for m in request["messages"] if isinstance(m["content"], list) for p in m["content"]]
    return [part["image_url"]["url"] for part in parts if part["type"] == "image_url"]


@pytest.mark.parametrize(
    ("refused", "message", "samples", "dropped"),
    [
        ({"temperature"}, NO_TEMPERATURE, 1, ["temperature"]),
        ({"temperature", "top_p"}, NOT_BOTH, 2, ["top_p"]),
        ({"max_tokens"}, "'max_tokens' is not supported. Use 'max_completion_tokens'.", 1, []),
    ],
)
def test_a_refused_parameter_is_dropped_and_recorded(
    release, tmp_path, chat_server, refused, message, samples, dropped
):
    chat_server.respond = lambda body: Refusal(message) if refused <= body.keys() else "A"
    scores = evaluate(release, tmp_path, served(chat_server, samples=samples, concurrency=1))
    assert scores.summary["missing"] == 0
    assert len(chat_server.requests) == 1 + samples * scores.summary["replies"]
    assert json.loads((tmp_path / "metrics.json").read_text())["dropped_parameters"] == dropped


def test_the_rewording_model_does_without_temperature(tmp_path, chat_server):
    chat_server.respond = lambda body: Refusal(NO_TEMPERATURE) if "temperature" in body else "Yes"
    settings = SimpleNamespace(url=chat_server.url, model="m", api_key_variable="NO_KEY")
    material = SimpleNamespace(
        settings=SimpleNamespace(language_model=settings),
        tables=SimpleNamespace(build_folder=tmp_path),
    )
    reviewer = Reviewer(material)
    assert [reviewer._ask(prompt) for prompt in "aba"] == ["Yes"] * 3
    assert len(chat_server.requests) == 3
    stored = [json.loads(path.read_text()) for path in tmp_path.rglob("*.json")]
    assert stored == [{"reply": "Yes", "dropped": ["temperature"]}] * 2


def test_extra_fields_a_system_prompt_and_an_image_size(release, tmp_path, chat_server):
    command = ["evaluate", str(release), "--model", "m", "--url", chat_server.url, "--limit", "1"]
    command += ["--suites", "mmxu", "--out", str(tmp_path), "--image-size", "200"]
    command += ["--extra", '{"reasoning_effort": "low", "temperature": null}']
    result = CliRunner().invoke(app, [*command, "--system", "Be brief."])
    assert result.exit_code == 0, result.output
    assert "images of 200 pixels" in result.output.splitlines()[0]
    for body in chat_server.requests:
        assert (body["reasoning_effort"], "temperature" in body) == ("low", False)
        assert body["messages"][0] == {"role": "system", "content": "Be brief."}
        for url in images_in(body):
            assert max(Image.open(io.BytesIO(base64.b64decode(url.split(",")[1]))).size) == 200
    assert "--system Be brief." in CliRunner().invoke(app, command).output


@pytest.mark.parametrize("extra", ["effort=low", "[1]", '{"stream": true}'])
def test_unusable_extra_fields(extra):
    with pytest.raises(UsageError, match="--extra"):
        parse_options(model="m", extra=extra)


@pytest.mark.parametrize(
    ("refusal", "remedy"),
    [
        (Refusal("At most 1 image(s) may be provided in one request."), "--limit-mm-per-prompt"),
        (Refusal("This model's maximum context length is 3744 tokens."), "--max-model-len"),
        (Refusal("Request Entity Too Large", 413), "--max-images"),
    ],
)
def test_a_cap_stops_the_run_with_its_remedy(release, tmp_path, chat_server, refusal, remedy):
    chat_server.respond = lambda body: refusal if len(body["messages"]) > 4 else "A"
    with pytest.raises(CxrforgeError, match=remedy):
        evaluate(release, tmp_path, served(chat_server))
    assert not (tmp_path / "metrics.json").exists()
    assert "may be too low" in scores_text(score(tmp_path))
    chat_server.respond = lambda _: "A"
    assert evaluate(release, tmp_path, served(chat_server)).summary["missing"] == 0


def test_the_default_reply_limit_yields_to_a_small_context(release, tmp_path, chat_server):
    full = Refusal("This model's maximum context length is 8192 tokens.")
    chat_server.respond = lambda body: full if body["max_tokens"] > 6000 else "A"
    assert evaluate(release, tmp_path / "a", served(chat_server)).summary["missing"] == 0
    assert chat_server.requests[-1]["max_tokens"] == 4096
    with pytest.raises(CxrforgeError, match="lower --max-tokens"):
        evaluate(release, tmp_path / "b", served(chat_server, max_tokens=7000))


@pytest.mark.parametrize("limit", [None, 1, 5])
def test_the_stated_needs_hold_on_the_longest_route(release, tmp_path, limit):
    items = {item["item_id"]: item for item in StoredRelease(release).items}
    counts = []

    def guided(turn):
        counts.append(len(turn.images) + sum(len(earlier.images) for earlier, _ in turn.history))
        case = [item for item in items.values() if item["case_id"] == items[turn.id]["case_id"]]
        return unsure(Query([], 0, items[turn.id], case))

    options = Options(model="f", suites=["cxreasonbench"], limit=2, max_images=limit, image_size=64)
    scores = evaluate(release, tmp_path, options, function=guided)
    needs = needs_of([item for case in scores.conversations for item in case.items], options)
    assert min(counts) >= 1
    assert len(counts) <= needs.requests
    assert max(counts) == (limit or max(counts)) <= needs.images
    assert limit or max(counts) > 5


def test_the_film_outlasts_the_overlays():
    shown = [["film"], [], list("abcd"), list("efgh"), []]
    turns = [{"path": "path1", "stage": n, "turn": n, "images": s} for n, s in enumerate(shown)]
    assert within_limit(turns[:4], 5) == {0: ["film"], 3: list("efgh")}
    assert within_limit(turns[:4], 1) == {3: list("efgh")}
    assert within_limit(turns, 4) == {0: ["film"]}


def test_a_sheet_keeps_the_order():
    tiles = []
    for grey in (40, 100, 160, 220):
        Image.new("L", (300, 300), grey).save(content := io.BytesIO(), "JPEG")
        tiles.append(content.getvalue())
    page = Image.open(io.BytesIO(sheet(tuple(tiles), 200))).convert("L")
    centres = [page.getpixel((x, y)) for y in (50, 150) for x in (50, 150)]
    assert centres == pytest.approx([40, 100, 160, 220], abs=3)


@pytest.mark.parametrize(("context", "warns"), [(300, True), (9000, False)])
def test_a_server_that_drops_turns(release, tmp_path, chat_server, context, warns):
    chat_server.respond = lambda b: Completion("A", "stop", min(context, 50 * len(b["messages"])))
    said = []
    evaluate(release, tmp_path, served(chat_server), announce=said.append)
    assert ("OLLAMA_CONTEXT_LENGTH" in said[-1]) == warns
    assert ("OLLAMA_CONTEXT_LENGTH" in scores_text(score(tmp_path))) == warns


def test_cut_off_and_blocked_replies_are_counted_apart(release, tmp_path, chat_server):
    script = [
        Completion(None, "length", 10, 50),
        Completion("Let me think about", "length", 10, 50),
        Refusal("Filtered.", code="content_filter"),
        Completion(None, "content_filter", 10, 0),
        Completion("Hmm.", "stop", 10, 2),
    ]
    chat_server.respond = lambda _: script.pop(0) if script else "A"
    options = {"suites": ["cxrbench"], "limit": 3, "concurrency": 1}
    counts = ("cut_off", "blocked", "unreadable", "prompt_tokens", "completion_tokens")
    first = evaluate(release, tmp_path, served(chat_server, max_tokens=50, **options))
    assert [first.summary[name] for name in counts] == [2, 2, 1, 40, 102]
    assert "--max-tokens" in scores_text(first)
    assert (pd.read_parquet(tmp_path / "verdicts.parquet")["finish_reason"] == "length").sum() == 2

    cut_off = [body["messages"] for body in chat_server.requests[:2]]
    chat_server.requests.clear()
    chat_server.respond = lambda _: Completion("A", "stop", 10, 70)
    evaluate(release, tmp_path, served(chat_server, max_tokens=50, **options))
    assert chat_server.requests == []
    second = evaluate(release, tmp_path, served(chat_server, max_tokens=99, **options))
    assert [body["messages"] for body in chat_server.requests] == cut_off
    assert [second.summary[name] for name in counts] == [0, 2, 1, 60, 242]


@pytest.mark.parametrize(
    ("text", "is_read"),
    [
        ("Option (A) would need a wide heart, whereas", False),
        ("A wide heart would mean (A), but", False),
        ("FINAL ANSWER: A\nThat is because the", True),
        ("(A) It is plain that the", True),
    ],
)
def test_a_cut_off_reply_counts_only_if_it_had_answered(
    release, tmp_path, chat_server, text, is_read
):
    chat_server.respond = lambda _: Completion(text, "length", 10, 50)
    evaluate(release, tmp_path, served(chat_server, suites=["cxrbench"], limit=1))
    assert set(pd.read_parquet(tmp_path / "verdicts.parquet")["readable"]) == {is_read}


def test_training_items_are_scored_only_on_request(release, edited_release, tmp_path):
    trained = edited_release(lambda row: {"split": row["split"].replace("validation", "train")})
    items = items_of(release, "cxrbench")
    for split, expected in ((None, (items["split"] == "test").sum()), ("all", len(items))):
        options = Options(model="oracle", suites=["cxrbench"], split=split)
        assert evaluate(trained, tmp_path / str(split), options).summary["replies"] == expected
