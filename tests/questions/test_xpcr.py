import csv
import json
import random

import cv2
import numpy as np
import pytest

from pipeline.common.errors import CxrforgeError
from pipeline.release.exports import export
from tests.support import build, items_of, material, table, written

EYE = {
    "quality": ["Good", "good ", "Blurred"],
    "region": ["Macula", "Optic disc", "Periphery"],
    "lesion": ["Drusen", "Haemorrhage", "Cupping", "None"],
    "diagnosis": ["AMD", "DR", "Glaucoma"],
    "grade": ["Mild", "Moderate", "Severe"],
}
STEPS = {"Mild": "Observe", "Moderate": "Refer to", "Severe": "Refer urgently"}


@pytest.fixture(scope="module")
def eyes(tmp_path_factory):
    """Two coloured squares for each patient: simulated, and nothing like an eye."""
    source, rows = tmp_path_factory.mktemp("eyes"), {}
    for patient in range(60):
        chance = random.Random(patient)
        shared = {
            "diagnosis": chance.choice(EYE["diagnosis"]),
            "patient_id": patient,
            "study_id": patient,
        }
        for modality in chance.sample(["EP", "CFP", "retcam", "OCT", "FFA", "ICGA"], 2):
            path = f"{patient}-{modality}.png"
            pixels = np.random.default_rng(len(rows)).integers(0, 60, (40, 40, 3), np.uint8)
            cv2.imwrite(str(source / path), pixels + np.array([0, 0, 190], np.uint8))
            rows[path] = (
                {"path": path, "modality": modality}
                | {k: chance.choice(v) for k, v in EYE.items()}
                | shared
            )
    with (source / "manifest.csv").open("w", newline="") as file:
        manifest = csv.DictWriter(file, list(rows[path]))
        manifest.writeheader()
        manifest.writerows(rows.values())
    out = tmp_path_factory.mktemp("built")
    return build(source, out), rows, source


def test_an_eye_manifest_gives_chains_with_no_segmentation(eyes):
    summary, rows, _ = eyes
    assert (summary.segmented, len(table(summary.out, "findings"))) == (0, 0)
    chains = items_of(summary.release.path).query("task == 'eye'")
    assert chains["case_id"].nunique() > 50
    for _, turns in chains.sort_values("turn").groupby("case_id"):
        row, answers = rows[turns["images"].iloc[0][0]], turns["right"].str[0].tolist()
        assert [text.lower() for text in answers[:5]] == [
            row[column].strip().lower() for column in EYE
        ]
        assert answers[5].startswith(STEPS[row["grade"]])
        assert turns["tier"].tolist() == ["resident"] * 2 + ["attending"] * 2 + ["specialist"] * 2
        for number, question in enumerate(turns["question"]):
            assert not any(answer in question for answer in answers[number:])


def test_the_three_kinds_across_modalities(eyes):
    summary, rows, _ = eyes
    items = items_of(summary.release.path).query("task != 'eye'")
    assert set(items["task"]) == {
        "eye_correspondence",
        "eye_joint_diagnosis",
        "eye_next_examination",
    }
    for item in items.itertuples():
        first = rows[item.images[0]]
        (second,) = (
            row
            for row in rows.values()
            if row["patient_id"] == first["patient_id"] and row is not first
        )
        expected = {
            "eye_correspondence": f"{first['lesion']} on the first image; "
            f"{second['lesion']} on the second",
            "eye_joint_diagnosis": first["diagnosis"],
            "eye_next_examination": second["modality"],
        }
        assert item.right[0].lower() == expected[item.task].lower()
        assert first["modality"].lower() not in [option.lower() for option in item.options]


def test_the_export_keeps_colour(eyes, tmp_path):
    export(eyes[0].release.path, "xpcr", tmp_path, with_source_images=True)
    assert {path.name for path in tmp_path.glob("images/*")} == {
        "EP",
        "CFP",
        "RetCam",
        "OCT",
        "FFA",
        "ICGA",
    }
    case = json.loads((tmp_path / "annotations/test.json").read_text())[0]
    blue, _, red = cv2.imread(str(tmp_path / case["images"][0])).mean(axis=(0, 1))
    assert red > blue + 150


def test_a_chain_of_ones_own(eyes, tmp_path):
    stage = '[[stages]]\ncolumn = "{}"\ntier = "resident"\nquestion = ["{}"]\n'
    path = tmp_path / "short.toml"
    path.write_text(
        'name = "short"\n' + stage.format("Region", "Where?") + stage.format("lesion", "What?")
    )
    items = items_of(build(eyes[2], tmp_path / "out", release={"chains": [path]}).release.path)
    assert set(items.query("task == 'short'")["question"]) == {"Where?", "What?"}
    path.write_text(path.read_text().replace("What?", "{{ ''.__class__.__mro__ }}"))
    with pytest.raises(CxrforgeError, match="The chain 'short' cannot fill"):
        build(eyes[2], tmp_path / "out", release={"chains": [path]})


def fundus_items(folder, cells):
    images = [{"image_id": str(n), "modality": "CFP"} for n in range(len(cells))]
    attributes = [
        {"image_id": str(n), "name": name, "value": value}
        for n, own in enumerate(cells)
        for name, value in own.items()
    ]
    return written("xpcr", material(folder, images, attributes=attributes))


def test_a_manifest_with_few_columns_gives_the_stages_that_it_can(tmp_path):
    grades = [0] * 200 + [1, 2, 3, 4] * 15
    draft = fundus_items(tmp_path, [{"quality": "Good", "grade": str(each)} for each in grades])
    assert {(i["stage"], i["turn"], i["tests"], len(i["images"])) for i in draft.items} == {
        ("5", 0, "image", 1),
        ("6", 1, "knowledge", 0),
    }
    asked = [item for item in draft.items if item["stage"] == "5"]
    assert all(item["right"] == [str(grades[int(item["image_id"])])] for item in asked)
    assert len(asked) == 100
    assert sum(item["right"] == ["0"] for item in asked) <= 50
    notes = " ".join(draft.notes)
    assert "260 images have no lesion" in notes
    assert "every image has the same quality" in notes


def test_a_stage_that_a_manifest_settles_is_not_said_to_test_the_image(tmp_path):
    diagnoses = {"Drusen": "AMD", "Cupping": "Glaucoma", "Exudates": "DR"}
    cells = [{"lesion": lesion, "diagnosis": diagnoses[lesion]} for lesion in [*diagnoses] * 20]
    draft = fundus_items(tmp_path, cells)
    assert len(draft.items) == 120
    assert {(i["variant"], i["tests"]) for i in draft.items} == {
        ("lesion", "image"),
        ("diagnosis", "knowledge"),
    }
