"""Verifying, correcting and adjudicating, through the room's addresses."""

import shutil

import cv2
import numpy as np
import pytest
from typer.testing import CliRunner

from flows.cli import app
from pipeline.audit.room.database import Database
from pipeline.audit.room.links import reader_tokens
from pipeline.common.errors import UsageError
from pipeline.common.resources import DEMO_COHORT
from pipeline.readings.store import Store
from pipeline.readings.table import read_reviews
from pipeline.tables.published import Tables
from tests.support import build, demo_films, findings, grey, items_of, table, write_dicom

TASK = "cardiomegaly"


def normal_heart(out, order="id"):
    film = findings(out, TASK).query("qc_passed and value < 0.46").index[0]
    return {"task": TASK, "image_id": film, "order": order}


def move_for(out, case, ratio):
    rows = table(out, "landmarks").query("task == @TASK and image_id == @case['image_id']")
    x, y = rows.set_index("name")["x"], rows.set_index("name")["y"]
    return {"heart_xmax": [x.heart_xmin + ratio * (x.lung_xmax - x.lung_xmin), y.heart_xmax]}


def reviews(out):
    return {(row["reader"], row["adjudicates"]): row for row in read_reviews(Tables(out))}


def walk(reader, order, task):
    films, case = [], {"task": task}
    while case := reader.get("queue", order=order, **case)["next"]:
        films.append(case["image_id"])
    return films


def test_only_a_readers_own_page_is_served(out, open_room):
    ann, case = open_room(out)[0], normal_heart(out)
    http = ann.http
    for address in ("/", "/docs", "/openapi.json", "/r/secret/", "/r/secret00/overview"):
        assert http.get(f"http://localhost{address}").status_code == 403
    assert http.get("overview", headers={"host": "rebound.example"}).status_code == 403
    assert http.get("overview", headers={"host": "127.0.0.1:9000"}).json()["reader"] == "Ann"

    verdict = {"verdict": "accept", "token": ann.post("case/key", case)["token"]}
    for headers, status in (
        ({"origin": "http://other.example"}, 403),
        ({"origin": "http://localhost:81"}, 403),
        ({"origin": "null"}, 403),
        ({"sec-fetch-site": "same-site"}, 403),
        ({"content-type": "text/plain"}, 415),
    ):
        sent = http.post("case/verdict", params=case, json=verdict, headers=headers)
        assert sent.status_code == status
    assert http.post("case/note", params=case, json={"note": "x" * 200_000}).status_code == 413
    assert Store(out).verdicts() == []

    shutil.copy(demo_films()[0], out.parent / "private.jpg")
    for address in (
        "page/..%2Fapp.py",
        "picture?path=../../../private.jpg",
        "picture?path=../../readings.sqlite",
        f"picture?path={out.parent}/private.jpg",
        f"film?image_id={out.parent}/private.jpg",
    ):
        assert http.get(address).status_code == 404


def test_a_link_lasts_until_it_is_replaced(tmp_path):
    first = reader_tokens(Database(tmp_path), ["Ann  Lee", "Bo"])
    assert list(first) == ["Ann Lee", "Bo"] and len(set(first.values())) == 2
    assert reader_tokens(Database(tmp_path), []) == first
    assert reader_tokens(Database(tmp_path), ["ann lee"], renew=True)["Ann Lee"] != first["Ann Lee"]
    with pytest.raises(UsageError, match="use that name already"):
        reader_tokens(Database(tmp_path), ["Unnamed"])


def test_the_film_comes_whole_and_only_if_it_was_the_one_measured(tmp_path, open_room):
    pixels = cv2.resize(grey(demo_films()[0]), (2200, 2400))
    path = write_dicom(
        tmp_path / "source/big.dcm",
        4095 - pixels.astype(np.uint16) * 16,
        bits=12,
        PhotometricInterpretation="MONOCHROME1",
        PatientName="Private^Person",
    )
    build(path.parent, tmp_path / "out", "findings")
    http = open_room(tmp_path / "out")[0].http
    sent = http.get("film?image_id=big").content
    shown = cv2.imdecode(np.frombuffer(sent, np.uint8), cv2.IMREAD_UNCHANGED)
    assert shown.shape == (2400, 2200) and b"Private" not in sent
    assert np.corrcoef(shown.ravel(), pixels.ravel())[0, 1] > 0.999
    path.write_bytes(demo_films()[1].read_bytes())
    assert "is not the file that was measured" in http.get("film?image_id=big").text


def test_every_queue_leads_to_a_key_and_any_id_to_its_case(out, release, open_room):
    ann, found, items = open_room(out)[0], findings(out, TASK), items_of(release)
    first = found.loc[walk(ann, "priority", TASK)]
    urgent = list(first["abnormal"].ne(False) | first["borderline"])
    assert urgent == sorted(urgent, reverse=True) and len(set(urgent)) == 2
    assert set(first.index) == set(found.query("qc_passed").index)
    assert set(walk(ann, "random", TASK)) == set(items.query("task == @TASK")["image_id"])

    tasks = ann.get("overview")["tasks"]
    assert {each["task"] for each in tasks} >= {*items["task"], *table(out, "findings")["task"]}
    for each in tasks:
        for order in ("priority", "failed"):
            if case := ann.get("queue", order=order, task=each["task"])["next"]:
                key = ann.post("case/key", case)
                assert key["grounds"][0]["lines"]
                assert any("Failed QC" in text for text in key["warnings"]) == (order == "failed")

    item = items.query("suite == 'mmxu'").iloc[0]
    for name in (item["item_id"], item["case_id"].upper()):
        (case,) = ann.get("find", name=name)
        assert (case["task"], case["image_id"]) == (item["task"], item["image_id"])
    assert len(ann.post("case/key", case)["grounds"][0]["films"]) == 2
    assert TASK in {case["task"] for case in ann.get("find", name=f"{found.index[0]}.jpg")}
    assert ann.get("find", name="' or 1=1 --") == []


