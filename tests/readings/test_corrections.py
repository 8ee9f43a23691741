import pytest

from pipeline.common.errors import CxrforgeError
from pipeline.common.resources import DEMO_COHORT
from pipeline.qc.rules import load_rules
from pipeline.readings.desk import Desk
from pipeline.readings.training_points import training_points
from pipeline.segmentation.marks_file import read_marks_file
from pipeline.settings import Settings
from pipeline.tables.published import Tables
from tests.support import build, findings, items_of, table

TASK = "cardiomegaly"


def desk(out, **rules):
    return Desk(out, load_rules(Settings(rules=rules)))


def points(out, film):
    rows = table(out, "landmarks").query("task == @TASK and image_id == @film")
    return rows.set_index("name")


def widened(out, film, ratio):
    """The move of the heart's left border that gives this ratio."""
    x, y = points(out, film)["x"], points(out, film)["y"]
    return {"heart_xmax": (x.heart_xmin + ratio * (x.lung_xmax - x.lung_xmin), y.heart_xmax)}


def test_a_correction_reaches_the_next_release_and_can_be_taken_back(demo_copy, tmp_path):
    before = findings(demo_copy, TASK)
    film, hidden = before.query("qc_passed and value < 0.47").sort_values("value").index[:2]
    placed, moves = points(demo_copy, film), widened(demo_copy, film, 0.62)
    room = desk(demo_copy)
    hers = room.move("Ann", TASK, film, moves).finding
    assert (hers["value"], hers["abnormal"]) == (pytest.approx(0.62, abs=1e-4), True)
    assert room.case("Bo", TASK, film).finding["value"] == before["value"][film]
    room.judge("Ann", TASK, film, "accept")
    room.move("Ann", TASK, hidden, {"heart_xmin": None})
    room.move("model:M", TASK, film, widened(demo_copy, film, 0.3))

    summary = build(DEMO_COHORT, demo_copy)
    after, moved = findings(demo_copy, TASK), points(demo_copy, film).loc["heart_xmax"]
    assert summary.segmented == 0
    assert after.loc[film, ["value", "basis", "verified"]].tolist() == [
        hers["value"],
        "reader",
        True,
    ]
    assert (moved["basis"], moved["segmenter_x"]) == ("reader", placed["x"]["heart_xmax"])
    assert not after["qc_passed"][hidden]
    assert "a reader cannot see heart xmin" in set(table(demo_copy, "qc")["reason"])
    items = items_of(summary.release.path, "cxreasonbench").query("task == @TASK")
    opening = items.query("image_id == @film and path == 'path1' and stage == 'init'").iloc[0]
    assert (opening["right"], opening["basis"]) == (["Yes"], "reader")
    assert hidden not in set(items["image_id"])

    (tmp_path / "points.jsonl").write_text(training_points(Tables(demo_copy))[0])
    marks = {each.image_id: each.points for each in read_marks_file(tmp_path / "points.jsonl")}
    assert marks[hidden] == {"right_heart_border": None}
    assert marks[film]["left_heart_border"][0] == pytest.approx(moves["heart_xmax"], abs=0.01)

    room.move("Ann", TASK, film, {}, restore="heart_xmax")
    room.correct("Ann", TASK, hidden, {})
    build(DEMO_COHORT, demo_copy, "findings")
    assert findings(demo_copy, TASK).equals(before)


def test_a_verified_film_keeps_its_key_past_qc_until_the_key_changes(demo_copy):
    film, other = findings(demo_copy, TASK).query("qc_passed and 0.35 < value < 0.47").index[:2]
    strict = {"qc": {"ctr": {"max": 0.3}}}
    room = desk(demo_copy, cardiomegaly=strict)
    assert [row["rule"] for row in room.case("Ann", TASK, film).failed_rules] == ["ctr"]
    room.judge("Ann", TASK, film, "accept")
    room.judge("model:M", TASK, other, "accept")

    def keyed(**more):
        build(DEMO_COHORT, demo_copy, "findings", rules={TASK: strict | more})
        return findings(demo_copy, TASK).query("label.notna()")["qc_passed"].to_dict()

    assert keyed() == {film: False}
    assert keyed(threshold={"PA": 0.31, "AP": 0.31}) == {}


def test_a_move_that_cannot_be_meant_is_refused(demo):
    film = findings(demo, TASK).query("qc_passed").index[0]
    for moves in ({"nose": (1, 1)}, {"heart_xmin": (-5, 1)}, {"heart_xmin": (float("nan"), 1)}):
        with pytest.raises(CxrforgeError, match=r"is no landmark|outside the film"):
            desk(demo).preview("Ann", TASK, film, moves)
