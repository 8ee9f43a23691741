"""A rebuild stops after one look at the files only if nothing at all has changed."""

import os
import shutil
from dataclasses import replace

import pytest

from pipeline.common.errors import CxrforgeError
from pipeline.common.resources import DEMO_COHORT
from pipeline.common.snapshot import snapshot
from pipeline.engine.lock import output_lock
from pipeline.engine.request import Request
from pipeline.settings import Settings
from tests.support import demo_films, table


def is_skipped(request):
    steps = []
    request.run(lambda name, work: steps.append(name) or work())
    return steps == ["listing"]


def rewrite_keeping_size_and_time(path):
    before, content = path.stat(), path.read_bytes()
    path.write_bytes(content[:-3] + bytes([content[-3] ^ 1]) + content[-2:])
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def write(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)


@pytest.fixture
def request_(small_source, tmp_path):
    write(tmp_path / "reports/s1.txt", "Clear lungs.")
    settings = Settings(annotations={"reports": tmp_path / "reports"}, workers=1)
    return Request([small_source], tmp_path / "out", settings, until="images")


def test_the_summary_is_the_one_that_the_long_way_gives(demo_copy):
    request = Request([DEMO_COHORT], demo_copy, Settings())
    long_way = request.run()
    assert is_skipped(request)
    assert request.run() == long_way
    with output_lock(demo_copy), pytest.raises(CxrforgeError, match="Another build"):
        request.run()


def test_every_kind_of_change_is_noticed_once(request_, small_source, tmp_path):
    out = request_.out
    changes = {
        "content": lambda: rewrite_keeping_size_and_time(small_source / "film0.jpg"),
        "new film": lambda: shutil.copy(demo_films()[5], small_source / "new.jpg"),
        "name": lambda: (small_source / "film1.jpg").rename(small_source / "other.jpg"),
        "lost film": (small_source / "film2.jpg").unlink,
        "table": lambda: write(small_source / "manifest.csv", "path,view\nfilm0.jpg,AP\n"),
        "report": lambda: write(tmp_path / "reports/s1.txt", "An effusion."),
        "review": lambda: write(out / "reviews/mine.csv", "token,verdict\n"),
        "lost table": lambda: shutil.rmtree(out / "tables/images"),
        "damaged stamp": lambda: write(out / ".cxrforge/last-build/stamp.json", "{"),
    }
    assert [is_skipped(request_), is_skipped(request_)] == [False, True]
    for name, change in changes.items():
        change()
        assert [is_skipped(request_), is_skipped(request_)] == [False, True], name
    assert list(table(out, "images")["view"]) == ["AP"]
    assert is_skipped(
        replace(request_, settings=request_.settings.model_copy(update={"workers": 2}))
    )
    assert not is_skipped(replace(request_, until="reports"))
    assert not is_skipped(replace(request_, until="reports", settings=Settings()))


def test_a_film_that_changes_during_a_build_is_noticed_by_the_next(request_, small_source):
    def step(name, work):
        if name == "tables":
            shutil.copy(demo_films()[5], small_source / "film0.jpg")
        return work()

    request_.run(step)
    before = table(request_.out, "images")["sha256"][0]
    request_.run()
    assert table(request_.out, "images")["sha256"][0] != before


@pytest.mark.parametrize("listed", ["../elsewhere.jpg", "../not-yet.jpg"])
def test_a_manifest_that_reaches_outside_the_source_is_always_read(request_, tmp_path, listed):
    shutil.copy(demo_films()[5], tmp_path / "elsewhere.jpg")
    write(tmp_path / "source/manifest.csv", f"path\nfilm0.jpg\n{listed}\n")
    assert [is_skipped(request_), is_skipped(request_)] == [False, False]


def test_a_film_that_could_not_be_read_is_tried_again(request_, small_source):
    (small_source / "gone.jpg").symlink_to("nowhere")
    assert [is_skipped(request_), is_skipped(request_)] == [False, False]


def test_an_output_folder_inside_the_source_is_no_change(request_, small_source):
    inside = replace(request_, out=small_source / "out")
    assert [is_skipped(inside), is_skipped(inside)] == [False, True]


def test_a_snapshot_follows_links_and_ends_in_a_circle_of_them(tmp_path):
    write(tmp_path / "disk/film", "one")
    (root := tmp_path / "root").mkdir()
    (root / "link").symlink_to(tmp_path / "disk")
    (tmp_path / "disk/back").symlink_to(root)
    before = snapshot([root])
    assert snapshot([root]) == before
    write(tmp_path / "disk/film", "other")
    assert snapshot([root]) != before
