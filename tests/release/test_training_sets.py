import json
import re
import shutil
import subprocess
import sys

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from pipeline.common.errors import UsageError
from pipeline.common.fingerprint import file_digest
from pipeline.release.exports import export
from pipeline.release.exports.training import reward
from pipeline.release.exports.training.workings import WORKINGS, Film
from tests.support import items_of, table

SUM = re.compile(r"= (-?[\d.]+) ([-+/]) \(?(-?[\d.]+)\)? = (-?\d+\.?(\d*))$", re.MULTILINE)
KEY = {
    "answer": ["B"],
    "values": [[0.5]],
    "value_tolerance": [0.1],
    "landmark_names": [["right apex", "left apex"]],
    "landmarks": [[[100, 100], [300, 100]]],
    "landmark_tolerance": [100],
}


def rewrite(release, name, change):
    path = release / f"{name}.parquet"
    rows = [row | change(row) for row in pq.read_table(path).to_pylist()]
    pq.write_table(pa.Table.from_pylist(rows, pq.read_schema(path)), path)
    manifest = json.loads((release / "manifest.json").read_text())
    manifest["checksums"][path.name] = file_digest(path)
    manifest["counts"]["items_by_split"]["train"] = 1
    (release / "manifest.json").write_text(json.dumps(manifest))


@pytest.fixture
def training(full_release, tmp_path):
    """Away from its build, with the test patients as training ones."""
    ignored = shutil.ignore_patterns("rendered")
    copy = shutil.copytree(full_release, tmp_path / "release", ignore=ignored)
    rewrite(copy, "items", lambda row: {"split": row["split"].replace("test", "train")})
    return copy


def exported(release, kind, out, **options):
    lines = export(release, kind, out, **options)
    return pd.read_parquet(out / "data"), "\n".join(lines)


def test_traces_follow_from_the_tables_and_earn_the_whole_reward(full_release, training, tmp_path):
    sft, _ = exported(training, "sft", tmp_path / "sft")
    grpo, _ = exported(training, "grpo", tmp_path / "grpo")
    items, build = items_of(training).set_index("item_id"), full_release.parents[1]
    train = items[items["split"] == "train"]
    assert not set(sft["patient_id"]) & set(items[items["split"] != "train"]["patient_id"])
    assert set(sft["task"]) == set(train.query("suite in ('cxreasonbench', 'mmxu')")["task"])
    cases = train.query("suite == 'cxreasonbench' or path == 'plain'")["case_id"].nunique()
    assert len(sft) > 0.9 * cases

    traces = [messages[1]["content"] for messages in sft["messages"]]
    values = table(build, "findings").set_index(["image_id", "task"])["value"]
    points = table(build, "landmarks").set_index(["image_id", "task", "name"]).sort_index()
    for row, trace in zip(sft.itertuples(), traces, strict=True):
        assert trace.endswith(f"FINAL ANSWER: {items['answer'][row.item_id][0]}")
        for first, sign, second, result, decimals in SUM.findall(trace):
            a, b = float(first), float(second)
            exact = a / b if sign == "/" else a - b if sign == "-" else a + b
            assert abs(exact - float(result)) <= 0.5001 * 10 ** -len(decimals)
        if row.suite == "cxreasonbench":
            stated = re.search("Value: (.*)", trace)[1].split(", ")
            half_step = 0.5001 * 10 ** -len(stated[0].partition(".")[2])
            mean = sum(map(float, stated)) / len(stated)
            assert mean == pytest.approx(values[row.image_id, row.task], abs=half_step)
        if row.task == "cardiomegaly":
            given = re.search(r"left heart border: \((.*), (.*)\)", trace).groups()
            apex = points.loc[(row.image_id, row.task, "heart_xmax"), ["x", "y"]]
            assert list(map(float, given)) == pytest.approx(list(apex), abs=0.51)
    assert sum(len(SUM.findall(trace)) for trace in traces) > len(traces)
    assert len({trace.split()[0] for trace in traces}) >= 3

    columns = pa.Table.from_pandas(grpo[list(KEY)]).to_pydict()
    assert reward.reward(traces, **columns) == pytest.approx([1] * len(traces))
    # A prompt names the same landmarks whatever its answer.
    asked = grpo.query("suite == 'cxreasonbench'").groupby("task")["landmark_names"]
    assert set(asked.agg(lambda names: len(set(map(tuple, names))))) == {1}
    code = "import reward; assert reward.reward([], answer=[], values=[], value_tolerance=[], "
    code += "landmark_names=[], landmarks=[], landmark_tolerance=[]) == []"
    subprocess.run([sys.executable, "-S", "-E", "-c", code], cwd=tmp_path / "grpo", check=True)


