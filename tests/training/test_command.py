"""`cxrforge train` on a few simulated films."""

import json
import re
import shutil
import tomllib

import cv2
import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from flows.cli.main import app
from pipeline.common.resources import PROJECTION, WEIGHTS
from pipeline.segmentation.marks_file import read_marks_file
from pipeline.training.own_films import own_course
from pipeline.training.simulation.anatomy import Anatomy
from pipeline.training.simulation.phantom import frontal_phantom
from pipeline.training.simulation.projector import load_projection
from tests.support import build, findings, table


def train(*arguments):
    return CliRunner().invoke(app, ["train", *map(str, arguments)])


def test_fine_tuning_moves_a_mark_on_a_held_out_patient(small_source, tmp_path):
    build(small_source, tmp_path / "before", "findings")
    rows = table(tmp_path / "before", "landmarks")
    knobs = rows[rows["name"] == "aortic_knob"]
    points = tmp_path / "points.jsonl"
    points.write_text(
        "\n".join(
            json.dumps({"image_id": f"{row.image_id}.jpg", "aortic_knob": [row.x + 9, row.y]})
            for row in knobs.itertuples()
        )
    )
    done = train(small_source, "--points", points, "--out", tmp_path / "mine", "--steps", 14)
    assert done.exit_code == 0, done.output
    before, after = re.search(r"aortic_knob \| 1 \| (\S+) \| (\S+)", done.output).groups()
    assert float(after) < 0.8 * float(before)
    seen = pd.read_csv(tmp_path / "mine/seen_films.csv")
    own = seen[seen["collection"] == small_source.name]
    assert own["use"].value_counts().to_dict() == {"train": 3, "tune": 1}
    assert len(seen) - len(own) == len(pd.read_csv(WEIGHTS / "seen_films.csv"))

    again = train(small_source, "--points", points, "--out", tmp_path / "mine")
    assert (again.exit_code, "already holds" in " ".join(again.output.split())) == (2, True)
    both = ["chest", "mediastinum"]
    further = own_course(small_source, [points], None, tmp_path / "mine", both, 1, 0.75, print)
    assert [film.name for film in further.held_out] == list(own["image_id"][own["use"] == "tune"])

    settings = tomllib.loads(done.output[done.output.index("[segmenter]") :])
    build(small_source, tmp_path / "after", "findings", **settings)
    old, new = (findings(tmp_path / name, "cardiomegaly") for name in ("before", "after"))
    assert new["value"].tolist() == old["value"].tolist()
    assert set(new["status"]) == {"unvalidated"}


def test_a_cxas_folder_gives_masks_and_marks_and_no_patient_is_on_both_sides(tmp_path):
    phantom = frontal_phantom(load_projection(PROJECTION), Anatomy(clavicle_gaps=(28, 14)))
    names = {"heart": "heart", "right lung": "right_lung", "left lung": "left_lung"}
    names |= {"clavicle right": "right_clavicle", "clavicle left": "left_clavicle"}
    (tmp_path / "films").mkdir()
    for film in "abc":
        cv2.imwrite(str(tmp_path / f"films/{film}.png"), phantom.film())
        (tmp_path / "masks" / film).mkdir(parents=True)
        for theirs, ours in names.items():
            mask = phantom.masks[ours] * np.uint8(255)
            cv2.imwrite(str(tmp_path / f"masks/{film}/{theirs}.png"), mask)
    (tmp_path / "films/manifest.csv").write_text("path,patient_id\na.png,1\nb.png,2\nc.png,1\n")
    both = ["chest", "mediastinum"]
    course = own_course(tmp_path / "films", [], tmp_path / "masks", WEIGHTS, both, 1, 0.5, print)
    ((_, training),) = course.pools
    assert {film.patient for film in training}.isdisjoint(f.patient for f in course.held_out)
    assert list(course.schedules) == both
    film = course.held_out[0]
    end = np.flatnonzero(phantom.masks["right_clavicle"].any(axis=0))[-1]
    assert film.marks["right_clavicle_end"][0, 0] * film.file_size[0] == pytest.approx(end, abs=2)
    assert (film.masks["heart"] > 127).mean() == pytest.approx(
        phantom.masks["heart"].mean(), rel=0.05
    )
    # Nothing that a network drew may count as the truth that it is judged by.
    assert "carina" not in film.marks
    assert "carina" in training[0].marks


def test_swapped_sides_are_named_first_and_mended_marks_do_not_resume_the_run(
    small_source, tmp_path, monkeypatch
):
    checkpoints = []

    def interrupt(name, network, pools, schedule, checkpoint, announce):
        checkpoints.append(checkpoint)
        raise KeyboardInterrupt

    def output_with(mark):
        x = 0.3 * cv2.imread(str(next(small_source.rglob("film0.*")))).shape[1]
        rows = "".join(f"film{number},{mark},{x},300\n" for number in (0, 1))
        (tmp_path / "points.csv").write_text(f"image_id,name,x,y\n{rows}")
        return train(small_source, "--points", tmp_path / "points.csv", "--out", tmp_path).output

    monkeypatch.setattr("pipeline.training.run.train_network", interrupt)
    assert "put them: left_heart_border. Check" in output_with("left_heart_border")
    assert "Warning" not in output_with("right_heart_border") + output_with("right_heart_border")
    assert checkpoints[0] != checkpoints[1] == checkpoints[2]


def test_another_film_of_a_patient_whom_the_networks_learnt_is_not_held_out(small_source, tmp_path):
    # The bundled networks were trained on other films of NIH's patients 5 and 11.
    names = ("00000005_900", "00000011_900", "99999999_000")
    film = next(small_source.rglob("film0.*"))
    for name in names:
        shutil.copy(film, tmp_path / f"{name}{film.suffix}")
    points = tmp_path / "points.jsonl"
    points.write_text("\n".join(json.dumps({"image_id": n, "carina": [99, 99]}) for n in names))
    course = own_course(tmp_path, [points], None, WEIGHTS, ["mediastinum"], 1, 0.5, print)
    assert [film.name for film in course.held_out] == ["99999999_000"]


def test_a_line_may_be_numbered_as_in_the_landmarks_table(tmp_path):
    rows = "a,spinous_processes_1,5,10\na,spinous_processes_2,6,20\na,right_rib_4,1,2\n"
    (tmp_path / "points.csv").write_text(f"image_id,name,x,y\n{rows}")
    (marked,) = read_marks_file(tmp_path / "points.csv")
    assert {name: at.tolist() for name, at in marked.points.items()} == {
        "spinous_processes": [[5, 10], [6, 20]],
        "right_rib_4": [[1, 2]],
    }


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("other,carina,5,5", "names no film of the source. An id looks like 'film0'"),
        ("film0,carina,5,5", "Mark films of two patients or more"),
        ("film0,carina,5000,5\nfilm1,carina,5,5", "image film0: carina lies outside the film"),
    ],
)
def test_points_that_do_not_fit_are_refused(rows, message, small_source, tmp_path):
    (tmp_path / "points.csv").write_text(f"image_id,name,x,y\n{rows}\n")
    done = train(small_source, "--points", tmp_path / "points.csv", "--out", tmp_path / "mine")
    assert (done.exit_code, message in " ".join(done.output.split())) == (1, True), done.output


def test_training_on_nothing_is_wrong_usage(small_source, tmp_path):
    assert train(small_source, "--out", tmp_path / "mine").exit_code == 2
