import shutil

import pytest

from pipeline.common.errors import CxrforgeError
from pipeline.engine import Build, mounts, run_build
from pipeline.settings import Settings
from tests.support import assert_same_build, build, contents_of, table


def unmount(folder, leaving):
    away = folder.rename(folder.parent.parent / "away")
    if leaving == "an empty mount point":
        folder.mkdir()
    elif leaving == "a link to nowhere":
        folder.symlink_to("nowhere")

    def mount():
        if folder.is_symlink():
            folder.unlink()
        away.replace(folder)

    return mount


@pytest.fixture(autouse=True)
def small_disks(monkeypatch):
    monkeypatch.setattr(mounts, "FILMS_ON_A_DISK", 5)


@pytest.mark.parametrize(
    ("part", "leaving", "message"),
    [
        ("", "nothing", "is not a folder"),
        ("", "an empty mount point", "disk is mounted"),
        ("part1", "an empty mount point", "part1 held 6 films"),
        ("part1", "a link to nowhere", "part1 held 6 films"),
    ],
)
def test_the_build_stops_and_loses_nothing(source, undisturbed, out, part, leaving, message):
    before = contents_of(out, "")
    mount = unmount(source / part, leaving)
    with pytest.raises(CxrforgeError, match=message):
        build(source, out)
    assert contents_of(out, "") == before
    mount()
    assert build(source, out).segmented == 0
    assert_same_build(out, undisturbed)


def test_a_source_that_goes_after_it_was_listed_stops_even_within_the_error_budget(source, out):
    before = contents_of(out, "tables", "releases")
    listed = Build(source, out, Settings(errors={"max_files": 100}))
    mount = unmount(source, "an empty mount point")
    with pytest.raises(CxrforgeError, match="can no longer be reached"):
        run_build(listed)
    assert contents_of(out, "tables", "releases") == before
    mount()
    assert build(source, out).segmented == 0


def test_a_film_that_is_unreadable_for_one_night_keeps_its_masks(source, undisturbed, out):
    film = source / "part0/film0.jpg"
    away = film.rename(source.parent / "away.jpg")
    film.symlink_to("nowhere")
    assert build(source, out, "findings").errors == {"unreadable": 1}
    assert "part0/film0" not in {*table(out, "masks")["image_id"], *table(out, "qc")["image_id"]}
    away.replace(film)
    assert build(source, out).segmented == 0
    assert_same_build(out, undisturbed)


def test_a_folder_that_was_removed_on_purpose_is_no_disk(source, out):
    shutil.rmtree(source / "part1")
    assert build(source, out, "findings").read == 6
