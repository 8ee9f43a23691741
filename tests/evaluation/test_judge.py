import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.evaluation.judge.choices import read_choice
from pipeline.evaluation.judge.numbers import read_boxes, read_confidence, read_values
from pipeline.evaluation.judge.verdict import Verdict, judge, majority

YES_NO = ["Yes", "No", "I don't know"]
FINDINGS = ["Pleural effusion", "No disease detected", "Cardiomegaly", "Cardiomegaly, nodule"]
RANGES = ["0.41 or less", "0.42 to 0.49", "0.50 to 0.57", "0.58 or more"]
IMAGES = ["First image", "Second image", "Third image", "Fourth image", "Need new options"]


@pytest.mark.parametrize(
    ("options", "reply", "expected"),
    [
        *(
            (YES_NO, reply, "B")
            for reply in [
                "B",
                "b.",
                "(b) No",
                " No.",
                "B. No",
                "No, the heart is normal.",
                "**Final answer:** **(B)**",
                "### Answer\nB",
                "FINAL ANSWER:\n\n- B",
                r"So $\boxed{\text{B}}$",
                '{"answer": "B", "confidence": 0.9}',
                "<think>Answer: A</think>B",
                "A large heart would be (A). It is small.\nThe answer is B.",
                "Answer: A. Wait, actually it is B.",
                "FINAL ANSWER: A\nI misread that.\nFINAL ANSWER: B",
                "Final answer: B (the ratio is below 0.50)\nValue: 0.44",
                "I would choose option B because it is small",
                "FINAL ANSWER: B\nIf it were wider, the answer would be A.",
                "The heart is of normal size.\n\nNo",
                "<|begin_of_box|>B<|end_of_box|>",
                "FINAL ANSWER: <|begin_of_box|>B<|end_of_box|>",
                "<answer><|begin_of_box|>B<|end_of_box|></answer>",
                "FINAL ANSWER: B\nValue: <|begin_of_box|>0.44<|end_of_box|>",
                "B<|im_end|>",
                "A careful look at the film suggests B.",
            ]
        ),
        *(
            (YES_NO, reply, "C")
            for reply in ["I don\u2019t know", "I do not know.", "Sorry, I cannot determine that."]
        ),
        *(
            (YES_NO, reply, None)
            for reply in [
                "",
                "A or B",
                "A/B",
                "Answer: (A) No",
                "A chest radiograph is shown.",
                "No effusion is seen.",
                "E",
                "(A) Yes\n(B) No\n(C) I don't know",
                "I'm sorry, I can't help with that.",
                "<think>Answer: A",
                "Option A is wrong.",
                "The answer is A at first sight. FINAL ANSWER: unclear",
                "Yes and no.",
                "<|begin_of_box|>A<|end_of_box|> or <|begin_of_box|>B<|end_of_box|>",
                "The film suggests A or B.",
                "Nothing suggests B.",
                "The shape suggests A. The size suggests B.",
                "This suggests A large heart.",
            ]
        ),
        (FINDINGS, "The film shows a pleural effusion.", "A"),
        (FINDINGS, "There is no pleural effusion.", None),
        (FINDINGS, "No disease detected", "B"),
        (FINDINGS, "Answer: Cardiomegaly, nodule", "D"),
        (RANGES, "The threshold is 0.50. Final answer: 0.42-0.49", "B"),
        (RANGES, "Answer: 0.53", "C"),
    ],
)
def test_one_choice(options, reply, expected):
    assert read_choice(reply, options, several=False) == (expected and {expected})


@pytest.mark.parametrize(
    "reply",
    [
        "A, C",
        "AC",
        "Answer: (a) and (c)",
        "FINAL ANSWER: A. First image, C. Third image",
        "Images 1 and 3",
        "The first and third images.",
        "Final answer:\n- A\n- C",
        '{"answer": ["A", "C"]}',
    ],
)
def test_several_choices(reply):
    assert read_choice(reply, IMAGES, several=True) == {"A", "C"}


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("Value: **0.53**", [0.53]),
        ("Value: 0.53 (threshold 0.50)", [0.53]),
        ("Value: 0.50", [0.5]),
        ("Value: 412/800 = 0.515", [0.515]),
        ("value: 53%", [0.53]),
        ("The ratio is 0.53, above the limit of 0.50. Yes. Confidence: 0.9", [0.53]),
        ("It lies in 0.50 to 0.57.", None),
        ("Either 0.48 or 0.53.", None),
        ("Value: 13.5 cm / 30 cm ≈ 0.45", [0.45]),
        (r"Value: \frac{390}{876} \approx 0.45", [0.45]),
        (r"Value: $\frac{13.5\text{ cm}}{30\text{ cm}} = \boxed{0.45}$", [0.45]),
        ("Value: 390/876 = 0.445 ≈ 0.45", [0.45]),
        ("Value: 412/800 = 0.515 (threshold = 0.50)", [0.515]),
        ("The heart is 13.5 cm and the chest 30 cm, so CTR = 0.45 < 0.50.", [0.45]),
        ("Value: 390/876", None),
        ("Value: 390/876 = 0.45 or 420/876 = 0.48", None),
        ("Value:\n- 0.45\n- 0.48", None),
        ("CTR = 0.45 < 0.50. Measured again, CTR = 0.53 > 0.50.", None),
        ("The chest is 30 cm. If CTR = 0.45 < 0.50, it is normal.", None),
    ],
)
def test_values(reply, expected):
    assert read_values(reply, {0.5}) == expected


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("Value: right 0.21, left 0.34", [0.21, 0.34]),
        ("Value:\n- Right: 0.47\n- Left: 0.46\nFINAL ANSWER: B", [0.47, 0.46]),
        ("Value: Left: 0.46\nRight: 0.47", [0.47, 0.46]),
        ("Value: 668/1409 = 0.47, 553/1183 = 0.47", [0.47, 0.47]),
        ("Value: left 0.20, right 0.47", [0.47, 0.2]),
        ("Value: 0.20 (L), 0.47 (R)", [0.47, 0.2]),
        ("Value: right 0.47 (668/1409), left 0.20 (237/1183)", [0.47, 0.2]),
        ("Value: (0.47, 0.20)", [0.47, 0.2]),
        ("The left share is 0.20 and the right 0.47, both over 0.15.", [0.47, 0.2]),
        ("Value: left 0.20, left 0.47", None),
        ("Value: 0.20 or 0.47", None),
        ("Value: right 0.47", None),
        ("Value: 668/1409", None),
        ("Value: left 0.20, right 0.47; the right is larger", [0.47, 0.2]),
    ],
)
def test_two_values_come_right_then_left(reply, expected):
    assert read_values(reply, {0.15}, 2) == expected


