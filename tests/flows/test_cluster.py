"""A real Dask scheduler and two worker processes, on loopback."""

import json
import subprocess
from contextlib import ExitStack, contextmanager

import psutil
import pytest
from distributed import Client

from flows.cluster import workers_reach_prefect
from pipeline.common.errors import CxrforgeError
from pipeline.common.resources import DEMO_COHORT
from pipeline.engine import Build
from pipeline.engine.orders import orders
from pipeline.settings import Settings
from tests.support import assert_same_build, eventually

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@contextmanager
def started(environment, *command):
    with subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


def build_command(tmp_path, scheduler, more=""):
    (tmp_path / "settings.toml").write_text(f'[dask]\nscheduler = "{scheduler}"\n{more}')
    options = ["--out", tmp_path / "out", "--config", tmp_path / "settings.toml"]
    return ["cxrforge", "build", DEMO_COHORT, *options]


def test_a_cluster_that_loses_a_worker_halfway_builds_what_one_machine_does(
    demo, tmp_path, environment
):
    file, quiet = tmp_path / "scheduler.json", environment | {"DO_NOT_TRACK": "1"}
    with ExitStack() as stack:
        command = ["dask", "scheduler", "--port", "0", "--scheduler-file", file, *LOOPBACK]
        stack.enter_context(started(quiet, *command))
        address = json.loads(eventually(lambda: file.exists() and file.read_text()))["address"]

        alone = build_command(tmp_path, address, "max_wait_seconds = 1")
        result = subprocess.run(alone, env=environment, capture_output=True, text=True)
        assert (result.returncode, "has had no worker" in result.stderr) == (1, True), result.stderr

        command = ["dask", "worker", address, "--nthreads", "1", "--no-nanny", *LOOPBACK]
        workers = [stack.enter_context(started(quiet, *command)) for _ in range(2)]
        client = stack.enter_context(Client(address, set_as_default=False))
        client.wait_for_workers(2, timeout=120)
        with started(environment, *build_command(tmp_path, address)) as build:
            # Each has a shard, and has begun to open its films.
            eventually(lambda: all(psutil.Process(worker.pid).children() for worker in workers))
            assert all(client.processing().values())
            workers[0].kill()
            assert build.wait(300) == 0
        assert len(client.nthreads()) == 1
    assert_same_build(tmp_path / "out", demo)


@pytest.mark.parametrize(
    ("scheduler", "api", "reached"),
    [
        ("tcp://127.0.0.1:8786", "http://127.0.0.1:4200/api", True),
        ("head.invalid:8786", "http://localhost:4200/api", False),
        ("tls://head.invalid:8786", "https://prefect.invalid/api", True),
    ],
)
def test_other_machines_are_not_sent_to_a_loopback_server(scheduler, api, reached):
    assert workers_reach_prefect(scheduler, api) == reached


def test_a_machine_with_other_files_or_other_code_refuses_its_shard(small_source, tmp_path):
    with Build(small_source, tmp_path / "out", Settings()) as build:
        build.plan.fingerprints = build.plan.fingerprints | {"masks": "another version's"}
        order = next(orders(build.plan, build.pending))
        with pytest.raises(CxrforgeError, match="other code or weights for the masks stage"):
            order.run()
    with Build(small_source, tmp_path / "out", Settings()) as build:
        with pytest.raises(CxrforgeError, match=r"cannot see .*out"):
            order.run()
        order = next(orders(build.plan, build.pending))
        small_source.rename(tmp_path / "away")
        with pytest.raises(CxrforgeError, match="cannot see the films"):
            order.run()
