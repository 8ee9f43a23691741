import random
import shutil
from collections import Counter
from dataclasses import replace

import pytest

from pipeline.common.errors import CxrforgeError
from pipeline.common.resources import DEMO_COHORT
from pipeline.qc.rules import load_rules
from pipeline.questions import all_suites
from pipeline.questions.mmxu.measured import judge_change
from pipeline.release.gate.run import run_gate
from pipeline.release.key_checks import Facts, wrong_keys
from pipeline.settings import Settings
from pipeline.sources.images_table import image_row, order_visits
from pipeline.sources.listing import Record
from pipeline.training.demo.patients import PATIENTS
from tests.support import build, items_of, material, table, written

CHANGES = ("unchanged", "unchanged", "unchanged", "improved", "worsened")


def test_the_demo_keys_are_what_was_simulated(demo):
    items = items_of(demo / "releases/1.0.0", "mmxu").query("path == 'plain'")
    assert set(items["basis"]) == {"imagenome", "report", "measurement"}
    order = table(demo, "images").set_index("path")["visit_order"]
    for item in items.itertuples():
        prior, current = (
            PATIENTS[int(item.patient_id) - 19_000_001][order[path]] for path in item.images
        )
        drawn = {"imagenome": "effusion_mm", "report": "nodule_mm", "measurement": "ctr"}[
            item.basis
        ]
        growth = getattr(current, drawn) - getattr(prior, drawn)
        assert item.change in (
            ("worsened", "wider")
            if growth > 0
            else ("improved", "narrower")
            if growth
            else ("unchanged",)
        )
    assert "previous radiograph" not in items.to_json()
    assert table(demo, "comparisons")["discard"].isna().sum() == len(items)


@pytest.mark.parametrize(
    ("after", "uncertainty", "expected"),
    [
        (0.60, 0.04, "wider"),
        (0.40, 0.04, "narrower"),
        (0.57, 0.04, None),
        (0.56, 0.01, None),
        (0.575, 0.01, None),
        (0.58, 0.01, "wider"),
        (0.52, 0.04, None),
        (0.51, 0.04, "unchanged"),
    ],
)
def test_a_change_lies_beyond_both_uncertainties_and_the_margin(after, uncertainty, expected):
    measure = load_rules(Settings()).change.measures["heart_size"]
    assert judge_change((0.5, uncertainty), (after, uncertainty), measure) == expected


def stated(folder, patients=300, **release):
    images, statements = [], []
    for patient in range(patients):
        chance = random.Random(patient)
        for visit in range(2):
            images.append(
                {
                    "image_id": f"{patient}-{visit}",
                    "patient_id": str(patient),
                    "visit_order": visit,
                    "previous_study_id": f"{patient}-{visit - 1}",
                }
            )
        for region in ("left lung", "right lung"):
            said = {
                "region": region,
                "finding": chance.choice(["opacity", "nodule"]),
                "change": chance.choice(CHANGES),
            }
            statements.append(
                {"image_id": f"{patient}-1", "basis": "report", "sentence": f"It {said['change']}"}
                | said
            )
    return material(folder, images, release=release, statements=statements)


def test_items_are_balanced_and_pass_the_gate(tmp_path):
    draft = written("mmxu", stated(tmp_path, cases_per_task=144))
    cells = Counter((item["region"], item["finding"], item["change"]) for item in draft.items)
    assert (len(cells), set(cells.values())) == (12, {12})
    assert set(Counter(item["answer"][0] for item in draft.items).values()) == {36}
    assert len({item["image_id"] for item in draft.items}) == 144
    assert len({frozenset(item["options"]) for item in draft.items}) == 1
    assert run_gate(draft.items).leaks == []
    kept = Counter(row["discard"] is None for row in draft.comparisons if row["basis"] == "report")
    assert kept == {True: 144, False: 600 - 144}


