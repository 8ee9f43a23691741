import random

import pytest

from pipeline.common.errors import CxrforgeError
from pipeline.common.resources import DEMO_COHORT
from pipeline.questions.cxreasonbench import stages
from pipeline.release.gate.run import run_gate
from pipeline.release.published_mmxu import read_mmxu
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


def leaks(rows):
    return {leak["guesser"] for leak in run_gate(rows).leaks}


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


def test_a_few_questions_prove_nothing():
    assert leaks(questions(fair, 2, answer=["A"])) == set()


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