def test_her_own_answer_counts_only_if_it_came_before_the_key(out, open_room):
    (ann, bo, *_), case = open_room(out), normal_heart(out, "random")
    value = findings(out, TASK)["value"][case["image_id"]]
    asked = ann.get("case", **case)
    assert asked["answers"] == ["Yes", "No", "I cannot tell"]
    assert not asked["films"][0]["geometry"]["points"] and f"{value:.2f}" not in str(asked)
    early = ann.http.post("case/verdict", params=case, json={"verdict": "accept", "token": ""})
    assert early.status_code == 403

    key = ann.post("case/key", case, answer="Yes")
    assert key["keyed_answer"] == "No" and f"{value:.2f}" in key["grounds"][0]["lines"][0]
    ann.judge(case, "reject", answer="No")
    ann.post("case/note", case, note="=too small")
    assert bo.post("case/key", case)["others"] == []
    bo.judge(case, "accept", answer="No")
    rows = reviews(out)
    assert [(row["answer"], row["note"], row["queue"]) for row in rows.values()] == [
        (True, "=too small", "random"),
        (None, "", "random"),
    ]


def test_a_verdict_from_a_tab_that_shows_another_key_is_refused(out, open_room):
    ann, case = open_room(out)[0], normal_heart(out)
    before, moves = ann.post("case/key", case), move_for(out, case, 0.62)
    assert "0.62" in ann.post("case/preview", case, moves=moves)["grounds"][0]["lines"][0]
    assert Store(out).corrections() == []
    assert ann.post("case/landmarks", case, moves=moves)["keyed_answer"] == "Yes"
    stale = {"verdict": "accept", "token": before["token"]}
    assert ann.http.post("case/verdict", params=case, json=stale).status_code == 409
    assert ann.post("case/landmarks", case, restore="heart_xmax")["token"] == before["token"]


def test_a_landmark_that_one_reader_cannot_see_is_a_disagreement(out, open_room):
    (ann, bo, cy, _), case = open_room(out), normal_heart(out)
    ann.judge(case, "accept")
    bo.post("case/key", case)
    bo.post("case/landmarks", case, moves={"heart_xmin": None})
    bo.judge(case, "reject")
    assert cy.get("overview")["disputed"]["open"] == 1


def test_a_disagreement_waits_for_a_persons_ruling(out, open_room):
    (ann, bo, cy, model), case = open_room(out), normal_heart(out)
    ruling = case | {"order": "adjudication"}

    def state():
        disputed = cy.get("overview")["disputed"]
        return reviews(out)["Ann", False]["outcome"], disputed["open"], disputed["total"]

    ann.post("case/key", case)
    ann.post("case/landmarks", case, moves=move_for(out, case, 0.4))
    ann.judge(case, "accept")
    model.judge(case, "reject")
    assert state()[1:] == (0, 0) and cy.post("case/key", ruling)["others"] == []
    # He rejects the very key that she accepted, though on other landmarks.
    bo.judge(case, "reject")
    model.judge(ruling, "accept")
    assert state() == ("disputed", 1, 1)
    opinions = {each["reader"]: each for each in cy.post("case/key", ruling)["others"]}
    assert list(opinions["Ann"]["moves"]) == ["heart_xmax"] and not opinions["Bo"]["moves"]
    cy.judge(ruling, "accept")
    assert state() == ("verified", 0, 1)
    bo.judge(ruling, "reject")
    assert state() == ("verified", 0, 1)
    bo.judge(ruling, "withdrawn")
    cy.judge(ruling, "withdrawn")
    assert state() == ("disputed", 1, 1)
    bo.judge(case, "withdrawn")
    assert state()[1:] == (0, 0)


def test_the_open_room_follows_a_rebuild_and_a_new_review_file(out, release, open_room):
    ann, case = open_room(out)[0], normal_heart(out, "priority")
    ann.judge(case, "accept")
    large = items_of(release).query("task == @TASK and stage == 'init'")
    large = large[large["right"].str[0] == "Yes"].iloc[0]
    (out / "reviews").mkdir()
    (out / "reviews/a.csv").write_text(f"case_id,verdict,reader\n{large['case_id']},accept,ANN\n")
    assert ann.get("queue", **case)["done"] == 2

    build(DEMO_COHORT, out, "findings", rules={TASK: {"threshold": {"PA": 0.31, "AP": 0.31}}})
    key = ann.post("case/key", case)
    assert (key["keyed_answer"], key["verdict"], key["is_lapsed"]) == ("Yes", "accept", True)
    assert ann.get("queue", **case)["done"] == 1


def test_the_command_exports_corrections_and_names_what_is_wrong(out, open_room, tmp_path):
    def read(*arguments):
        return CliRunner().invoke(app, ["read", *map(str, arguments)])

    points = tmp_path / "points.jsonl"
    assert "no corrected points" in read(out, "--export-points", points).output
    assert "holds no finished build" in read(tmp_path).output
    assert read(out, "Ann").exit_code == 2
    ann, case = open_room(out)[0], normal_heart(out)
    ann.post("case/key", case)
    ann.post("case/landmarks", case, moves={"heart_xmax": [300, 310]})
    assert read(out, "--export-points", points).exit_code == 0
    line = f'{{"image_id": "{case["image_id"]}", "left_heart_border": [300.0, 310.0]}}\n'
    assert points.read_text() == line
