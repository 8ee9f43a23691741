from dataclasses import replace

from pipeline.engine import shard
from pipeline.engine.workers.films import FilmJobs
from pipeline.tasks import all_tasks
from tests.support import build, findings, table


class InThisProcess:
    """A worker that sees this test's patches."""

    arithmetic = None

    def __init__(self, runner, seconds):
        self._jobs = FilmJobs(lambda network, inputs: runner(network)(inputs))

    def do(self, job, *arguments):
        return job(self._jobs, *arguments)

    def release(self):
        pass


def test_an_exception_fails_one_task_and_is_no_qc_rejection(small_source, tmp_path, monkeypatch):
    def broken(reading):
        raise KeyError("surprise")

    monkeypatch.setattr(shard, "Worker", InThisProcess)
    monkeypatch.setitem(all_tasks(), "rotation", replace(all_tasks()["rotation"], compute=broken))
    out = tmp_path / "out"
    assert build(small_source, out, "findings", workers=1).errors == {"task_failed": 4}
    message = table(out, "errors")["message"][0]
    assert all(part in message for part in ("rotation failed", "in broken", "KeyError: 'surprise'"))
    assert findings(out, "rotation")["value"].isna().all()
    assert findings(out, "cardiomegaly")["value"].notna().sum() == 4
    assert "rotation" not in set(table(out, "qc")["task"])
