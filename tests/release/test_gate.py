import random

import numpy as np
import pytest
from typer.testing import CliRunner

from flows.cli import app
from pipeline.common.errors import CxrforgeError
from pipeline.common.resources import DEMO_COHORT
from pipeline.imaging.drawing.overlay import Overlay, box_outline
from pipeline.imaging.rle import encode_mask
from pipeline.questions.cxreasonbench import stages
from pipeline.release.gate.run import run_gate
from pipeline.release.gate.verdicts import describe_gate, verdict_of, weak_tasks
from pipeline.release.published_mmxu import read_mmxu
from pipeline.release.stored import StoredRelease
from tests.support import build

WORDS = ["apple", "birch", "cedar", "daisy", "elder", "ferns", "gorse", "hazel"]


def questions(make, count=200, **columns):
    """`make` gives a question, its right option and the wrong ones."""
    rows = []
    for number in range(count):
        chance = random.Random(number)
        question, right, *wrong = make(chance)
        options = chance.sample([right, *wrong], len(wrong) + 1)
        row = dict.fromkeys(("suite", "task", "path", "stage"), "x") | {
            "tests": "image",
            "chance": 0.25,
        }
        row |= {"patient_id": str(number), "question": question, "options": options}
        rows.append(row | {"answer": ["ABCDE"[options.index(right)]]} | columns)
    return rows


def leaks(rows, **tables):
    return {leak["guesser"] for leak in run_gate(rows, **tables).leaks}


def right(row):
    return row["options"][ord(row["answer"][0]) - ord("A")]


def conversations(make, count=100, **columns):
    """`make` gives each turn's stage, its options, the right one and any other columns."""
    rows = []
    for number in range(count):
        for turn, (stage, options, key, more) in enumerate(make(random.Random(number))):
            row = {"suite": "x", "task": "x", "path": None, "stage": stage, "tests": "image"}
            row |= {"patient_id": str(number), "case_id": str(number), "turn": turn}
            row |= {"question": "?", "options": options, "chance": 1 / len(options)}
            rows.append(row | {"answer": ["ABCD"[options.index(key)]]} | columns | more)
    return rows


def verdicts(rows, guesser="conversation so far"):
    results = run_gate(rows).results
    return {r["stage"]: r["verdict"] for r in results if r["guesser"] == guesser}


def fair(chance):
    return "Which?", *chance.sample(WORDS, 4)


def longest(chance):
    return "Which?", *(str(chance.random())[:length] for length in (12, 8, 7, 6))


def second_lowest(chance):
    values = sorted(chance.sample(range(100, 999), 4))
    return "Which?", *map(str, [values.pop(1), *values])


def cautious(chance):
    return "Which?", *(
        f"{a} {b}"
        for a, b in zip(["mild", "huge", "vast", "mild"], chance.sample(WORDS, 4), strict=True)
    )


def echoed(chance):
    words = chance.sample(WORDS, 4)
    return f"Is it {words[0]}?", *words


def test_fair_questions_pass():
    assert leaks(questions(fair)) == set()


@pytest.mark.parametrize(
    ("make", "guesser"),
    [
        (longest, "option length"),
        (second_lowest, "option rank"),
        (cautious, "option words"),
        (echoed, "question and option words"),
    ],
)
def test_each_kind_of_leak_is_named(make, guesser):
    assert guesser in leaks(questions(make))


def test_knowledge_is_checked_for_position_only_and_consent_not_at_all():
    assert leaks(questions(echoed, tests="knowledge")) == set()
    assert leaks(questions(fair, tests="knowledge", answer=["C"])) == {"answer letter"}
    assert run_gate(questions(fair, tests="consent", answer=["A"])).results == []


def test_a_guesser_never_learns_from_the_patient_that_it_answers():
    rows = questions(lambda chance: ("Which?", *(f"{chance.random():.8f}" for _ in range(4))), 50)
    assert leaks(rows * 6) == set()


def test_a_few_questions_prove_nothing_either_way():
    gate = run_gate(questions(fair, 2, answer=["A"])).as_manifest()
    assert gate["passed"]
    assert {(r["verdict"], r["fails_from"]) for r in gate["results"]} == {
        ("too few questions", None)
    }
    assert weak_tasks(gate)["x", "x"] == (5, 5)
    assert describe_gate(gate) == "Of 6 trials, 6 had too few questions to tell."
    assert run_gate(questions(fair)).as_manifest()["verdicts"] == {"no leak": 6}


def test_a_result_from_before_verdicts_gets_one():
    old = [{"questions": count, "chance": 0.5, "p_value": 0.7} for count in (4, 400)]
    gate = {"margin": 0.05, "false_alarm_rate": 0.05, "results": old}
    assert [verdict_of(result, gate) for result in old] == ["too few questions", "no leak"]


def _box(kind, chance):
    x = 100 + 200 * kind + chance.uniform(-40, 40)
    return Overlay(segments=box_outline(x, 300, x + 100, 400))


def _patch(kind, chance):
    mask = np.zeros((32, 32), bool)
    mask[: 3 * 2**kind, : chance.randint(8, 10)] = True
    return Overlay(masks=(encode_mask(mask) | {"structure": "heart"},))


