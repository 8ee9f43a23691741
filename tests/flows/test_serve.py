"""`cxrforge serve` against the real Prefect server that it starts, on a free loopback port."""

import socket
import subprocess
import time

import httpx
import pytest

from tests.support import table

DEPLOYMENT = "build-cxreasonbench/default"


def eventually(probe, seconds=240):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        try:
            if found := probe():
                return found
        except httpx.HTTPError:
            pass
        time.sleep(0.5)
    pytest.fail("Prefect did not get there in time")


def test_a_served_deployment_builds_fails_and_stops(demo, small_source, tmp_path, environment):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    api = f"http://127.0.0.1:{port}/api"
    (tmp_path / "settings.toml").write_text('source = "source"\nout = "built"\n')
    command = [
        "cxrforge",
        "serve",
        "--config",
        "settings.toml",
        "--cron",
        "0 2 29 2 *",
        "--port",
        str(port),
    ]

    def run(*parameters, deployment=DEPLOYMENT):
        arguments = [part for parameter in parameters for part in ("-p", parameter)]
        client = environment | {"PREFECT_API_URL": api, "DO_NOT_TRACK": "1"}
        trigger = [
            "prefect",
            "deployment",
            "run",
            deployment,
            "--watch",
            "--watch-interval",
            "1",
            *arguments,
        ]
        return subprocess.run(trigger, env=client, capture_output=True, text=True, timeout=300)

    with subprocess.Popen(command, cwd=tmp_path, env=environment) as server:
        try:
            deployment = eventually(
                lambda: httpx.get(f"{api}/deployments/name/{DEPLOYMENT}").raise_for_status().json()
            )
            assert deployment["schedules"][0]["schedule"]["cron"] == "0 2 29 2 *"

            assert run("until=findings").returncode == 0
            assert table(tmp_path / "built", "findings")["image_id"].nunique() == 4
            assert not (tmp_path / "built/releases").exists()

            def task_names():
                names = sorted(
                    task["name"] for task in httpx.post(f"{api}/task_runs/filter").json()
                )
                return names if names and names[0].startswith("publish") else None

            assert {name.split("-")[0] for name in eventually(task_names)} <= {"publish", "shard"}

            scored = (f"release={demo}/releases/1.0.0", "model=oracle", "out=scored", "limit=1")
            assert run(*scored, deployment="evaluate-release/default").returncode == 0
            assert (tmp_path / "scored/metrics.json").is_file()

            assert run("source=unmounted").returncode == 1
            states = [
                flow_run["state"] for flow_run in httpx.post(f"{api}/flow_runs/filter").json()
            ]
            assert any("unmounted is not a folder" in (state["message"] or "") for state in states)
        finally:
            server.terminate()
    with pytest.raises(httpx.ConnectError):
        httpx.get(f"{api}/health")
