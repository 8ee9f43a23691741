import os
import sqlite3
import subprocess
import sys
import zipfile
from contextlib import closing
from pathlib import Path

import pytest
from pandas.testing import assert_frame_equal
from typer.testing import CliRunner

from flows.cli.main import app
from flows.request import folders
from pipeline.common.errors import UsageError
from pipeline.common.resources import DEMO_COHORT
from pipeline.settings import Settings
from pipeline.tables.schema import SCHEMAS
from tests.support import eventually, items_of, table

CHECKOUT = Path(__file__).parents[2]


def test_a_killed_build_resumes_quietly_and_gives_the_same_tables(demo, tmp_path, environment):
    command = ["cxrforge", "build", DEMO_COHORT, "--out", tmp_path, "--workers", "1"]
    with subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL) as first:
        eventually(lambda: list(tmp_path.glob(".cxrforge/measurements/[01].parquet")))
        first.kill()
    assert not (tmp_path / "releases").exists()

    second = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    for name in SCHEMAS:
        assert_frame_equal(table(tmp_path, name), table(demo, name))
    segmented = int(second.stdout.split("(")[1].split()[0])
    assert 0 < segmented < table(demo, "masks")["image_id"].nunique()
    assert f"Release: {tmp_path / 'releases' / '1.0.0'}" in second.stdout
    assert all(
        line.startswith(("Found", "Images", "Writing")) for line in second.stderr.splitlines()
    )
    with closing(sqlite3.connect(Path(environment["PREFECT_HOME"]) / "prefect.db")) as database:
        assert ("build-cxreasonbench",) in database.execute("select name from flow").fetchall()
        assert "Images read: 45" in str(database.execute("select data from artifact").fetchall())


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["nowhere", "--out", "out"], 2, "is not a folder"),
        (["source"], 2, "Give --out"),
        (["source", "--out", "source"], 2, "is the source itself"),
        (["source", "--out", "out", "--until", "mask"], 2, "Did you mean 'masks'?"),
        (["source", "--out", "out", "--suites", "other"], 2, "cxreasonbench"),
        (["source", "--out", "out", "--version", "../1"], 2, "letters, digits"),
        (["source", "--out", "out", "--cases", "0"], 2, 'from 1 up, or "all"'),
        (["source", "--out", "out"], 1, "holds no DICOM, JPEG or PNG"),
    ],
)
def test_exit_status_and_message(tmp_path, monkeypatch, arguments, status, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "source").mkdir()
    result = CliRunner().invoke(app, ["build", *arguments])
    assert (result.exit_code, message in result.output) == (status, True), result.output
    assert not (tmp_path / "out").exists()


def test_the_library_never_imports_prefect_and_a_build_never_imports_training():
    probe = "import sys, pipeline.engine; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", probe], text=True).split()
    assert not {"prefect", "pipeline.training", "torch"} & set(modules)


def test_telemetry_is_off_whatever_the_environment_says(environment):
    probe = (
        "import flows.build_flow, prefect.settings as s;"
        "print(s.get_current_settings().server.analytics_enabled)"
    )
    asking = environment | {"PREFECT_SERVER_ANALYTICS_ENABLED": "true"}
    assert (
        subprocess.check_output([sys.executable, "-c", probe], env=asking, text=True) == "False\n"
    )


def test_the_wheel_runs_the_demo_outside_the_checkout(tmp_path, environment):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path],
        cwd=CHECKOUT,
        check=True,
    )
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    installed = environment | {"PYTHONPATH": os.fspath(tmp_path / "site")}
    subprocess.run([sys.executable, "-m", "flows", "demo"], cwd=tmp_path, env=installed, check=True)
    assert (tmp_path / "out/demo/evaluations/1.0.0/random/metrics.json").is_file()
    assert items_of(tmp_path / "out/demo/releases/1.0.0", "cxreasonbench")["task"].nunique() >= 8
    assert (
        str(tmp_path / "site") in (tmp_path / "out/demo/releases/1.0.0/manifest.json").read_text()
    )


def test_settings_with_out_and_no_source_never_build_the_demo_there(tmp_path):
    with pytest.raises(UsageError, match="no `source`"):
        folders(Settings(out=tmp_path))
