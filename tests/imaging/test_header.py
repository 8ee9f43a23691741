"""What a DICOM header says about how its pixels are to be shown."""

import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from pydicom import dcmread

from pipeline.imaging.drawing.overlay import Overlay
from pipeline.imaging.drawing.picture import Canvas
from pipeline.imaging.radiograph import read_radiograph
from pipeline.sources.images_table import fit_boxes
from tests.support import write_dicom

RAMP = np.add.outer(np.arange(48) * 20, np.arange(80) * 30).astype(np.uint16) + 100
SHOWN = (RAMP - 100) / (RAMP.max() - 100)
# How a film that is upright as RAMP lies in a file with this Patient Orientation.
STORED = {
    "L F": lambda film: film,
    "R F": np.fliplr,
    "LP HA": np.flipud,
    "R H": lambda film: np.rot90(film, 2),
    "F L": np.transpose,
    "F R": np.rot90,
    "H L": lambda film: np.rot90(film, -1),
    "H R": lambda film: np.rot90(film, 2).T,
    "A F": lambda film: film,
}
RECTANGLE = {
    "ShutterLeftVerticalEdge": 11,
    "ShutterRightVerticalEdge": 70,
    "ShutterUpperHorizontalEdge": 1,
    "ShutterLowerHorizontalEdge": 30,
}
CIRCLE = {"CenterOfCircularShutter": [21, 51], "RadiusOfCircularShutter": 15}


@pytest.fixture
def read(tmp_path):
    def film(pixels, to_measure=False, **tags):
        return read_radiograph(write_dicom(tmp_path / "a", pixels, **tags), 10**6, to_measure)

    return film


@pytest.mark.parametrize("orientation", STORED)
def test_a_film_and_its_boxes_are_stood_upright(read, orientation):
    film = read(STORED[orientation](RAMP), PatientOrientation=orientation.split())
    np.testing.assert_allclose(film.pixels, SHOWN, atol=1e-5)
    lesion = np.zeros(RAMP.shape, bool)
    lesion[5:15, 20:50] = True
    rows, columns = STORED[orientation](lesion).nonzero()
    box = {"image_id": "a", "frame_width": None, "frame_height": None, "x_min": columns.min()}
    box |= {"x_max": columns.max() + 1, "y_min": rows.min(), "y_max": rows.max() + 1}
    image = {"width": film.width, "height": film.height, "orientation": film.header.orientation}
    (fitted,), _ = fit_boxes([box], {"a": image})
    assert [fitted[edge] for edge in ("x_min", "y_min", "x_max", "y_max")] == [20, 5, 50, 15]


@pytest.mark.parametrize(
    ("shape", "tags", "shown", "hidden"),
    [
        ("RECTANGULAR", RECTANGLE, [(29, 10), (0, 69)], [(30, 10), (29, 9), (0, 70)]),
        ("CIRCULAR", CIRCLE, [(20, 65), (35, 50)], [(20, 66), (36, 50), (32, 62)]),
        # Rows are doubled to make the pixels square: stored row 27 is shown, and 28 is not.
        ("CIRCULAR", CIRCLE | {"PixelSpacing": [2, 1]}, [(40, 65), (54, 50)], [(57, 50)]),
        (["RECTANGULAR", "CIRCULAR"], RECTANGLE | CIRCLE, [(29, 50)], [(30, 50), (20, 20)]),
        (
            "POLYGONAL",
            {"VerticesOfThePolygonalShutter": [1, 1, 1, 80, 48, 80]},
            [(9, 70)],
            [(40, 9)],
        ),
        ("RECTANGULAR", dict.fromkeys(RECTANGLE, 0), [(47, 79)], []),
        ("CIRCULAR", {}, [(47, 79)], []),
    ],
)
def test_shutters(read, shape, tags, shown, hidden):
    pixels = read(RAMP, to_measure=True, ShutterShape=shape, **tags).pixels
    assert all(pixels[place] > 0 for place in shown)
    assert all(pixels[place] == 0 for place in hidden)


def test_a_bitmap_shutter(tmp_path):
    data = dcmread(write_dicom(tmp_path / "a", RAMP, ShutterShape="BITMAP"))
    data.ShutterOverlayGroup = 0x6002
    plane = {0x10: ("US", 8), 0x11: ("US", 80), 0x40: ("CS", "G"), 0x50: ("SS", [41, 1])}
    plane |= {0x100: ("US", 1), 0x102: ("US", 0), 0x3000: ("OW", b"\xff" * 80)}
    for element, (kind, value) in plane.items():
        data.add_new((0x6002, element), kind, value)
    data.save_as(tmp_path / "a")
    pixels = read_radiograph(tmp_path / "a", 10**6).pixels
    assert (pixels[39].all(), pixels[40:].any()) == (True, False)


@pytest.mark.parametrize(
    ("inner", "value", "tags"),
    [
        (RAMP, 65535, {"PixelPaddingValue": 65535}),
        (RAMP, 60500, {"PixelPaddingValue": 61000, "PixelPaddingRangeLimit": 60000}),
        (RAMP.astype(np.int16), -30000, {"PixelPaddingValue": -30000}),
        (9000 - RAMP, 0, {"PixelPaddingValue": 0, "PhotometricInterpretation": "MONOCHROME1"}),
    ],
)
def test_padding_is_black_and_takes_no_greys(read, inner, value, tags):
    film = read(np.pad(inner, 30, constant_values=value), **tags)
    np.testing.assert_allclose(film.pixels, np.pad(SHOWN, 30), atol=1e-5)


def test_a_negative_slope_under_a_window(read):
    window = {"WindowCenter": 2048, "WindowWidth": 4096}
    film = read(4095 - RAMP, bits=12, RescaleSlope=-1, RescaleIntercept=4095, **window)
    np.testing.assert_allclose(film.pixels, SHOWN, atol=1e-4)


@pytest.mark.parametrize("tags", [{"ImagerPixelSpacing": [0.3, 0.6]}, {"PixelAspectRatio": [1, 2]}])
def test_oblong_pixels_are_shown_in_shape_and_keep_their_coordinates(read, tags):
    film = read(RAMP[:, ::2], **tags)
    assert (film.width, film.height, film.pixels.shape) == (40, 48, (48, 80))
    drawn = Canvas(film).draw(Overlay(segments=(((30, 0), (30, 48)),)))
    assert drawn.shape[:2] == (614, 1024)
    assert drawn[300, 768].tolist() == [40, 40, 235]


@pytest.mark.skipif(sys.platform != "linux", reason="needs a cap on the address space")
def test_strips_under_a_memory_cap(tmp_path):
    for name, shape in {"a": (2, 2_000_000), "b": (200_000, 20), "c": (250, 16_000)}.items():
        pixels = np.resize(np.arange(251, dtype=np.uint8), shape)
        Image.fromarray(pixels).save(tmp_path / f"{name}.png", compress_level=1)
    script = """
import pathlib, resource, psutil
from pipeline.common.errors import ImageError
from pipeline.imaging.radiograph import cv2, read_radiograph
cv2.setNumThreads(0)
resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 2**28,) * 2)
for path in sorted(pathlib.Path(FOLDER).iterdir()):
    try:
        print(read_radiograph(path, 10**8, to_measure=True).field.any())
    except ImageError as error:
        print(error.code)
""".replace("FOLDER", repr(str(tmp_path)))
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert printed.split() == ["too_thin", "too_thin", "True"]
