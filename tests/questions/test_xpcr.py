import csv
import json
import random
from collections import Counter

import cv2
import numpy as np
import pytest

from pipeline.common.errors import CxrforgeError
from pipeline.release.exports import export
from pipeline.release.gate.run import run_gate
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


def test_chest_chains_rest_on_the_findings(tmp_path):
    images, findings, truth = [], [], {}
    for number in range(800):
        chance, name = random.Random(number), str(number)
        ratio, cut = chance.choice([0.42, 0.42, 0.42, 0.54, 0.61, 0.7]), chance.random() < 0.2
        knob = 2.15 if ratio < 0.5 and chance.random() < 0.3 else 1.5
        truth[name] = ratio, cut, knob
        images += [
            {"image_id": name},
            {"image_id": f"{name}-side", "patient_id": name, "study_id": name, "view": "LATERAL"},
        ]
        values = {
            "cardiomegaly": (ratio, ratio > 0.5),
            "inclusion": (0, cut),
            "aortic_knob_enlargement": (knob, knob > 2),
        }
        values |= dict.fromkeys(
            ["rotation", "trachea_deviation", "descending_aorta_enlargement"], (0, False)
        )
        for task, (value, abnormal) in values.items():
            findings.append(
                {
                    "image_id": name,
                    "task": task,
                    "value": value,
                    "uncertainty": 0.02,
                    "abnormal": abnormal,
                    "borderline": False,
                }
            )
    rules = {task: {"status": "experimental"} for task in ("inspiration", "mediastinal_widening")}
    rules["aortic_knob_enlargement"] = {"status": "validated", "threshold": {"abnormal_from": 2.0}}
    items = written("xpcr", material(tmp_path, images, rules, findings=findings)).items
    assert run_gate(items).leaks == []
    assert {item["task"] for item in items} == {
        "chest",
        "chest_correspondence",
        "chest_joint_diagnosis",
        "chest_next_examination",
    }
    answers = {
        (item["image_id"], item["stage"]): item["right"][0] for item in items if item["stage"]
    }
    assert Counter(text.split(":")[0] for (_, stage), text in answers.items() if stage == "1") == {
        "Adequate": 50,
        "Inadequate": 50,
    }
    assert {len(item["options"]) for item in items if item["stage"] == "5"} == {4}
    for name in {name for name, _ in answers}:
        ratio, cut, knob = truth[name]
        assert ("cut off" in answers[name, "1"]) == cut
        grade = {0.54: "Mild", 0.61: "Moderate", 0.7: "Severe"}.get(
            ratio, "Mild" if knob > 2 else "None"
        )
        assert answers[name, "5"].startswith(grade)
        assert ("echocardiography" in answers[name, "6"], "CT" in answers[name, "6"]) == (
            ratio > 0.5,
            knob > 2,
        )
