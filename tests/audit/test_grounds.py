"""What a key rests on, from small tables whose numbers are worked out here."""

import json

import pytest

from pipeline.audit import words
from pipeline.audit.built import Built, record_build
from pipeline.audit.grounds import ShownFilm, grounds
from tests.support import material


def finding(image_id, task, value, abnormal, uncertainty=0.02):
    about = {"image_id": image_id, "task": task, "value": value, "uncertainty": uncertainty}
    return about | {"abnormal": abnormal, "borderline": False, "qc_passed": True}


def measured(image_id, task, unit, **values):
    about = {"image_id": image_id, "task": task, "unit": unit}
    return [about | {"name": name, "value": value} for name, value in values.items()]


FINDINGS = [
    finding("old", "cardiomegaly", 0.445, False),
    finding("new", "cardiomegaly", 0.5612345678, True, 0.03),
    finding("new", "inclusion", 0.0, True, 0.01) | {"detail": "left apex"},
    finding("new", "mediastinal_widening", 0.2, False),
]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")
    made = material(
        folder,
        [{"image_id": "old"}, {"image_id": "new", "view": "AP"}],
        findings=FINDINGS,
        measurements=measured("new", "cardiomegaly", "px", heart_width=449.2, thoracic_width=800.4)
        + measured("new", "inclusion", "ratio", ratio_apex_left_lung=0.0, lung_aspect=0.9),
    )
    rules = made.rules.model_dump(mode="json")
    record_build(folder, {"source": {"path": "."}, "rules": rules, "release": None})
    return Built(folder)


def case(built, task, evidence, basis="measurement", **details):
    item = {"image_id": "new", "basis": basis, "answer_boxes": [], "details": json.dumps(details)}
    return grounds(built, task, "new", [item | {"evidence": json.dumps(evidence)}])


def pair(measure, change, before, after, basis="measurement"):
    films = {"table": "comparisons", "image_id": "new", "prior_image_id": "old", "region": None}
    values = {"prior_value": before, "value": after}
    return films | values | {"basis": basis, "finding": measure, "change": change}


def test_a_film_that_is_no_case_gets_its_widths_and_its_own_view_s_threshold(built):
    (ground,) = grounds(built, "cardiomegaly", "new")
    assert (ground.title, ground.task) == ("Cardiomegaly: abnormal", "cardiomegaly")
    assert ground.lines == [
        "Cardiothoracic ratio: 0.56 ± 0.03.",
        "Measured: heart 449 px; chest 800 px.",
        "Threshold: abnormal from 0.55 on an AP film.",
    ]
    # Halves round up, as in the criterion.
    assert "0.45 ± 0.02" in grounds(built, "cardiomegaly", "old")[0].lines[0]


def test_a_heart_size_pair_shows_the_margin_of_change_and_both_films(built):
    (ground,) = case(built, "heart_size", [pair("heart_size", "wider", 0.445, 0.5612345678)])
    text = " ".join(ground.lines)
    assert ground.films == [ShownFilm("old", "Earlier"), ShownFilm("new", "Later")]
    assert "Difference: +0.116." in text
    assert "must clearly exceed 0.07, and both uncertainties together (0.05)" in text
    assert "0.55" not in text


def test_lung_volume_shows_nothing_of_inclusion(built):
    boxes = {"prior_box": [0, 0, 100, 80], "current_box": [0, 0, 100, 90]}
    (ground,) = case(built, "lung_volume", [pair("lung_volume", "larger", 0.8, 0.9)], **boxes)
    text = " ".join(ground.lines)
    assert ground.task is None
    assert [film.boxes for film in ground.films] == [[box] for box in boxes.values()]
    assert "height over their width: Earlier film: 0.800 ± 0.03. Later film: 0.900" in text
    assert "must clearly exceed 0.08" in text
    assert "margin" not in text


def test_a_chain_shows_every_finding_that_it_cites_with_the_abnormal_first(built):
    columns = ("image_id", "task", "value", "uncertainty", "abnormal")
    cited = [{"table": "findings"} | {key: FINDINGS[at][key] for key in columns} for at in (3, 2)]
    coverage, mediastinum = case(built, "chest", cited)
    assert coverage.title == "Inclusion of the lungs: abnormal (left apex)"
    assert "Measured: left apex 0.000." in coverage.lines
    assert mediastinum.task == "mediastinal_widening"


def test_an_older_release_s_number_is_not_mixed_with_newer_widths(built):
    cited = {"table": "findings"} | finding("new", "cardiomegaly", 0.61, True)
    text = " ".join(case(built, "cardiomegaly", [cited])[0].lines)
    assert "0.61 ± 0.02" in text
    assert "449" not in text


def test_labels_boxes_and_unknown_tables_are_put_into_words(built):
    labels = [
        {"table": "labels", "image_id": name, "finding": "pleural_effusion", "status": status}
        for name, status in (("old", "absent"), ("new", "present"))
    ]
    change = pair("pleural effusion", "worsened", None, None, "labels")
    _, stated = case(built, "labels", [change, *labels], "labels")
    assert stated.lines == [
        "Earlier. The source labels pleural effusion as absent.",
        "Later. The source labels pleural effusion as present.",
    ]
    box = {"table": "boxes", "image_id": "new", "finding": "mass", "box": [1.23456, 2, 30.7, 40]}
    other = {"table": "implants", "image_id": "new", "lead_length": 1 / 3}
    (ground,) = case(built, "grounding", [box, other], "person")
    assert ground.lines[:2] == [
        "A box marks mass, from (1, 2) to (31, 40).",
        "Lead length: 0.333.",
    ]
    assert ground.films[0].boxes == [box["box"]]


def test_a_number_keeps_the_digits_that_tell_it_from_its_limit():
    shown = words.number(0.92996, 0.93), words.number(0.123456789), words.number(123456.789)
    assert shown == ("0.92996", "0.123", "123,457")