@pytest.mark.parametrize("letter", "ABC")
def test_the_letter_a_is_read_like_any_other(letter):
    for reply, expected in [
        ("Option D is unlikely. Option {} fits best.", {letter}),
        ("Option {} fits best. Option D is unlikely.", {letter}),
        ("Option {} does not fit.", None),
        ("Option {} needs fluid. Option D needs a nodule. Hard to say.", None),
    ]:
        assert read_choice(reply.format(letter), FINDINGS, several=False) == expected, reply


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("**Confidence:** 0.8", 0.8),
        ("confidence 80%", 0.8),
        ("Confidence: 8/10", 0.8),
        ("I am 80% sure", 0.8),
        ("Confidence: 80", 0.8),
        ("Confidence: 0", 0),
        ("Confidence: 8", None),
        ("Confidence: high", None),
    ],
)
def test_confidences(reply, expected):
    assert read_confidence(reply) == expected


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("[10, 20, 30, 40]", [[10, 20, 30, 40]]),
        ("<box>(10,20),(30,40)</box>", [[10, 20, 30, 40]]),
        ('{"x_min": 10, "y_min": 20, "x_max": 30, "y_max": 40}', [[10, 20, 30, 40]]),
        ("[0.1, 0.1, 0.3, 0.2]", [[10, 20, 30, 40]]),
        ("Perhaps [1, 2, 3, 4]. FINAL ANSWER: none", []),
        ("There is no pneumothorax.", []),
        ("[30, 20, 10, 40]", None),
        ("It is at the top.", None),
    ],
)
def test_boxes(reply, expected):
    assert read_boxes(reply, 100, 200) == expected


@pytest.mark.parametrize(
    ("scores", "expected"), [((1, 1, 0), 1), ((1, 0), 0), ((1, -1), -1), ((1, 1, 0, 0, -1), -1)]
)
def test_a_tied_vote_is_never_right(scores, expected):
    assert majority([Verdict({}, "", score, True) for score in scores]).score == expected


@given(
    st.lists(
        st.sampled_from(
            [
                "Answer:",
                "A",
                "(b)",
                "or",
                "and",
                "1",
                ".",
                "0.5",
                "%",
                "[",
                "]",
                ",",
                "\n",
                "Value:",
                "Confidence:",
                "/",
                "first",
                "No",
                "-",
            ]
        ),
        max_size=14,
    )
)
def test_any_reply_is_read_or_refused(words):
    for reply in (" ".join(words), "".join(words)):
        assert (read_choice(reply, IMAGES, several=True) or set()) <= set("ABCDE")
        assert len(read_choice(reply, RANGES, several=False) or "A") == 1
        assert 0 <= (read_confidence(reply) or 0) <= 1
        assert len(read_values(reply, ()) or [0]) == 1
        assert all(len(box) == 4 for box in read_boxes(reply, 9, 9) or [])


@pytest.mark.parametrize(
    ("columns", "chosen", "values"),
    [
        ({"reply": "choices", "reply_values": ["right", "left"]}, ("A", "B"), [0.2, 0.1]),
        ({"reply": "choices", "reply_values": ["left", "right"]}, ("A", "B"), [0.1, 0.2]),
        ({"reply": "choice", "reply_values": []}, (), None),
        # An older release has no such columns.
        (
            {"stage": "2", "question": "Right? Give right then left after 'Value:'."},
            ("A", "B"),
            [0.2, 0.1],
        ),
        ({"reply": None, "reply_values": None}, (), None),
    ],
)
def test_the_columns_say_what_reply_is_wanted(columns, chosen, values):
    item = {"suite": "cxreasonbench", "path": "path1", "stage": "3", "tests": "image"}
    item |= {"question": "Which?", "options": RANGES, "answer": ["A", "B"]}
    verdict = judge(item | columns, "Value: left 0.1, right 0.2\nFINAL ANSWER: A, B")
    assert (verdict.chosen, verdict.values) == (chosen, values)
