"""`cxrforge serve` against the real Prefect server that it starts, on a free loopback port."""

import shutil
import socket
import subprocess
from contextlib import contextmanager
from datetime import UTC, datetime

import httpx
import psutil
import pytest

from pipeline.common.resources import DEMO_COHORT
from tests.support import assert_same_build, eventually, table

DEPLOYMENT = "build-cxreasonbench/default"
LEAP_DAY = "0 2 29 2 *"


class Served:
    def __init__(self, folder, environment):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        self.api = f"http://127.0.0.1:{port}/api"
        self.command = ["cxrforge", "serve", "--config", "settings.toml", "--port", str(port)]
        self.folder, self.environment = folder, environment
        (folder / "settings.toml").write_text('source = "source"\nout = "built"\n')

    @contextmanager
    def running(self):
        command = [*self.command, "--cron", LEAP_DAY]
        started = datetime.now(UTC).isoformat()
        with subprocess.Popen(command, cwd=self.folder, env=self.environment) as process:
            try:
                # Until then, the deployment is the one that an earlier `serve` left.
                eventually(lambda: (self.deployment()["last_polled"] or "") > started)
                yield process
            finally:
                process.terminate()
        eventually(self.is_down)

    def is_down(self):
        try:
            httpx.get(f"{self.api}/health")
        except httpx.ConnectError:
            return True

    def deployment(self, name=DEPLOYMENT):
        return httpx.get(f"{self.api}/deployments/name/{name}").raise_for_status().json()

    def due_now(self, name=DEPLOYMENT, **parameters):
        """A scheduled run, as the server makes one when a schedule falls due."""
        url = f"{self.api}/deployments/{self.deployment(name)['id']}/create_flow_run"
        return httpx.post(url, json={"parameters": parameters}).raise_for_status().json()["id"]

    def run(self, run_id):
        return httpx.get(f"{self.api}/flow_runs/{run_id}").raise_for_status().json()

    def ended(self, run_id):
        return eventually(lambda: (run := self.run(run_id))["end_time"] and run)


@pytest.fixture
def served(tmp_path, environment):
    return Served(tmp_path, environment)


def test_a_served_deployment_builds_fails_and_stops(demo, small_source, tmp_path, served):
    with served.running():
        assert served.deployment()["schedules"][0]["schedule"]["cron"] == LEAP_DAY
        client = served.environment | {"PREFECT_API_URL": served.api, "DO_NOT_TRACK": "1"}
        trigger = ["prefect", "deployment", "run", DEPLOYMENT, "-p", "until=findings", "--watch"]
        subprocess.run([*trigger, "--watch-interval", "1"], env=client, timeout=300, check=True)
        assert table(tmp_path / "built", "findings")["image_id"].nunique() == 4
        assert not (tmp_path / "built/releases").exists()

        def task_names():
            tasks = httpx.post(f"{served.api}/task_runs/filter").json()
            names = {task["name"].split("-")[0] for task in tasks}
            return "publish" in names and names

        assert eventually(task_names) == {"publish", "shard"}

        # As if a build from the command line had been killed in this folder.
        flow = {"flow_id": served.deployment()["flow_id"], "state": {"type": "RUNNING"}}
        killed = httpx.post(f"{served.api}/flow_runs/", json=flow).raise_for_status().json()["id"]
        (tmp_path / "built/.cxrforge/flow-run").write_text(killed)
        command = ["cxrforge", "build", "source", "--out", "built", "--until", "findings"]
        subprocess.run(command, cwd=tmp_path, env=client, check=True)
        assert served.run(killed)["state_type"] == "CRASHED"

        scored = {"release": f"{demo}/releases/1.0.0", "model": "oracle", "out": "scored"}
        run = served.due_now("evaluate-release/default", **scored, limit=1)
        assert served.ended(run)["state_type"] == "COMPLETED"
        assert (tmp_path / "scored/metrics.json").is_file()

        small_source.rename(tmp_path / "unmounted")
        state = served.ended(served.due_now())["state"]
        assert (state["type"], "source is not a folder" in state["message"]) == ("FAILED", True)

        second = subprocess.run(
            served.command, cwd=tmp_path, env=served.environment, capture_output=True, text=True
        )
        assert (second.returncode, "Another `cxrforge serve`" in second.stderr) == (1, True)


def test_serve_killed_in_a_run_starts_again_and_runs_take_turns(demo, tmp_path, served):
    shutil.copytree(DEMO_COHORT, tmp_path / "source")
    with served.running() as process:
        cut_short = served.due_now(workers=1)
        eventually(lambda: list(tmp_path.glob("built/.cxrforge/measurements/[01].parquet")))
        family = psutil.Process(process.pid).children(recursive=True)
        process.kill()
    eventually(lambda: all(not p.is_running() or p.status() == "zombie" for p in family))
    assert not (tmp_path / "built/releases").exists()

    with served.running():
        state = served.ended(cut_short)["state"]
        assert (state["type"], "stopped during this run" in state["message"]) == ("CRASHED", True)
        assert served.deployment()["schedules"][0]["active"]
        first = served.due_now()
        eventually(lambda: served.run(first)["state_type"] == "RUNNING")
        second = served.due_now()
        assert served.run(first)["end_time"] is None
        first, second = served.ended(first), served.ended(second)
    assert (first["state_type"], second["state_type"]) == ("COMPLETED", "COMPLETED")
    assert first["end_time"] <= second["start_time"]
    assert_same_build(tmp_path / "built", demo)
