import json
import random
from collections import Counter, defaultdict

import pytest

from pipeline.release.gate.run import run_gate
from pipeline.reports.mentions import read_mentions
from tests.support import material, written

RATES = {
    "Effusion": 0.3,
    "Cardiomegaly": 0.2,
    "Pneumothorax": 0.15,
    "Hernia": 0.1,
    "Fracture": 0.1,
    "Pneumonia": 0.1,
    "Consolidation": 0.1,
}
OPTION_OF = {name: name.lower() for name in RATES} | {"Effusion": "pleural effusion"}
BOX = {"x_min": 100, "y_min": 200, "x_max": 300, "y_max": 500}


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    images, labels, boxes, statuses = [], [], [], {}
    for number in range(1500):
        chance, name = random.Random(number), f"i{number}"
        facts = {
            "patient_id": name,
            "study_id": name,
            "sex": chance.choice("FM"),
            "age_years": chance.randrange(30, 70),
        }
        images.append({"image_id": name, "view": chance.choice(["PA", "PA", "AP"])} | facts)
        images += [{"image_id": f"{name}-side", "view": "LATERAL"} | facts] * (number % 3 == 0)
        own = {
            f: chance.choice(["present"] * 4 + ["uncertain"])
            for f, rate in RATES.items()
            if chance.random() < rate
        }
        statuses[name] = {OPTION_OF[finding]: status for finding, status in own.items()}
        for finding, status in (own or {"No Finding": "present"}).items():
            labels.append(
                {"image_id": name, "finding": finding, "status": status, "origin": "person"}
            )
            boxes += [labels[-1] | BOX] * (
                status == "present" and finding in ("Effusion", "Pneumothorax", "Hernia")
            )
    made = material(tmp_path_factory.mktemp("bench"), images, labels=labels, boxes=boxes)
    return written("cxrbench", made), statuses, made.films


def of(bench, task):
    return [item for item in bench[0].items if item["task"] == task]


def test_what_can_be_made_is_and_the_rest_is_explained(bench):
    assert Counter(item["task"] for item in bench[0].items) == {
        "single_disease": 100,
        "multi_disease": 100,
        "view_classification": 99,
        "view_matching": 100,
        "abnormality_grounding": 100,
        "grounded_diagnosis": 100,
    }
    assert "closed_vqa needs SLAKE" in bench[0].notes[0]
    assert {item["slice"] for item in of(bench, "single_disease")} == {"head", "medium", "tail"}
    assert run_gate(bench[0].items).leaks == []


def test_a_wrong_finding_is_really_wrong(bench):
    family = {"pneumonia": "consolidation", "consolidation": "pneumonia"}
    seen = Counter()
    for item in of(bench, "single_disease") + of(bench, "grounded_diagnosis"):
        own = bench[1][item["image_id"]]
        for option in map(str.lower, item["options"]):
            is_right = [option] == [text.lower() for text in item["right"]]
            if option.startswith("no disease"):
                seen["right"] += is_right
                seen["by chance"] += 1 / len(item["options"])
                assert is_right == (not own)
            else:
                assert (
                    own.get(option) == "present"
                    if is_right
                    else not {option, family.get(option)} & own.keys()
                )
    assert 0 < seen["right"] == pytest.approx(seen["by chance"])


def test_wrong_sets_differ_in_one_finding(bench):
    for item in of(bench, "multi_disease"):
        right = set(item["right"][0].lower().split(", "))
        assert right <= bench[1][item["image_id"]].keys()
        assert sorted(
            len(set(option.lower().split(", ")) - right) for option in item["options"]
        ) == [0, 1, 1, 1]


def test_unmatched_films_are_alike_but_for_the_patient(bench):
    for item in of(bench, "view_matching"):
        first, second = (bench[2][path] for path in item["images"])
        assert (first["study_id"] == second["study_id"]) == (item["right"] == ["Yes"])
        assert (first["sex"], first["split"], second["view"]) == (
            second["sex"],
            second["split"],
            "LATERAL",
        )
        assert abs(first["age_years"] - second["age_years"]) < 5


def test_a_finding_to_locate_is_absent_half_the_time(bench):
    for item in of(bench, "abnormality_grounding"):
        present = item["finding"] in bench[1][item["image_id"]]
        assert item["answer_boxes"] == [[100, 200, 300, 500]] * present
    assert sum(bool(item["answer_boxes"]) for item in of(bench, "abnormality_grounding")) == 50


