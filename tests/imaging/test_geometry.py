import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from pipeline.imaging.arrays import bounding_box, large_components
from pipeline.imaging.field import exposed_field
from pipeline.imaging.rle import decode_mask, encode_mask, mask_area
from pipeline.imaging.runs import fork, runs

MASKS = arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=12))
FILM = np.random.default_rng(0).uniform(0.2, 0.9, (150, 110)).astype(np.float32)


@given(MASKS)
def test_run_length_text_keeps_the_mask(mask):
    row = encode_mask(mask)
    assert np.array_equal(decode_mask(row), mask)
    assert mask_area(row) == mask.sum()


@given(arrays(bool, st.integers(1, 30)))
def test_runs_cover_exactly_the_true_cells(line):
    assert [at for first, last in runs(line) for at in range(first, last + 1)] == np.flatnonzero(
        line
    ).tolist()


@given(st.tuples(*[st.integers(4, 90)] * 4), st.sampled_from([0.0, 1.0]))
def test_a_black_or_white_border_is_outside_the_field(border, shade):
    left, top, right, bottom = border
    padded = np.pad(FILM, ((top, bottom), (left, right)), constant_values=shade)
    assert bounding_box(exposed_field(padded)) == (left, top, left + 110, top + 150)


def test_lettering_in_the_border_is_outside_the_field():
    padded = np.pad(FILM, 60)
    padded[10:12, 10:40] = 1
    assert bounding_box(exposed_field(padded)) == (60, 60, 170, 210)


def test_a_white_abdomen_is_inside_the_field():
    film = FILM.copy()
    film[100:] = 1
    assert bounding_box(exposed_field(film)).y_max == 150


def test_pieces_that_touch_at_a_corner_are_separate():
    mask = np.zeros((4, 4), bool)
    mask[:2, :2] = mask[2, 2] = True
    assert large_components(mask).sum() == 4


def test_the_fork_is_the_longest_gap_and_not_a_small_hole():
    mask = np.ones((30, 11), bool)
    mask[3:5, 2] = mask[18:, 6] = False
    assert fork(mask) == (6, 18)
    assert fork(mask[:18]) is None