def labelled(folder, patients):
    """`patients` gives each one's labels at two visits, and what differs on the later film."""
    images, labels = [], []
    for patient, (*visits, later) in patients.items():
        for visit, statuses in enumerate(visits):
            name, previous = f"{patient}-{visit}", f"{patient}-{visit - 1}"
            film = {"image_id": name, "patient_id": patient, "previous_study_id": previous}
            images.append(
                film | {"visit_order": visit, "day": 12 * visit} | (later if visit else {})
            )
            labels += [{"image_id": name, "finding": f, "status": s} for f, s in statuses.items()]
    return material(folder, images, labels=labels)


def effusion(before, after, **later):
    return *({"Pleural Effusion": status} if status else {} for status in (before, after)), later


def test_labels_give_a_change_only_where_both_films_are_stated(tmp_path):
    there, gone = {"Pleural Effusion": "present"}, {"Pleural Effusion": "absent"}
    made = labelled(
        tmp_path,
        {
            "came": effusion("absent", "present"),
            "went": effusion("present", "absent"),
            "stayed": effusion("present", "present"),
            "never": effusion("absent", "absent"),
            "silent before": effusion(None, "present"),
            "silent after": effusion("present", None),
            "doubted": effusion("uncertain", "present"),
            "study between": effusion("absent", "present", previous_study_id="another"),
            "years later": effusion("absent", "present", day=800),
            "other view": effusion("absent", "present", view="AP"),
            "renamed": (there, gone | {"Lung Opacity": "present"}, {}),
            "lasting": ({"Fracture": "present"}, {"Fracture": "absent"}, {}),
        },
    )
    draft = written("mmxu", made)
    assert {item["patient_id"]: item["right"] for item in draft.items} == {
        "came": ["It is new on the current film"],
        "went": ["It was on the earlier film, and has resolved"],
        "stayed": ["It is on both films"],
        "never": ["It is on neither film"],
    }
    assert all("one, taken 12 days later. " in item["question"] for item in draft.items)
    assert {(item["basis"], item["chance"]) for item in draft.items} == {("labels", 0.25)}
    assert {
        row["image_id"]: row["discard"]
        for row in draft.comparisons
        if row["discard"] and row["basis"] == "labels"
    } == {
        "years later-1": "the films are more than 365 days apart",
        "other view-1": "the films are not of one view",
        "renamed-1": "a film without it has a finding that resembles it",
        "lasting-1": "the finding seldom comes or goes",
    }
    came = next(item for item in draft.items if item["patient_id"] == "came")
    other = "A" if came["answer"] != ["A"] else "B"
    for fault in {"answer": [other]}, {"question": came["question"].replace("12", "13")}:
        assert list(wrong_keys([came | fault], Facts(made.tables, made.rules, {})))


def test_the_interval_is_no_clue(tmp_path):
    chance, patients = random.Random(0), {}
    for number in range(800):
        before, after = (chance.choice(["present", "absent"]) for _ in range(2))
        # As in a hospital: what is on both films was mostly seen again the next day.
        is_soon = chance.random() < (0.8 if before == after else 0.2)
        patients[str(number)] = effusion(before, after, day=1 if is_soon else 100)
    items = written("mmxu", labelled(tmp_path, patients)).items
    cells = Counter((item["change"], "1 day later" in item["question"]) for item in items)
    assert len(cells) == 8
    assert len(items) == 100
    assert max(cells.values()) - min(cells.values()) <= 1


