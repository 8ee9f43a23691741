"""A real Dask scheduler and two worker processes, on loopback."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import psutil
import pytest
from distributed import Client

from flows.cli.building import build_now
from flows.cluster import workers_reach_prefect
from pipeline.common.errors import CxrforgeError
from pipeline.engine import Build
from pipeline.engine.orders import orders
from pipeline.settings import Settings
from tests.support import assert_same_build, eventually, table

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@contextmanager
def started(environment, *command):
    with subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


def settings_for(tmp_path, scheduler, more=""):
    (tmp_path / "settings.toml").write_text(f'[dask]\nscheduler = "{scheduler}"\n{more}')
    return str(tmp_path / "settings.toml")


def test_a_cluster_that_loses_a_worker_halfway_builds_what_one_machine_does(
    films, undisturbed, tmp_path, pause, server
):
    file, out = tmp_path / "scheduler.json", tmp_path / "built"
    environment = pause.environment | {"DO_NOT_TRACK": "1"}
    with ExitStack() as stack:
        command = ["dask", "scheduler", "--port", "0", "--scheduler-file", file, *LOOPBACK]
        stack.enter_context(started(environment, *command))
        address = json.loads(eventually(lambda: file.exists() and file.read_text()))["address"]

        impatient = settings_for(tmp_path, address, "max_wait_seconds = 1")
        with pytest.raises(CxrforgeError, match="has had no worker"):
            build_now(source=str(films), out=str(out), config=impatient)

        command = ["dask", "worker", address, "--nthreads", "1", "--no-nanny", *LOOPBACK]
        workers = [stack.enter_context(started(environment, *command)) for _ in range(2)]
        client = stack.enter_context(Client(address, set_as_default=False))
        client.wait_for_workers(2, timeout=120)
        config = settings_for(tmp_path, address)
        with ThreadPoolExecutor(1) as pool:
            with pause.from_the_start():
                build = pool.submit(build_now, source=str(films), out=str(out), config=config)
                # Each has a shard, and has begun to open its films.
                eventually(lambda: all(psutil.Process(worker.pid).children() for worker in workers))
                assert all(client.processing().values())
                workers[0].kill()
            assert build.result(300).segmented == 12
        assert len(client.nthreads()) == 1
        assert_same_build(out, undisturbed)

        # With a server that the worker can reach, each shard is a Prefect task there.
        run = server.build(source=str(films), out=f"{out}-2", config=config, until="images")
        assert {"shard-0", "shard-1"} <= server.tasks(run, last="tables").keys()
        assert table(tmp_path / "built-2", "images").equals(table(out, "images"))


@pytest.mark.parametrize(
    ("scheduler", "api", "reached"),
    [
        ("tcp://127.0.0.1:8786", "http://127.0.0.1:4200/api", True),
        ("head.invalid:8786", "http://localhost:4200/api", False),
        ("tls://head.invalid:8786", "https://prefect.invalid/api", True),
        ("tcp://127.0.0.1:8786", None, False),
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