def test_embedded_films_load_in_datasets_at_the_stated_size(training, tmp_path):
    datasets = pytest.importorskip("datasets")
    kept = ("cardiomegaly", "projection")
    rewrite(training, "items", lambda row: {} if row["task"] in kept else {"suite": "other"})
    export(training, "sft", tmp_path / "sft", with_source_images=True)
    loaded = datasets.load_dataset(str(tmp_path / "sft"), split="train", cache_dir=tmp_path / "c")
    for row in loaded:
        assert "{} x {} pixels".format(*row["images"][0].size) in row["messages"][0]["content"]


def test_a_trace_that_misses_its_key_and_a_held_out_patient_are_left_out(training, tmp_path):
    hearts = items_of(training).query("task == 'cardiomegaly' and split == 'train'")
    first, last = hearts.drop_duplicates("patient_id").iloc[[0, -1]].itertuples()
    moved, patient, item = first.image_id, last.patient_id, last.item_id
    wrong = (moved, "heart_xmax")
    rewrite(
        training, "landmarks", lambda r: {"x": r["x"] + 30 * ((r["image_id"], r["name"]) == wrong)}
    )
    rewrite(training, "items", lambda row: {"split": "test"} if row["item_id"] == item else {})
    sft, notes = exported(training, "sft", tmp_path / "sft")
    assert moved not in set(sft.query("task == 'cardiomegaly'")["image_id"])
    assert patient not in set(sft["patient_id"])
    assert "do not work out to the key" in notes
    assert "also has test or validation items" in notes


def test_a_release_without_a_training_split(full_release, tmp_path):
    with pytest.raises(UsageError, match=r"release\.train_share"):
        export(full_release, "grpo", tmp_path / "out")


def test_an_angle_is_worked_in_the_patients_shape():
    points = {"point_2": (50, 10), "point_1": (40, 15), "point_3": (60, 15)}
    assert WORKINGS["carina_angle"](Film(points, 0, 2, {}, (1, 1))).values == [90]


@pytest.mark.parametrize(
    ("reply", "parts"),
    [
        ("right apex: (100, 100)\nleft apex: (300, 100)\nValue: 0.5\nFINAL ANSWER: B", (1, 1, 1)),
        ("**Right apex**: [130, 140]\n**Value:** 0.55\nFinal answer: (B) No", (1, 0.5, 0.25)),
        ("FINAL ANSWER: B", (1, 0, 0)),
        ("Value: 0.4, 0.5, 0.6\nFINAL ANSWER: B, A", (0, 0, 0)),
        ("FINAL ANSWER: (B) or (A)", (0, 0, 0)),
        ("left apex: (300, 100) left apex: (0, 0)\nValue: 0.5\nValue: 0.9", (0, 0, 0)),
        ("", (0, 0, 0)),
    ],
)
def test_the_reward_scores_the_letter_the_value_and_the_landmarks(reply, parts):
    completions = [[{"role": "assistant", "content": reply}]]
    functions = (reward.answer_reward, reward.value_reward, reward.landmark_reward)
    assert [each(completions, **KEY)[0] for each in functions] == pytest.approx(parts)
    whole = 0.4 * parts[0] + 0.3 * parts[1] + 0.3 * parts[2]
    assert reward.reward(completions, prompts=["?"], **KEY) == pytest.approx([whole])
