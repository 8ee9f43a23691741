import shutil
from pathlib import Path

import pandas as pd
import pytest

import cxrforge
from pipeline.common.errors import CxrforgeError
from pipeline.common.resources import DEMO_COHORT
from pipeline.evaluation.options import Options
from pipeline.evaluation.run import evaluate
from pipeline.qc.rules import load_rules
from pipeline.settings import Settings
from pipeline.tasks import all_tasks
from pipeline.tasks.own import use_own_tasks
from tests.support import build, findings, items_of, table

NAME = "raised_hemidiaphragm"


@pytest.fixture
def folder(tmp_path):
    yield shutil.copytree(Path(__file__).parents[2] / "docs/own_task", tmp_path / "mine")
    use_own_tasks(None)


def test_the_manuals_example_goes_all_the_way(folder, demo_copy, tmp_path):
    def rebuild(until=None, **rules):
        return build(DEMO_COHORT, demo_copy, until, tasks_dir=folder, rules={NAME: rules})

    # No simulated dome is raised, so the threshold moves to where half of them count as that.
    lenient = {"qc": {"angles_seen": {"min": 0.0}}, "uncertainty": {"floor": 0.0, "scale": 0.0}}
    assert rebuild("findings", **lenient).segmented == 0
    found = findings(demo_copy, NAME).query("qc_passed")
    points = table(demo_copy, "landmarks").query("task == @NAME").set_index(["name", "image_id"])
    x, y = points["x"], points["y"]
    step = (y["right_dome"] - y["left_dome"]).abs() / (x["left_wall"] - x["right_wall"])
    assert found["value"].to_numpy() == pytest.approx(step[found.index].to_numpy(), abs=1e-4)

    limit = round(float(found["value"].median()), 2)
    summary = rebuild(**lenient, threshold={"abnormal_from": limit})
    items = items_of(summary.release.path)
    own, others = (items[(items["task"] == NAME) == is_own] for is_own in (True, False))
    opening = own[(own["stage"] == "init") & (own["path"] == "path1")]
    assert {tuple(right) for right in opening["right"]} == {("Yes",), ("No",)}
    for item in opening.itertuples():
        assert item.right == ["Yes" if step[item.image_id] > limit else "No"]
    pictures = pd.read_parquet(summary.release.path / "pictures.parquet")
    domes = set(pictures.query("name == 'both_domes'")["path"])
    assert domes and domes.isdisjoint(others["images"].explode())
    assert "Raised hemidiaphragm" in summary.report.read_text()

    template = folder / f"{NAME}.template.toml"
    template.write_text(template.read_text().replace(".left_wall", ".left_wal"))
    with pytest.raises(CxrforgeError, match=rf"template.toml: it draws '{NAME}.left_wal'"):
        rebuild(**lenient, threshold={"abnormal_from": limit})

    # What follows never runs the folder's code.
    use_own_tasks(None)
    assert "step" in cxrforge.explain(demo_copy, opening["item_id"].iloc[0])
    options = Options(model="oracle", suites=("cxreasonbench",))
    rows = evaluate(summary.release.path, tmp_path / "run", options).rows
    assert {r["metric"]: r["value"] for r in rows if r["group"] == NAME}["path1.completion"] == 100


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: path.write_text("1 / 0"), r"does not load(.|\n)*ZeroDivisionError"),
        (lambda path: path.write_text(""), f"defines no Task named '{NAME}'"),
        (lambda path: path.with_suffix(".rules.toml").unlink(), r"rules\.toml is missing"),
        (lambda path: path.unlink(), r"holds no \.py file"),
    ],
)
def test_a_fault_in_the_folder_is_named(folder, damage, message):
    damage(folder / f"{NAME}.py")
    with pytest.raises(CxrforgeError, match=message):
        load_rules(Settings(tasks_dir=folder))


def test_an_index_that_is_never_recorded_is_that_tasks_error(folder, small_source, tmp_path):
    module = folder / f"{NAME}.py"
    module.write_text(module.read_text().replace('record("step"', 'record("steps"'))
    build(small_source, tmp_path / "out", "findings", tasks_dir=folder)
    assert table(tmp_path / "out", "errors")["message"].str.contains("index, 'step'").any()
    assert findings(tmp_path / "out", "cardiomegaly")["value"].notna().all()


def test_a_task_lasts_only_as_long_as_its_settings(folder):
    assert NAME in load_rules(Settings(tasks_dir=folder)).tasks
    assert NAME not in load_rules(Settings()).tasks and len(all_tasks()) == 12
