from collections import Counter

import pytest
from pydantic import ValidationError

from pipeline.common.resources import DEMO_COHORT
from pipeline.questions.pool import Released, film_pool
from pipeline.release.rendering import shown_image
from pipeline.release.stored import StoredRelease
from pipeline.release.verify import faults
from pipeline.settings import ReleaseSettings
from tests.release.nights import night
from tests.support import build, material


def images(count, **columns):
    return [
        dict.fromkeys(("image_id", "patient_id", "pixel_digest"), f"p{at}") | columns
        for at in range(count)
    ]


def splits(rows, released=None, **settings):
    pool = film_pool(rows, ReleaseSettings(**settings), (), released or Released({}))
    return {name: film["split"] for name, film in pool.films.items()}


def test_a_train_share_is_taken_from_the_test_patients():
    without, half = splits(images(2000)), splits(images(2000), train_share=0.5)
    shares = {split: count / 2000 for split, count in Counter(half.values()).items()}
    assert shares == pytest.approx({"train": 0.5, "test": 0.3, "validation": 0.2}, abs=0.04)
    assert {without[name] for name in half if half[name] == "train"} == {"test"}


def test_a_released_patient_never_changes_split():
    released = splits(images(100), train_share=0.3)
    later = splits(images(200), Released(released), train_share=1, validation_share=0)
    assert later == dict.fromkeys(later, "train") | released
    # With no training split any more, its patients are left out, and never tested on.
    stopped = splits(images(100), Released(released))
    assert stopped == {name: split for name, split in released.items() if split != "train"}
    moved = splits(images(100, source_split="test"), Released(released), official_splits=True)
    assert moved == {name: split for name, split in released.items() if split == "test"}


def test_a_new_copy_does_not_displace_a_released_film():
    copies = images(2, pixel_digest="same")
    assert list(splits(copies)) == ["p0"]
    assert list(splits(copies, Released({}, {"p1"}))) == ["p1"]


@pytest.mark.parametrize("other", [{"validation_share": 0.6}, {"official_splits": True}])
def test_shares_that_cannot_be_had_are_refused(other):
    with pytest.raises(ValidationError, match="train_share"):
        ReleaseSettings(train_share=0.5, **other)


def test_the_train_split_has_no_limit(tmp_path):
    rows = [
        {"image_id": f"i{at}", "patient_id": f"p{at // 6}", "view": ("PA", "AP")[at % 2]}
        for at in range(600)
    ]
    made = material(tmp_path, rows, release={"train_share": 0.5, "cases_per_task": 10})
    counts = Counter(case["split"] for case in night("cxrbench", made).cases.values())
    supply = sum(film["split"] == "train" for film in made.films.values())
    assert counts["test"] + counts["validation"] == 10
    assert supply - 6 <= counts["train"] <= supply


def test_training_pictures_are_drawn_on_request(demo_copy):
    drawn = StoredRelease(demo_copy / "releases/1.0.0")
    settings = {"train_share": 1, "validation_share": 0, "fresh": True}
    release = StoredRelease(build(DEMO_COHORT, demo_copy, release=settings).release.path)
    assert {item["split"] for item in release.items} == {"train"}
    assert release.manifest["parent"] is None
    assert not list(release.folder.glob("rendered/*"))
    assert list(faults(release)) == []
    path = min(release.pictures.keys() & drawn.pictures.keys())
    assert shown_image(release, path) == (drawn.folder / path).read_bytes()
