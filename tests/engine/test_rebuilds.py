import os
import shutil
from contextlib import contextmanager

import pytest
from pandas.testing import assert_frame_equal

from pipeline.common.errors import CxrforgeError
from pipeline.common.resources import DEMO_COHORT
from pipeline.engine.workers.pool import Worker
from pipeline.tables import shards
from tests.support import build, contents_of, demo_films, findings, table


@contextmanager
def no_image_opened():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Worker, "do", lambda *_: pytest.fail("an image was opened"))
        yield


@pytest.fixture
def built(demo, tmp_path):
    return shutil.copytree(demo, tmp_path / "copy")


def assert_same_tables(first, second):
    names = [sorted(path.name for path in (out / "tables").iterdir()) for out in (first, second)]
    assert names[0] == names[1]
    for name in names[0]:
        assert_frame_equal(table(first, name), table(second, name))


def test_an_unchanged_rebuild_opens_no_image_and_makes_no_version(built):
    written = {path: path.stat().st_mtime_ns for path in built.rglob("*.parquet")}
    with no_image_opened():
        summary = build(DEMO_COHORT, built)
    assert (summary.release.is_new, summary.release.path.name) == (False, "1.0.0")
    assert written == {path: path.stat().st_mtime_ns for path in built.rglob("*.parquet")}


def test_a_new_threshold_changes_labels_and_never_runs_the_network(demo, built):
    with no_image_opened():
        summary = build(
            DEMO_COHORT, built, rules={"cardiomegaly": {"threshold": {"PA": 0.8, "AP": 0.8}}}
        )
    assert findings(demo, "cardiomegaly")["label"].max() == 1
    assert findings(built, "cardiomegaly")["label"].max() == 0
    assert summary.release.path.name == "2.0.0"
    assert (built / "releases/1.0.0/items.parquet").read_bytes() == (
        demo / "releases/1.0.0/items.parquet"
    ).read_bytes()


def test_added_replaced_and_deleted_images(small_source, tmp_path):
    out = tmp_path / "out"
    build(small_source, out, "findings")
    shutil.copy(demo_films()[4], small_source / "added.jpg")
    (small_source / "film0.jpg").unlink()
    os.utime(small_source / "film2.jpg")
    before = (small_source / "film1.jpg").stat()
    shutil.copy(demo_films()[5], small_source / "film1.jpg")
    os.utime(small_source / "film1.jpg", ns=(before.st_atime_ns, before.st_mtime_ns))

    assert build(small_source, out, "findings", workers=1).segmented == 2
    build(small_source, tmp_path / "fresh", "findings", workers=3)
    assert_same_tables(out, tmp_path / "fresh")
    assert set(table(out, "masks")["image_id"]) == {"added", "film1", "film2", "film3"}


def test_results_are_found_again_when_shards_split(demo, built, monkeypatch):
    monkeypatch.setattr(shards, "IMAGES_PER_SHARD", 5)
    with no_image_opened():
        build(DEMO_COHORT, built, "findings")
    assert {len(path.stem) for path in (built / ".cxrforge/masks").iterdir()} == {3}
    assert_frame_equal(*(findings(out, "cardiomegaly").sort_index() for out in (demo, built)))


def test_damaged_files_are_made_again(demo, built):
    for path in (built / ".cxrforge/measurements/0.parquet", built / "tables/qc/part-0.parquet"):
        path.write_bytes(path.read_bytes()[:500])
    build(DEMO_COHORT, built)
    assert_same_tables(demo, built)


def test_stopping_early_leaves_no_stale_later_table(small_source, tmp_path):
    out = tmp_path / "out"
    assert build(small_source, out, "images").segmented == 0
    build(small_source, out, "findings")
    (small_source / "film0.jpg").unlink()
    build(small_source, out, "masks")
    assert not list((out / "tables/findings").glob("*.parquet"))
    assert build(small_source, out, "findings").segmented == 0


def test_bad_files_become_errors_until_the_budget_is_spent(small_source, tmp_path):
    for number in range(10):
        (small_source / f"bad{number}.png").touch()
    assert build(small_source, tmp_path / "out", "images").read == 4
    errors = table(tmp_path / "out", "errors")
    assert (len(errors), errors["message"][0]) == (
        10,
        "bad0.png: the file is empty. Download it again.",
    )

    (small_source / "link.png").symlink_to("nowhere")
    with pytest.raises(CxrforgeError, match=r"11 of 15 images .* budget is 10"):
        build(small_source, tmp_path / "out", "images")
    assert (
        build(small_source, tmp_path / "out", "images", errors={"max_share": 0.8}).errors.total()
        == 11
    )


def test_a_new_release_copies_sound_pictures_and_draws_damaged_ones_again(demo, built):
    pictures = sorted((built / "releases/1.0.0/rendered").iterdir())
    for picture in pictures[::2]:
        picture.write_bytes(picture.read_bytes()[:-9])
    pictures[1].unlink()
    build(DEMO_COHORT, built, release={"version": "again"})
    assert contents_of(built / "releases/again", "rendered") == contents_of(
        demo / "releases/1.0.0", "rendered"
    )
