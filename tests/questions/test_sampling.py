import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.common.errors import CxrforgeError
from pipeline.questions.sampling import fair_shares, level_positions
from tests.support import material


def test_duplicates_are_sampled_once_and_official_splits_kept(tmp_path):
    images = [
        {"image_id": "a", "patient_id": "1", "source_split": "test"},
        {"image_id": "a2", "patient_id": "1", "source_split": "train"},
        {"image_id": "b", "source_split": "validate", "pixel_digest": "same"},
        {"image_id": "c", "source_split": "test", "pixel_digest": "same"},
        {"image_id": "d"},
    ]
    films = material(tmp_path, images, release={"official_splits": True}).films
    assert {name: film["split"] for name, film in films.items()} == {
        "a": "train",
        "a2": "train",
        "b": "validation",
    }
    with pytest.raises(CxrforgeError, match="gives no image a train"):
        material(tmp_path, images[-1:], release={"official_splits": True})


def test_training_patients_are_left_out_with_all_their_films(tmp_path):
    names = ["x/00000118_008.png", "00000118_999.png", "w004.jpg", "00099999_000.png"]
    images = [{"image_id": name} for name in names]
    assert (
        list(material(tmp_path, images, release={"exclude_training_patients": True}).films)
        == names[-1:]
    )


@given(st.lists(st.integers(0, 30), min_size=1, max_size=6), st.integers(0, 100))
def test_shares_are_as_level_as_supplies_allow(supplies, total):
    shares = fair_shares(supplies, total)
    assert sum(shares) == min(total, sum(supplies))
    assert all(
        share == supply or max(shares) - 1 <= share < supply
        for share, supply in zip(shares, supplies, strict=True)
    )


@given(st.lists(st.integers(0, 3), max_size=60))
def test_letters_are_level(wishes):
    counts = [level_positions(wishes, 4).count(position) for position in range(4)]
    assert max(counts) - min(counts) <= 1