@pytest.mark.parametrize("is_fair", [False, True])
@pytest.mark.parametrize(
    ("guesser", "film", "overlay", "source"),
    [
        ("box geometry", None, _box, None),
        ("overlay area", None, _patch, None),
        ("picture size", lambda kind, chance: 900 + 200 * kind + chance.randrange(90), None, None),
        ("picture size", lambda kind, _: [1000, 1003, 1001, 1002][kind], None, None),
        ("source", None, None, str),
    ],
)
def test_what_surrounds_the_film_is_tried(guesser, film, overlay, source, is_fair):
    rows, films, pictures = questions(lambda c: ("Which?", *c.sample(WORDS[:4], 4)), 100), [], []
    for row in rows:
        name = row["patient_id"]
        chance = random.Random(f"film {name}")
        kind = chance.randrange(4) if is_fair else WORDS.index(right(row))
        width = film(kind, chance) if film else 1000
        films.append({"image_id": name, "path": name, "width": width, "height": 1000})
        if overlay:
            recipe = overlay(kind, chance).to_json()
            pictures.append({"path": f"drawn {name}", "image_id": name, "overlay": recipe})
        row |= {"images": [f"drawn {name}" if overlay else name], "source": source and source(kind)}
    assert leaks(rows, films=films, pictures=pictures) == (set() if is_fair else {guesser})


@pytest.mark.parametrize(("stage", "verdict"), [("2", "by design"), ("5", "leak")])
def test_the_largest_overlay_may_be_right_only_where_the_marking_is_the_question(stage, verdict):
    rows, pictures = questions(fair, 60, suite="cxreasonbench", path="path1", stage=stage), []
    for kind in (0, 3):
        recipe = _patch(kind, random.Random(0)).to_json()
        pictures.append({"path": str(kind), "image_id": "film", "overlay": recipe})
    for row in rows:
        row["images"] = ["3" if text == right(row) else "0" for text in row["options"]]
    films = [{"image_id": "film", "path": "film", "width": 1000, "height": 1000}]
    results = run_gate(rows, films=films, pictures=pictures).results
    (result,) = (each for each in results if each["guesser"] == "overlay area")
    assert (result["accuracy"], result["verdict"]) == (1, verdict)


@pytest.mark.parametrize(
    ("ranges", "verdict"),
    [((["1-2"], ["3-4"]), "leak"), ((["1", "2"], ["3", "4"]), "no leak")],
)
def test_stage_3_must_not_repeat_the_diagnosis_and_stage_4_may(ranges, verdict):
    def case(chance):
        label, options = chance.randrange(2), [*ranges[0], *ranges[1]]
        declared = {"chance_with_history": 2 / len(options)}
        yield "init", ["PA", "AP"], ["PA", "AP"][label], {}
        yield "3", options, chance.choice(ranges[label]), declared
        yield "4", ["PA", "AP"], ["PA", "AP"][label], {}

    found = verdicts(conversations(case, suite="cxreasonbench", path="path1"))
    assert (found["3"], found["4"]) == (verdict, "by design")


def chain(chance, is_settled, **declared):
    first = chance.randrange(2)
    for stage in range(4):
        options = WORDS[2 * stage : 2 * stage + 2]
        key = options[first if is_settled else chance.randrange(2)]
        yield str(stage + 1), chance.sample(options, 2), key, declared if stage else {}


def test_a_chain_whose_first_turn_gives_the_rest_fails():
    assert set(verdicts(conversations(lambda c: chain(c, True))).values()) == {"leak"}
    assert "leak" not in verdicts(conversations(lambda c: chain(c, False))).values()


def test_a_suite_cannot_excuse_such_a_chain_by_declaring_it():
    found = verdicts(conversations(lambda c: chain(c, True, chance_with_history=1), 200))
    assert found == dict.fromkeys("234", "by design") | {"all stages": "leak"}


def test_an_earlier_question_that_names_the_answer_is_found():
    def case(chance):
        options = [f"w{chance.randrange(10**6)}" for _ in range(4)]
        key = chance.choice(options)
        yield "1", ["yes", "no"], chance.choice(["yes", "no"]), {"question": f"Is the {key} seen?"}
        yield "2", options, key, {}

    assert verdicts(conversations(case))["2"] == "leak"


def test_the_published_mmxu_leaks(shared_data):
    (result,) = (
        leak
        for leak in run_gate(read_mmxu(shared_data / "MMXU-test.jsonl")).leaks
        if leak["guesser"] == "option words"
    )
    assert (result["questions"], result["chance"]) == (3000, 0.25)
    assert result["accuracy"] == pytest.approx(0.54, abs=0.02)


def test_a_leak_fails_the_build(demo_copy, monkeypatch):
    """The original's defect: one seed for every case."""
    deal = stages.deal
    monkeypatch.setattr(
        stages, "deal", lambda right, wrong, _: deal(right, wrong, random.Random(42))
    )
    with pytest.raises(
        CxrforgeError, match=r"cxreasonbench, .*stage \d: guessing by answer letter gets 100.0%"
    ):
        build(DEMO_COHORT, demo_copy, release={"seed": 1})
    assert [path.name for path in demo_copy.glob("releases/*")] == ["1.0.0"]


def test_a_build_and_the_command_try_what_is_drawn(demo):
    release = demo / "releases/1.0.0"
    results = StoredRelease(release).manifest["gate"]["results"]
    assert {"overlay area", "picture size"} <= {result["guesser"] for result in results}
    said = CliRunner().invoke(app, ["gate", str(release)]).output
    assert said.startswith(f"Of {len(results):,} trials")


def test_earlier_trials_are_used_again_only_for_the_same_questions():
    items = [
        {"suite": "s", "task": "t", "path": None, "stage": None, "tests": "image", "chance": 0.5}
        | {"patient_id": str(n), "question": "?", "options": ["yes", "no"], "answer": ["AB"[n % 2]]}
        for n in range(200)
    ]
    first = run_gate(items)
    assert not first.leaks
    marked = [result | {"accuracy": "from before"} for result in first.results]
    assert run_gate(items, marked).results == marked
    assert run_gate([item | {"answer": ["A"]} for item in items], marked).leaks