def test_measured_pairs_must_be_comparable(tmp_path, monkeypatch):
    monkeypatch.setattr("pipeline.questions.mmxu.staged_items", lambda *_: [])
    later = {
        "fine": {},
        "other view": {"view": "AP"},
        "tied": {"visit_order": 0},
        "undated": {"visit_order": None},
        "shallow": {"aspect": 0.7},
        "high dome": {"dome_aspect": 0.75},
        "failed": {"qc_passed": False},
        "two ribs more": {"rib_level": 11.0},
        "hidden base": {"failed": ("inclusion", "angle_visibility")},
        "hidden border": {"failed": ("cardiomegaly", "left_heart_border_contrast")},
    }
    images, findings, measurements, qc = [], [], [], []
    for patient, changes in later.items():
        for visit, own in enumerate([{}, changes]):
            row = {
                "image_id": f"{patient}-{visit}",
                "patient_id": patient,
                "visit_order": 3 * visit,
                "qc_passed": True,
                "aspect": 0.9,
            } | own
            images.append(row)
            findings.append(
                row | {"task": "cardiomegaly", "value": 0.4 + 0.2 * visit, "uncertainty": 0.02}
            )
            measurements += [
                row | {"task": "inclusion", "name": name, "value": row.get(name, row["aspect"])}
                for name in ("lung_aspect", "dome_aspect", "lung_symmetry")
            ]
            ribs = {"task": "inspiration", "name": "rib_level", "value": row.get("rib_level", 9.0)}
            measurements.append(row | ribs)
            if "failed" in own:
                task, rule = own["failed"]
                qc.append(row | {"task": task, "rule": rule, "passed": False})
    tables = {"findings": findings, "measurements": measurements, "qc": qc}
    draft = written("mmxu", material(tmp_path, images, **tables))
    assert [(row["image_id"], row["change"]) for row in draft.comparisons if row["change"]] == [
        ("fine-1", "wider")
    ]


def test_a_study_that_is_absent_still_comes_between():
    def record(day, patient="p"):
        return Record(f"{patient}{day}", "", patient_id=patient, day=day)

    rows = [
        image_row(each, {})
        for each in (record(1), record(3), record(4), record(1, "q"), record(2, "q"))
    ]
    order_visits(rows, [record(2), record(None, "q")])
    assert [row["previous_study_id"] for row in rows] == [None, "p2", "p3", None, None]
    assert [row["visit_order"] for row in rows] == [0, 1, 2, 0, 1]


def test_graphs_from_a_zip_and_broken_files(demo, demo_copy, tmp_path):
    source = shutil.copytree(
        DEMO_COHORT, tmp_path / "source", ignore=shutil.ignore_patterns("chest-imagenome")
    )
    graphs = shutil.copytree(DEMO_COHORT / "chest-imagenome", tmp_path / "graphs")
    settings = {"annotations": {"imagenome": shutil.make_archive(tmp_path / "all", "zip", graphs)}}
    build(source, demo_copy, "findings", **settings)
    assert table(demo_copy, "statements").equals(table(demo, "statements"))

    next(graphs.rglob("*.json")).write_text('{"objects": [')
    next(source.rglob("s*.txt")).write_bytes(bytes(range(256)))
    summary = build(
        source,
        demo_copy,
        "findings",
        annotations={"imagenome": graphs},
        errors={"max_files": 0, "max_share": 0},
    )
    assert summary.errors == {"broken_report": 1, "broken_scene_graph": 1}
    assert table(demo_copy, "findings").equals(table(demo, "findings"))
    with pytest.raises(CxrforgeError, match="holds no scene graphs"):
        build(source, demo_copy, annotations={"imagenome": tmp_path / "unmounted"})


def test_a_language_model_rewords_and_checks_once(tmp_path, chat_server):
    def respond(body):
        prompt = body["messages"][0]["content"]
        if prompt.startswith("Reword"):
            return (
                "Has it improved?"
                if "nodule" in prompt
                else f"Kindly: {prompt.partition('Question: ')[2]}"
            )
        return "No" if "left lung" in prompt else "Yes."

    chat_server.respond = respond
    made = stated(
        tmp_path, 40, language_model={"url": chat_server.url, "model": "m", "check": True}
    )
    items = written("mmxu", made).items
    assert {(item["region"], item["finding"], "Kindly" in item["question"]) for item in items} == {
        ("right lung", "opacity", True),
        ("right lung", "nodule", False),
    }
    asked = len(chat_server.requests)
    assert written("mmxu", made).items == items
    assert len(chat_server.requests) == asked


def test_credentialed_reports_stay_on_this_machine(tmp_path, chat_server, monkeypatch):
    monkeypatch.setattr("pipeline.questions.mmxu.language_model.is_local", lambda _: False)
    made = stated(
        tmp_path, 40, language_model={"url": chat_server.url, "model": "m", "check": True}
    )
    with pytest.raises(CxrforgeError, match="allow_remote"):
        all_suites()["mmxu"].write(replace(made, restricted=True))
    assert chat_server.requests == []
