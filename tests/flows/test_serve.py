"""`cxrforge serve` and `prefect.yaml`, against real Prefect servers on loopback."""

import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path

import psutil
import pytest

from tests.flows.servers import BUILD, EVALUATE, HTTP, QUICK_SERVER, Server
from tests.support import assert_same_build, eventually, table

CHECKOUT = Path(__file__).parents[2]
LEAP_DAY = "0 2 29 2 *"
SERVE = ["cxrforge", "serve", "--config", "settings.toml", "--cron", LEAP_DAY]


@pytest.fixture(autouse=True)
def settings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "settings.toml").write_text('source = "source"\nout = "built"\nworkers = 1\n')


@pytest.fixture
def without_deployments(server):
    """`serve` and `prefect.yaml` give theirs the same names."""
    for deployment in server.ask("POST", "deployments/filter"):
        url = f"{server.api}/deployments/{deployment['id']}"
        eventually(lambda url=url: HTTP.delete(url).raise_for_status())


@contextmanager
def serving(server, environment, *options):
    started = datetime.now(UTC).isoformat()
    with subprocess.Popen([*SERVE, *options], env=environment) as process:
        try:
            # Until then, the deployment is the one that an earlier `serve` left.
            eventually(lambda: (server.deployment()["last_polled"] or "") > started)
            yield process
        finally:
            process.terminate()


@contextmanager
def database_locked(server):
    """As it is while the server's own services write to it, but for longer."""
    path = Path(server.environment["PREFECT_HOME"]) / "prefect.db"
    with closing(sqlite3.connect(path, timeout=60)) as database:
        database.execute("BEGIN IMMEDIATE")
        yield


def test_served_runs_build_through_a_503_evaluate_and_fail(
    undisturbed, small_source, tmp_path, server, without_deployments
):
    with serving(server, server.environment):
        deployment = server.deployment()
        assert deployment["schedules"][0]["schedule"]["cron"] == LEAP_DAY
        run = server.due_now(until="images")
        with database_locked(server):
            url = f"{server.api}/deployments/{deployment['id']}/create_flow_run"
            assert HTTP.post(url, json={}).status_code == 503
            # Long enough for `serve` to meet the lock as well.
            time.sleep(2)
        assert server.ended(run)["state_type"] == "COMPLETED"
        assert len(table(tmp_path / "built", "images")) == 4
        assert not (tmp_path / "built/tables/masks").exists()

        scored = {"release": f"{undisturbed}/releases/1.0.0", "model": "oracle", "out": "scored"}
        run = server.due_now(EVALUATE, **scored, limit=1)
        second = subprocess.run(SERVE, env=server.environment, capture_output=True, text=True)
        assert (second.returncode, "Another `cxrforge serve`" in second.stderr) == (1, True)
        assert server.ended(run)["state_type"] == "COMPLETED"
        assert (tmp_path / "scored/metrics.json").is_file()


def test_a_run_that_prints_to_a_killed_serve_reports_no_cause_of_its_own():
    run = """
import os, subprocess, sys, time
from flows.server.interrupted import SERVE_PID, stop_with_serve

serve = subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE)
os.environ[SERVE_PID] = str(serve.pid)
try:
    with stop_with_serve():
        time.sleep(0.1)
        serve.kill()
        raise SystemExit(7)  # As Rich does on a broken pipe.
finally:
    print("reported", flush=True)
"""
    done = subprocess.run([sys.executable, "-c", run], capture_output=True, text=True, cwd=CHECKOUT)
    assert (done.returncode, done.stdout, done.stderr) == (1, "", "")


def test_serve_killed_in_a_run_starts_again_and_runs_take_turns(
    films, undisturbed, tmp_path, pause, free_port
):
    shutil.copytree(films, tmp_path / "source")
    environment = pause.environment | QUICK_SERVER | {"PREFECT_HOME": str(tmp_path / "prefect")}
    own, port = Server(free_port, environment), ("--port", str(free_port))
    with serving(own, environment, *port) as process, pause:
        cut_short = own.due_now()
        pause.wait()
        family = psutil.Process(process.pid).children(recursive=True)
        process.kill()
    eventually(lambda: all(not p.is_running() or p.status() == "zombie" for p in family))
    assert own.is_down()
    assert not (tmp_path / "built/releases").exists()

    with serving(own, environment, *port):
        state = own.ended(cut_short)["state"]
        assert (state["type"], "stopped during this run" in state["message"]) == ("CRASHED", True)
        assert own.deployment()["schedules"][0]["active"]
        with pause:
            first = own.due_now()
            pause.wait()
            second = own.due_now(source="unmounted")
            due = datetime.now(UTC).isoformat()
            eventually(lambda: own.deployment()["last_polled"] > due)
            assert own.run(second)["state_type"] == "SCHEDULED"
        first, second = own.ended(first), own.ended(second)
    eventually(own.is_down)
    assert (first["state_type"], second["state_type"]) == ("COMPLETED", "FAILED")
    assert "unmounted is not a folder" in second["state"]["message"]
    assert first["end_time"] <= second["start_time"]
    assert_same_build(tmp_path / "built", undisturbed)


def test_prefect_yaml_deploys_to_a_process_work_pool(
    small_source, tmp_path, server, without_deployments
):
    def prefect(*arguments):
        environment = server.environment | {"PWD": str(tmp_path)}
        subprocess.run(["prefect", "--no-prompt", *arguments], env=environment, check=True)

    server.ask("POST", "work_pools/", {"name": "cxrforge", "type": "process"})
    prefect("deploy", "--all", "--prefect-file", CHECKOUT / "prefect.yaml")
    assert server.deployment(EVALUATE)["work_pool_name"] == "cxrforge"
    run = server.due_now(BUILD, config="settings.toml", until="images")
    prefect("worker", "start", "--pool", "cxrforge", "--run-once")
    assert server.ended(run)["state_type"] == "COMPLETED"
    assert len(table(tmp_path / "built", "images")) == 4
