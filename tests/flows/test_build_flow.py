"""What a build's run shows on a real Prefect server."""

import errno
import json
import shutil
import subprocess
from itertools import pairwise

import pytest

from flows import build_flow, tasks
from pipeline.common.errors import CxrforgeError
from pipeline.engine import job
from tests.support import eventually, items_of, table

SUITES = {f"suite-{name}" for name in ("cxreasonbench", "cxrbench", "mmxu", "xpcr")}
BEFORE = ["listing", "stored-results", "shard-0", "qc-and-findings", "tables"]
AFTER = ["key-check", "gate", "release", "report"]


def rows(artifact):
    assert artifact["type"] == "table"
    return json.loads(artifact["data"])


@pytest.fixture
def quick_retries(monkeypatch):
    quick = tasks.process_shard.with_options(retry_delay_seconds=[0.01, 0.01])
    monkeypatch.setattr(build_flow, "process_shard", quick)


def test_each_step_is_a_task_and_the_results_are_tables(films, undisturbed, tmp_path, server):
    out = shutil.copytree(undisturbed, tmp_path / "out")
    source = shutil.copytree(films, tmp_path / "source")
    old = items_of(out / "releases/1.0.0")
    lost = old["image_id"].mode()[0]
    (tmp_path / "settings.toml").write_text(f"[images]\nexclude = ['{lost}']")
    parameters = {"source": str(source), "out": str(out), "config": f"{tmp_path}/settings.toml"}
    run = server.build(**parameters)

    ran = server.tasks(run, last="report")
    assert ran.keys() == {*BEFORE, "shard-1", *SUITES, *AFTER}
    in_order = [ran[name] for name in (*BEFORE, "suite-mmxu", *AFTER)]
    assert all(one["end_time"] <= other["start_time"] for one, other in pairwise(in_order))
    eventually(lambda: "11 images" in server.log(ran["listing"]))
    eventually(lambda: "0 segmented, 0 errors" in server.log(ran["shard-0"]))

    artifacts = server.artifacts(run)
    assert artifacts["cxrforge-progress"]["data"] == 100
    assert "Images read: 11" in artifacts["cxrforge-summary"]["data"]
    funnel = {row["task"]: row for row in rows(artifacts["cxrforge-qc-funnel"])}
    passed = table(out, "findings").groupby("task")["qc_passed"].sum()
    assert {task: row["pass task QC"] for task, row in funnel.items()} == passed.to_dict()
    assert {row["films"] for row in funnel.values()} == {11}
    new = items_of(out / "releases/2.0.0")
    assert set(new["suite"]) == {row["suite"] for row in rows(artifacts["cxrforge-gate"])}
    removed = [r["items"] for r in rows(artifacts["cxrforge-changes"]) if r["change"] == "removed"]
    assert sum(removed) == len(set(old["item_id"]) - set(new["item_id"])) > 0

    again = server.build(**parameters)
    assert server.tasks(again, last="listing").keys() == {"listing"}
    assert rows(server.artifacts(again)["cxrforge-changes"])[0]["change"] == "none"


@pytest.mark.parametrize(
    ("fault", "attempts", "state"),
    [
        (OSError(errno.ESTALE, "Stale file handle"), 2, "COMPLETED"),
        (CxrforgeError("no"), 1, "FAILED"),
    ],
)
def test_a_shard_is_tried_again_only_after_a_fault_that_may_pass(
    small_source, tmp_path, server, monkeypatch, quick_retries, fault, attempts, state
):
    faults, run_shard = [fault], job.run_shard

    def failing_once(stages, shard, *rest):
        if shard == "0" and faults:
            raise faults.pop()
        return run_shard(stages, shard, *rest)

    monkeypatch.setattr(job, "run_shard", failing_once)
    run = server.build(source=str(small_source), out=f"{tmp_path}/out", until="images", workers=1)
    assert server.run(run)["state_type"] == state
    assert server.tasks(run, last="shard-0")["shard-0"]["run_count"] == attempts


def test_a_film_that_comes_back_is_read_and_one_that_does_not_is_an_error(
    small_source, tmp_path, server, monkeypatch, quick_retries
):
    away, run_shard = (small_source / "film0.jpg").rename(tmp_path / "away.jpg"), job.run_shard
    (small_source / "film0.jpg").symlink_to(tmp_path / "back.jpg")
    (small_source / "never.jpg").symlink_to("nowhere")

    def then_it_is_back(*arguments):
        report = run_shard(*arguments)
        if "film0" in report.to_retry:
            away.rename(tmp_path / "back.jpg")
        return report

    monkeypatch.setattr(job, "run_shard", then_it_is_back)
    server.build(source=str(small_source), out=f"{tmp_path}/out", until="images", workers=1)
    assert len(table(tmp_path / "out", "images")) == 4
    assert list(table(tmp_path / "out", "errors")["image_id"]) == ["never"]


def test_the_command_uses_a_configured_server_and_closes_a_killed_run(
    small_source, tmp_path, server
):
    flow = server.ask("POST", "flows/", {"name": "build-cxreasonbench"})["id"]
    killed = server.ask("POST", "flow_runs/", {"flow_id": flow, "state": {"type": "RUNNING"}})["id"]
    (record := tmp_path / "out/.cxrforge/flow-run").parent.mkdir(parents=True)
    record.write_text(killed)
    command = ["cxrforge", "build", small_source, "--out", tmp_path / "out", "--until", "images"]
    done = subprocess.run(command, env=server.environment, capture_output=True, text=True)
    assert "Images read: 4" in done.stdout, done.stderr
    assert all(line.startswith(("Found", "Images", "Writing")) for line in done.stderr.splitlines())
    assert server.run(killed)["state_type"] == "CRASHED"
    assert "4 images" in server.log(server.tasks(record.read_text(), last="tables")["listing"])
