import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from pycocotools import mask as coco
from scipy import ndimage

from pipeline.imaging.arrays import (
    Box,
    binned,
    bounding_box,
    grey_range,
    large_components,
    quantile,
)
from pipeline.imaging.field import exposed_field
from pipeline.imaging.rle import decode_mask, encode_mask, mask_area
from pipeline.imaging.runs import column_extents, fork, row_extents, runs

MASKS = arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=12))
FILM = np.random.default_rng(0).uniform(0.2, 0.9, (150, 110)).astype(np.float32)


@given(MASKS)
def test_run_length_text_keeps_the_mask(mask):
    row = encode_mask(mask)
    assert np.array_equal(decode_mask(row), mask)
    assert mask_area(row) == mask.sum()
    assert row["counts"] == coco.encode(np.asfortranarray(mask, np.uint8))["counts"].decode()
    assert encode_mask(mask, Box(0, 0, *mask.shape[::-1])) == row


@given(MASKS)
def test_boxes_and_extents_are_those_of_the_true_cells(mask):
    rows, columns = np.nonzero(mask)
    corners = (min(columns), min(rows), max(columns) + 1, max(rows) + 1) if mask.any() else (0,) * 4
    assert bounding_box(mask) == corners
    amid_others = np.pad(mask, ((2, 1), (3, 1)), constant_values=True)
    found = bounding_box(amid_others, within=Box(3, 2, 3 + mask.shape[1], 2 + len(mask)))
    assert found == (tuple(np.add(corners, (3, 2, 3, 2))) if mask.any() else corners)
    for extents, lines, places in ((row_extents, rows, columns), (column_extents, columns, rows)):
        expected = [(n, min(places[lines == n]), max(places[lines == n])) for n in np.unique(lines)]
        assert list(zip(*extents(mask), strict=True)) == expected


@given(MASKS, st.sampled_from([0.1, 0.5, 1.0]))
def test_large_components_are_those_that_scipy_labels(mask, share):
    labels, _ = ndimage.label(mask)
    areas = np.bincount(labels.ravel(), mask.ravel())
    assert np.array_equal(
        large_components(mask, share), mask & (areas >= share * areas.max())[labels]
    )


@given(
    arrays(float, st.integers(1, 40), elements=st.floats(-9, 9, allow_subnormal=False)),
    st.floats(0, 1, allow_subnormal=False),
)
def test_quantiles_are_numpys(values, share):
    assert quantile(values, share) == pytest.approx(np.quantile(values, share), abs=1e-9)


@given(st.integers(1, 200), st.integers(1, 200), st.sampled_from([2, 256, 10**6]), st.booleans())
def test_the_grey_range_is_numpys_quantiles(height, width, levels, is_ramp):
    pixels = np.random.default_rng(height).integers(levels, size=(height, width)) / levels
    pixels = (np.sort(pixels, axis=0) if is_ramp else pixels).astype(np.float32)
    assert grey_range(pixels) == pytest.approx(np.quantile(pixels, [0.002, 0.998]), abs=1e-6)


@given(st.integers(1, 6), st.integers(6, 90), st.sampled_from(["u1", ">u2", "i2", "f4"]))
def test_binning_moves_nothing_by_a_pixel(factor, length, kind):
    """On a ramp, a bin's mean is the place of its middle."""
    ramp = np.tile(np.arange(length + factor**2, dtype=kind), (7, 1))
    for means in (binned(ramp, factor)[0], binned(ramp.T, factor)[:, 0]):
        middles = (np.arange(len(means)) + 0.5) * ramp.shape[1] / len(means) - 0.5
        assert np.abs(means - middles).max() < 1
    assert binned(np.full((40, 40), 255, np.uint8), 4 * factor).min() == pytest.approx(255)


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
