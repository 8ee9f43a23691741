"""The faults are put into Pillow inside the workers, through a `sitecustomize` module."""

import os

import psutil
import pytest

from pipeline.common.errors import CxrforgeError
from pipeline.engine.workers.pool import stop_idle_workers
from tests.support import build, table

FAULTY_DECODER = """
import ctypes, pathlib
from PIL import Image

sound = Image.open
once = pathlib.Path(__file__).with_name("crashed once")

def faulty(file, **options):
    content = file.getvalue()
    if content.endswith(b"crash") or (content.endswith(b"once") and not once.exists()):
        content.endswith(b"once") and once.touch()
        ctypes.string_at(0)
    if content.endswith(b"hang"):
        ctypes.PyDLL(None).sleep(600)
    if content.endswith(b"raise"):
        raise MemoryError("no room")
    if content.endswith(b"chatter"):
        print("a decoder's warning", flush=True)
    return sound(file, **options)

Image.open = faulty
"""


@pytest.fixture
def in_every_worker(tmp_path, monkeypatch):
    def install(code):
        (tmp_path / "site").mkdir()
        (tmp_path / "site/sitecustomize.py").write_text(code)
        monkeypatch.syspath_prepend(tmp_path / "site")
        stop_idle_workers()

    yield install
    stop_idle_workers()


def test_a_crash_or_a_hang_costs_only_its_own_film(source, undisturbed, tmp_path, in_every_worker):
    in_every_worker(FAULTY_DECODER)
    for number, fault in enumerate(["crash", "hang", "raise", "once", "chatter"]):
        with (source / f"part0/film{2 * number}.jpg").open("ab") as file:
            file.write(fault.encode())
    (source / "part1/film1.jpg").unlink()
    os.mkfifo(source / "part1/film1.jpg")
    out = tmp_path / "out"
    build(source, out, "findings", images={"max_seconds": 4})

    errors = table(out, "errors").set_index("image_id")
    assert errors["code"].to_dict() == {
        "part0/film0": "crashed",
        "part0/film2": "timed_out",
        "part0/film4": "out_of_memory",
        "part1/film1": "not_an_image",
    }
    assert "Segmentation fault" in errors["message"]["part0/film0"]
    assert "memory ran out" in errors["message"]["part0/film4"]
    expected = table(undisturbed, "findings")
    expected = expected[~expected["image_id"].isin(errors.index)].reset_index(drop=True)
    assert table(out, "findings").equals(expected)


def test_workers_killed_while_idle_are_not_blamed_on_a_film(source, tmp_path):
    build(source, tmp_path / "first", "images", workers=2)
    workers = [
        each for each in psutil.Process().children() if "pipeline.engine.workers" in each.cmdline()
    ]
    assert workers
    for worker in workers:
        worker.kill()
    assert not build(source, tmp_path / "second", "images", workers=1).errors


def test_a_worker_that_cannot_start_fails_the_build_and_not_the_films(
    source, tmp_path, in_every_worker
):
    in_every_worker("import os; os._exit(3)")
    with pytest.raises(CxrforgeError, match=r"did not start \(exit status 3\)"):
        build(source, tmp_path / "out", "images")