def test_neither_a_box_nor_a_films_size_tells_the_answer(tmp_path):
    places = {"Cardiomegaly": (350, 400), "Effusion": (420, 300), "Nodule": (200, 60)}
    images, labels, boxes = [], [], {}
    for number in range(240):
        chance, name = random.Random(number), f"i{number}"
        finding = chance.choice([*places, "No Finding"])
        is_bedside = chance.random() < (0.2 if finding == "No Finding" else 0.8)
        view = "AP" if chance.random() < (0.9 if is_bedside else 0.1) else "PA"
        images.append({"image_id": name, "view": view, "width": 1200 if is_bedside else 1000})
        labels.append({"image_id": name, "finding": finding, "status": "present"})
        if finding in places:
            (corner, side), shift = places[finding], chance.randrange(40)
            edges = [corner + shift] * 2 + [corner + shift + side] * 2
            boxes[name] = labels[-1] | dict(zip(BOX, edges, strict=True))
    labels = [row | {"origin": "person"} for row in labels]
    made = material(tmp_path, images, labels=labels, boxes=list(boxes.values()))
    draft = written("cxrbench", made)
    by_clue = defaultdict(Counter)
    for item in draft.items:
        if item["task"] in ("grounded_diagnosis", "view_classification", "single_disease"):
            drawn = draft.pictures.get(item["images"][0], {}).get("overlay")
            width = made.films[item["image_id"]]["width"]
            clue = item["task"], drawn, width, frozenset(item["options"])
            by_clue[clue].update(item["right"])
    for (*_, options), answers in by_clue.items():
        assert set(answers) == options
        assert len(set(answers.values())) == 1
    diagnoses = [item for item in draft.items if item["task"] == "grounded_diagnosis"]
    assert len({item["finding"] for item in diagnoses}) == 4
    for item in (item for item in diagnoses if item["image_id"] in boxes):
        left, top, right, bottom = json.loads(item["details"])["box"]
        own = boxes[item["image_id"]]
        assert left <= own["x_min"] < own["x_max"] <= right
        assert top <= own["y_min"] < own["y_max"] <= bottom


def test_a_mined_no_finding_in_an_ill_patient_is_not_believed(tmp_path):
    names = ["Effusion", "Hernia", "Pneumothorax", "No Finding"]
    labels = [
        {"image_id": name, "finding": name, "status": "present", "origin": "mined"}
        for name in names
    ]
    heart = {"task": "cardiomegaly", "qc_passed": True, "value": 0.42, "uncertainty": 0.02}
    findings = [heart | {"image_id": name} for name in names]

    def tasks(images):
        made = material(tmp_path, images, labels=labels, findings=findings)
        return [(item["task"], item["basis"]) for item in written("cxrbench", made).items]

    images = [{"image_id": name} for name in names]
    assert tasks(images) == [("single_disease", "mined")] * 4
    assert tasks([*images[:3], images[3] | {"patient_id": "Effusion"}]) == []


def test_twins_differ_along_the_named_axis(tmp_path):
    prompts = {}
    for number in range(200):
        chance = random.Random(number)
        words = [
            chance.choice(each)
            for each in (
                ["small", "large"],
                ["left", "right"],
                ["pleural effusion", "pneumothorax", "nodule"],
            )
        ]
        prompts[str(number)] = " ".join(words) if number % 5 else f"no {words[2]}"
    mentions = [
        m._asdict() | {"image_id": name}
        for name, text in prompts.items()
        for m in read_mentions(text)
    ]
    items = written(
        "cxrbench", material(tmp_path, [{"image_id": name} for name in prompts], mentions=mentions)
    ).items
    differences = {"side": {"left", "right"}, "size": {"small", "large"}, "negation": {"no"}}
    assert {item["variant"] for item in items} == {*differences, "finding"}
    for item in items:
        first, second = (set(option.lower().split()) for option in item["options"])
        assert first ^ second == differences.get(item["variant"], first | second)
        assert item["right"][0].lower().split()[-1] in prompts[item["image_id"]]
        assert set(item["right"][0].lower().split()) <= set(prompts[item["image_id"]].split())


def test_imported_questions_are_rebalanced(tmp_path):
    rows = [
        {
            "image_id": str(number),
            "question": question,
            "answer": "yes" if number % 10 == 0 or "chest" in question else "no",
        }
        for number in range(100)
        for question in ("Is there a nodule?", "Is this a chest?")
    ]
    made = material(
        tmp_path, [{"image_id": str(number)} for number in range(100)], source_questions=rows
    )
    assert Counter(
        (item["question"], *item["right"]) for item in written("cxrbench", made).items
    ) == {("Is there a nodule?", "Yes"): 10, ("Is there a nodule?", "No"): 10}
