import errno
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from pipeline.common.errors import CxrforgeError
from pipeline.engine import Build
from pipeline.engine.stage import StoredStage
from pipeline.engine.stages import STAGES
from pipeline.release.stored import StoredRelease
from pipeline.release.verify import faults
from pipeline.settings import Settings
from pipeline.tables import files, shards
from tests.support import assert_same_build, build, contents_of, table

CHECKOUT = Path(__file__).parents[2]
STORED = [stage.name for stage in STAGES if issubclass(stage, StoredStage)]
# Where each step of a build writes, in order.
PLACES = [
    *(f".cxrforge/{stage}/" for stage in STORED),
    "tables/qc/",
    "tables/sampling/",
    ".cxrforge/release/",
    "releases/",
    "report/",
]
KILLED_TWICE = (".cxrforge/masks/", "tables/qc/")
OTHER_THRESHOLD = {"cardiomegaly": {"threshold": {"PA": 0.53}}}


def leftovers(out):
    return [*out.rglob("*.partial"), *out.glob(".cxrforge/release")]


def test_a_build_killed_in_every_stage_ends_as_if_it_never_was(films, undisturbed, tmp_path):
    command = [sys.executable, "-m", "tests.unattended.killed_builds", films, tmp_path]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with subprocess.Popen(command, cwd=CHECKOUT, **pipes) as builds:
        for place in sorted([*PLACES, *KILLED_TWICE], key=PLACES.index):
            print(place, file=builds.stdin)
            assert int(builds.stdout.readline()) == -signal.SIGKILL, place
            assert leftovers(tmp_path)
            for written in tmp_path.glob("tables/*/*.parquet"):
                assert table(tmp_path, written.parent.name).equals(
                    table(undisturbed, written.parent.name)
                )
            assert bool(list(tmp_path.glob("releases/[!.]*"))) == (place == "report/")
    assert build(films, tmp_path).segmented == 0
    assert_same_build(tmp_path, undisturbed)
    assert not leftovers(tmp_path)


@pytest.mark.parametrize(
    "place", [".cxrforge/findings/", "tables/findings/", ".cxrforge/release/", "report/"]
)
def test_a_full_disk_names_the_file_and_spoils_nothing(films, out, monkeypatch, place):
    flush, before = files._flush, contents_of(out, "tables", "releases")

    def no_space(path):
        if place in path.as_posix():
            raise OSError(errno.ENOSPC, "No space left on device")
        flush(path)

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space") as failure:
        patch.setattr(files, "_flush", no_space)
        build(films, out, rules=OTHER_THRESHOLD)
    assert place in failure.value.filename
    assert not leftovers(out)
    if "findings" in place:
        # `qc` is written before `findings`, and must not be published without it.
        assert contents_of(out, "tables", "releases") == before
    assert build(films, out, rules=OTHER_THRESHOLD).segmented == 0
    assert [path.name for path in sorted(out.glob("releases/*"))] == ["1.0.0", "2.0.0"]
    assert not [fault for path in out.glob("releases/*") for fault in faults(StoredRelease(path))]


def test_the_command_explains_a_write_that_the_system_refuses(films, out, tmp_path, environment):
    (tmp_path / "settings.toml").write_text("[rules.cardiomegaly.threshold]\nPA = 0.53\n")
    before = contents_of(out, "tables", "releases")
    command = ["cxrforge", "build", films, "--out", out, "--config", tmp_path / "settings.toml"]
    limited = ["sh", "-c", 'ulimit -f 2; exec "$@"', "sh", *command]
    result = subprocess.run(limited, env=environment, capture_output=True, text=True)
    assert (result.returncode, "Traceback" in result.stderr) == (1, False), result.stderr
    assert str(out / ".cxrforge/findings") in result.stderr
    assert "free space" in result.stderr
    assert contents_of(out, "tables", "releases") == before


@pytest.mark.parametrize("stage", STORED)
@pytest.mark.parametrize("damage", ["cut short", "emptied", "rotten"])
def test_a_damaged_shard_is_made_again(films, undisturbed, out, stage, damage):
    shard = out / ".cxrforge" / stage / "0.parquet"
    content = bytearray(shard.read_bytes())
    if damage == "rotten":
        last = pq.read_metadata(shard).row_group(0).column(len(shards.INDEX))
        content[
            (last.dictionary_page_offset or last.data_page_offset) + last.total_compressed_size - 1
        ] ^= 255
    shard.write_bytes(content[: {"cut short": len(content) // 2, "emptied": 0}.get(damage)])
    shutil.rmtree(out / "tables")
    build(films, out)
    assert_same_build(out, undisturbed)


def test_a_shard_that_changes_between_its_run_and_the_tables_is_run_again(films, undisturbed, out):
    shutil.rmtree(out / "tables")
    with Build(films, out, Settings()) as late:
        assert late.pending == []
        os.truncate(out / ".cxrforge/measurements/0.parquet", 100)
        shutil.copy(out / ".cxrforge/findings/0.parquet", out / ".cxrforge/findings/1.parquet")
        late.finish()
    assert_same_build(out, undisturbed)


def test_stale_shards_are_cleared_away(films, undisturbed, out):
    (out / ".cxrforge/masks/.1.parquet.0123.partial").write_bytes(b"PAR1")
    shutil.copy(out / ".cxrforge/masks/1.parquet", out / ".cxrforge/masks/110.parquet")
    assert build(films, out).segmented == 0
    assert contents_of(out, ".cxrforge/masks") == contents_of(undisturbed, ".cxrforge/masks")


def test_a_second_build_into_one_folder_is_refused_and_touches_nothing(films, out):
    with Build(films, out, Settings()):
        (writing := out / ".cxrforge/masks/.0.parquet.partial").touch()
        with pytest.raises(CxrforgeError, match="Another build"):
            build(films, out)
        assert writing.exists()
    assert not build(films, out).release.is_new
