import cv2
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from pipeline.imaging.arrays import Box
from pipeline.segmentation.protocol import Grid
from pipeline.segmentation.regions import region_from_logits


@given(st.integers(0, 999), st.integers(5, 70), st.integers(5, 70), st.floats(0, 9))
def test_a_region_is_what_enlarging_all_the_scores_would_give(seed, width, height, sparseness):
    logits = np.random.default_rng(seed).normal(-sparseness, 3, (12, 9)).astype(np.float32)
    covered = Box(3, 2, 3 + width, 2 + height)
    region = region_from_logits(logits, Grid(width + 5, height + 4, covered), covered)
    scores = np.pad(cv2.resize(logits, (width, height)), ((2, 2), (3, 2)), constant_values=-99)
    decided = np.abs(scores) > 1e-4
    assert np.array_equal(region.mask[decided], (scores > 0)[decided])
    if region.mask.any():
        assert region.mask[region.within.slices].sum() == region.mask.sum()
        chances = 1 / (1 + np.exp(-scores[scores > -2]))
        expected_dice = 2 * chances[chances > 0.5].sum() / (chances.sum() + (scores > 0).sum())
        assert abs(region.confidence - expected_dice) < 0.002
