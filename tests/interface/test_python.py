import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from pandas.testing import assert_frame_equal

import cxrforge
from pipeline.common.resources import DEMO_COHORT
from pipeline.tables.schema import SCHEMAS
from tests.support import demo_films, grey, table

ROOT = Path(__file__).parents[2]


def test_the_manuals_example_runs_and_prints_only_what_it_asks(demo, tmp_path, capfd):
    text = re.search(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)[1]
    out = shutil.copytree(demo, tmp_path / "notebook")
    text = text.replace("out/notebook", str(out)).replace("data/demo", str(DEMO_COHORT))
    (tmp_path / "example.py").write_text(text.replace("print(", "explained = ("))
    names = runpy.run_path(tmp_path / "example.py")
    assert capfd.readouterr() == ("", "")
    assert "cardiomegaly" in names["explained"]
    assert len(names["pictures"]) == len(names["release"].items["images"][0]) > 0
    assert {"suite", "metric", "value"} <= set(names["metrics"].columns)
    assert (out / "heart.png").exists()


def test_a_path_and_an_array_give_what_a_build_gives(demo):
    path = demo_films()[0]
    built = table(demo, "findings").query("image_id == @path.stem").reset_index(drop=True)
    measured = cxrforge.measure(path, view="PA")
    assert list(measured.findings.columns) == SCHEMAS["findings"].names
    for other in (measured, cxrforge.measure(grey(path) / 255, view="pa")):
        columns = ["task", "value", "qc_passed", "borderline"]
        assert_frame_equal(other.findings[columns], built[columns], atol=0.01, rtol=0.01)
    apex = measured.landmarks.query("name == 'heart_xmax'").iloc[0]
    assert measured.masks["heart"].shape == grey(path).shape
    assert measured.masks["heart"][round(apex.y), round(apex.x) - 15]
    assert measured._repr_png_().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cxrforge.measure("absent.png"), "absent.png: it cannot be read"),
        (lambda: cxrforge.measure(np.zeros((3, 64, 64))), r"shape \(3, 64, 64\)"),
        (lambda: cxrforge.measure(np.zeros((64, 64))), "every pixel has the same value"),
        (lambda: cxrforge.measure("a.png", view="lateral"), "Give PA or AP"),
        (lambda: cxrforge.open_build(ROOT / "docs"), "holds no tables"),
        (lambda: cxrforge.load_release(ROOT / "docs"), "has no manifest.json"),
    ],
)
def test_bad_input_raises_with_a_remedy(call, message):
    with pytest.raises(cxrforge.CxrforgeError, match=message):
        call()


def test_a_users_own_pipeline_is_named_and_their_flows_do_no_harm(tmp_path):
    def imported():
        command = [sys.executable, "-c", "import cxrforge"]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    (tmp_path / "flows.py").write_text("raise SystemExit('mine')")
    assert imported().returncode == 0
    (tmp_path / "pipeline.py").write_text("raise SystemExit('mine')")
    assert f"{tmp_path / 'pipeline.py'} hides it" in imported().stderr


def test_one_lambda_never_gets_anothers_replies(demo, tmp_path):
    release, run = demo / "releases/1.0.0", {"out": tmp_path, "suites": ["cxrbench"], "limit": 1}
    first = cxrforge.evaluate(release, lambda turn: "A", **run)
    assert cxrforge.evaluate(release, lambda turn: "A", **run).equals(first)
    with pytest.raises(cxrforge.CxrforgeError, match="--model"):
        cxrforge.evaluate(release, lambda turn: "B", **run)
