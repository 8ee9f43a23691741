import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.common.errors import CxrforgeError
from pipeline.common.resources import MARKS
from pipeline.imaging.arrays import bounding_box
from pipeline.segmentation.heatmaps import ladder, read_marks
from pipeline.segmentation.marks import Layout, Mark, mark_rows, marks_from_rows
from pipeline.segmentation.marks_file import read_marks_file
from pipeline.segmentation.protocol import Region
from pipeline.segmentation.sketches import sketch_structures

LAYOUT = Layout((), {"point": "x"}, ("line",), 160, 160)
ROWS, COLUMNS = np.indices((40, 40)) + 0.5
SCALE, CORNER = np.array([10, 20]), np.array([100, 200])


def bell(x, y=None):
    return np.exp(-((COLUMNS - x) ** 2 + (0 if y is None else (ROWS - y) ** 2)) / 0.72) + 1e-20


def decoded(point, line, point_seen=5, line_seen=5):
    layers = np.broadcast_arrays(np.log(point), np.log(line), point_seen, line_seen)
    return read_marks(np.array(layers, np.float32), LAYOUT, SCALE, CORNER)


@given(st.floats(3, 37), st.floats(3, 37))
def test_a_peak_is_found_to_a_tenth_of_a_cell(x, y):
    marks = decoded(bell(x, y), bell(x))
    assert (marks["point"].points[0] - CORNER) / SCALE == pytest.approx([x, y], abs=0.1)
    assert marks["line"].points[:, 0] == pytest.approx(100 + 10 * x, abs=1)
    assert marks["point"].uncertainty[0] < 3


def test_of_two_candidates_the_likelier_wins_and_the_other_shows_as_doubt():
    mark = decoded(3 * bell(10.5, 20) + bell(30.5, 20), bell(5), point_seen=-2)["point"]
    # A quarter of the heat lies 200 pixels off.
    assert (mark.points[0, 0], mark.uncertainty[0]) == pytest.approx((205, 100), abs=1)
    assert (mark.visibility, mark.is_seen) == (pytest.approx(0.119, abs=0.001), False)


def test_a_line_spans_the_rows_on_which_it_is_seen():
    seen = np.where((ROWS > 10) & (ROWS < 30), 5, -5)
    line = decoded(bell(5, 5), bell(ROWS / 2 + 5), line_seen=seen)["line"]
    assert line.points[[0, -1]] == pytest.approx(np.array([[202.5, 410], [297.5, 790]]), abs=1)
    assert not decoded(bell(5, 5), bell(5), line_seen=-5)["line"].is_seen


def test_a_rib_that_leans_to_its_neighbours_row_is_put_back():
    rows = np.arange(10, 52, 6)
    shares = np.eye(64)[rows]
    shares[3] = 0.4 * shares[3] + 0.6 * shares[4]
    assert ladder(shares, np.ones(len(rows))).tolist() == rows.tolist()


def test_marks_survive_the_landmarks_table():
    marks = {
        "right_rib_10": Mark(np.array([[1.0, 2]]), np.array([0.5]), 0.25),
        "spinous_processes": Mark.exact(np.array([[5.0, n] for n in range(12)])),
    }
    back = marks_from_rows(reversed(mark_rows("a", marks)))
    assert back.keys() == marks.keys()
    assert all(np.array_equal(back[name].points, marks[name].points) for name in marks)
    assert back["right_rib_10"].visibility == 0.25


def test_a_sketch_lies_on_its_marks_and_an_unseen_one_is_empty():
    lung = np.zeros((200, 200), bool)
    lung[20:180, 10:190] = True
    drawn = dict.fromkeys(("right_lung", "left_lung", "heart"), Region(lung))
    marks = {
        "trachea_right_wall": Mark.exact(np.array([[90.0, 20], [90, 60]])),
        "trachea_left_wall": Mark.exact(np.array([[104.0, 20], [104, 60]])),
        "aortic_knob": Mark(np.array([[130.0, 55]]), np.zeros(1), 0.1),
    }
    sketched = sketch_structures(marks, drawn)
    assert bounding_box(sketched["trachea"].mask) == (90, 20, 105, 61)
    assert not sketched["aortic_arch"].mask.any()


def test_json_lines_and_csv_give_the_same_marks(tmp_path):
    film = {"image_id": "a", "carina": [5.5, 6], "aortic_knob": None}
    film["spinous_processes"] = [[2, 9], [1, 3]]
    (tmp_path / "a.jsonl").write_text(f"\ufeff{json.dumps(film)}\r\n\r\n")
    (tmp_path / "a.csv").write_text(
        "Image ID;Name;X;Y\na;Carina;5,5;6\na;aortic knob;;\n"
        "a;spinous_processes;2;9\na;spinous_processes;1;3\n"
    )
    for name in ("a.jsonl", "a.csv"):
        (marked,) = read_marks_file(tmp_path / name)
        assert {k: v if v is None else v.tolist() for k, v in marked.points.items()} == {
            "carina": [[5.5, 6]],
            "aortic_knob": None,
            "spinous_processes": [[1, 3], [2, 9]],
        }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            '{"image_id": "a", "carnia": [1, 2]}',
            "line 1: 'carnia' is no mark. Did you mean 'carina'",
        ),
        ('{"image_id": "a", "carina": [[1, 2], [3, 4]]}', r"carina needs one \[x, y\]"),
        ('{"image_id": "a", "carina": [1, NaN]}', "carina needs one"),
        ('{"image_id": "a", "spinous_processes": [[1, 2], [3, 2]]}', "at different heights"),
        ('{"image_id": "a"}\n{"carina": [1, 2]}', "line 2 is not a JSON object with an image_id"),
        ("image_id,name,x,y\na,carina,1,", "line 2: x or y is missing"),
        ("image_id,name,x,y\n", "holds no marks"),
    ],
)
def test_bad_marks_are_refused_with_their_place(text, message, tmp_path):
    (tmp_path / "marks").write_text(text)
    with pytest.raises(CxrforgeError, match=message):
        read_marks_file(tmp_path / "marks")


def test_the_test_set_has_two_readers_and_no_film_that_was_trained_on():
    fresh = read_marks_file(MARKS / "nih_fresh.jsonl")
    assert {marked.reader for marked in fresh} == {"model-a", "model-b"}
    patients = {marked.image_id[:8] for marked in read_marks_file(MARKS / "nih.jsonl")}
    assert patients.isdisjoint(marked.image_id[:8] for marked in fresh)
