import cv2
import numpy as np
import pytest

from pipeline.imaging.drawing.burnt_in import without_text
from pipeline.imaging.drawing.overlay import Overlay
from tests.support import demo_films, grey


@pytest.fixture(scope="module")
def film():
    return cv2.resize(grey(demo_films()[0]), (1024, 1024))


def written_on(film, place, level, scale, thickness, outline=None):
    marked, font = film.copy(), cv2.FONT_HERSHEY_SIMPLEX
    if outline is not None:
        cv2.putText(marked, "AP ERECT", place, font, scale, outline, thickness + 4, cv2.LINE_AA)
    return cv2.putText(marked, "AP ERECT", place, font, scale, level, thickness, cv2.LINE_AA)


@pytest.mark.parametrize(
    ("place", "level", "scale", "thickness", "outline"),
    [
        ((30, 60), 255, 1, 2, None),
        ((700, 140), 255, 1.5, 5, 0),
        ((220, 400), 255, 0.6, 1, None),
        ((420, 960), 0, 1, 2, None),
    ],
)
def test_a_film_with_words_ends_up_like_the_same_film_without(
    film, place, level, scale, thickness, outline
):
    marked = written_on(film, place, level, scale, thickness, outline)
    letters = marked != film
    before = np.abs(marked - film.astype(float))[letters].mean()
    after = np.abs(without_text(marked) - without_text(film).astype(float))[letters].mean()
    assert after < before / 8


def test_the_middle_of_the_chest_keeps_its_pixels(film):
    middle = np.s_[220:800, 220:800]
    assert (without_text(film)[middle] == film[middle]).mean() > 0.98


@pytest.mark.parametrize("shape", [(1024, 1024), (1, 1024), (1024, 3)])
def test_a_blank_strip_stays_blank(shape):
    assert (without_text(np.full(shape, 90, np.uint8)) == 90).all()


def test_the_recipe_keeps_the_order_to_hide():
    assert Overlay.from_json(Overlay(hide_text=True).to_json()).hide_text
    assert Overlay.from_json("{}") == Overlay()
