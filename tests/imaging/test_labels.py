from types import SimpleNamespace

import numpy as np
import pytest

from pipeline.imaging.drawing.overlay import Overlay
from pipeline.imaging.drawing.picture import BLUE_BGR, Canvas


@pytest.mark.parametrize("midline", [440, 490, 535, 580])
def test_coordinates_leave_the_midline_beside_the_trachea_uncovered(midline):
    film = SimpleNamespace(
        width=1024,
        height=1024,
        pixels=np.full((1024, 1024), 0.5, np.float32),
        header=SimpleNamespace(pixel_aspect=None),
    )
    points = tuple((510, y) for y in range(130, 310, 20))
    line = ((midline, 100), (midline, 330))
    picture = Canvas(film).draw(Overlay(reference_segments=(line,), points=points))
    # A label darkens what lies under it. The thin yellow lines that lead to labels may cross.
    column = picture[100:330, midline]
    assert column.max(axis=1).min() > 128
    assert (column == BLUE_BGR).all(axis=1).mean() > 0.85
    assert (picture.max(axis=2) == 32).sum() > 9 * 2000
