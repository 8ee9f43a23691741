import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from typer.testing import CliRunner

from flows.cli.main import app
from flows.request import folders
from pipeline.common.errors import UsageError
from pipeline.settings import Settings
from tests.support import assert_same_build, items_of, table

CHECKOUT = Path(__file__).parents[2]


def test_a_killed_build_resumes_quietly_and_gives_the_same_tables(
    films, undisturbed, tmp_path, pause
):
    out = tmp_path / "built"
    command = ["cxrforge", "build", films, "--out", out, "--workers", "1"]
    with pause, subprocess.Popen(command, env=pause.environment) as first:
        pause.wait()
        first.kill()
    assert not (out / "releases").exists()

    no_server = pause.environment | {"PREFECT_HOME": str(tmp_path / "prefect")}
    second = subprocess.run(command, env=no_server, capture_output=True, text=True, check=True)
    assert_same_build(out, undisturbed)
    assert 0 < int(second.stdout.split("(")[1].split()[0]) < 12
    assert f"Segmented on: CPU, {table(out, 'masks')['arithmetic'][0]}" in second.stdout
    assert f"Release: {out / 'releases' / '1.0.0'}" in second.stdout
    assert all(
        line.startswith(("Found", "Images", "Writing")) for line in second.stderr.splitlines()
    )
    assert not (tmp_path / "prefect").exists()


def test_a_server_that_does_not_answer_is_named_and_the_build_goes_on(
    small_source, tmp_path, monkeypatch, free_port
):
    url = f"http://127.0.0.1:{free_port}/api"
    monkeypatch.setattr("flows.cli.building.configured_server", lambda: url)
    arguments = ["build", str(small_source), "--out", str(tmp_path / "out"), "--until", "images"]
    result = CliRunner().invoke(app, arguments)
    assert (result.exit_code, f"{url} does not answer" in result.output) == (0, True)
    assert len(table(tmp_path / "out", "images")) == 4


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


def test_a_build_without_a_server_imports_neither_prefect_nor_training():
    probe = "import sys, flows.cli.building; print(*sys.modules)"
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
