import imagecodecs
import numpy as np
import pytest
from pydicom import uid

from pipeline.common.errors import ImageError
from pipeline.imaging.radiograph import read_radiograph
from tests.imaging.forms import FORMS, deep, exif_turned, png
from tests.support import lookup_table, write_dicom

LIMIT = 10**6
# Not square and not symmetric, so that any turn or mirror shows.
RAMP = (np.add.outer(np.linspace(0, 60, 48), np.linspace(0, 195, 80))).round().astype(np.uint8)


def failure(path, limit=LIMIT):
    with pytest.raises(ImageError) as raised:
        read_radiograph(path, limit)
    return raised.value


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_picture(tmp_path, name):
    FORMS[name](tmp_path / name, RAMP)
    film = read_radiograph(tmp_path / name, LIMIT)
    assert (film.width, film.height) == (80, 48)
    np.testing.assert_allclose(film.pixels, RAMP / 255, atol=0.015)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation(tmp_path, orientation):
    exif_turned(tmp_path / "a.jpg", RAMP, orientation)
    np.testing.assert_allclose(
        read_radiograph(tmp_path / "a.jpg", LIMIT).pixels, RAMP / 255, atol=0.015
    )


def test_monochrome1_is_inverted_after_the_window(tmp_path):
    stored = np.tile(np.arange(0, 400, dtype=np.uint16), (8, 1))
    tags = {"PhotometricInterpretation": "MONOCHROME1", "WindowCenter": 100.5, "WindowWidth": 201}
    film = read_radiograph(write_dicom(tmp_path / "a", stored, 12, **tags), LIMIT)
    np.testing.assert_allclose(film.pixels[0, [0, 50, 200, 399]], [1, 0.75, 0, 0], atol=0.005)
    assert film.header.grey_transform == "first window, inverted"


def test_a_voi_table_wins_over_windows_and_the_first_window_over_the_rest(tmp_path):
    stored = np.tile(np.arange(101, dtype=np.uint16), (8, 1))
    windows = {"WindowCenter": [25.5, 75], "WindowWidth": [51, 10]}
    table = lookup_table(np.arange(101) ** 2, 0, 16)
    both = read_radiograph(
        write_dicom(tmp_path / "a", stored, VOILUTSequence=table, **windows), LIMIT
    )
    windowed = read_radiograph(write_dicom(tmp_path / "b", stored, **windows), LIMIT)
    assert (both.header.grey_transform, both.pixels[0, 50]) == ("VOI table", pytest.approx(0.25))
    assert windowed.pixels[0, 25] == pytest.approx(0.5, abs=0.01)


def test_a_window_that_misses_the_pixels_is_set_aside(tmp_path):
    path = write_dicom(tmp_path / "a", deep(RAMP, 12), WindowCenter=40000, WindowWidth=100)
    np.testing.assert_allclose(read_radiograph(path, LIMIT).pixels, RAMP / 255, atol=0.005)


@pytest.mark.parametrize("name", FORMS)
def test_no_form_is_read_when_cut_short(tmp_path, name):
    noisy = np.random.default_rng(0).integers(0, 256, (120, 160), dtype=np.uint8)
    FORMS[name](tmp_path / name, RAMP if name == "exif.jpg" else noisy)
    content = (tmp_path / name).read_bytes()
    (tmp_path / name).write_bytes(content[: len(content) * 3 // 4])
    assert failure(tmp_path / name).code in ("truncated", "no_pixels")


def test_a_short_stream_inside_a_whole_dicom_is_not_filled_in(tmp_path):
    stream = imagecodecs.jpeg8_encode(RAMP, lossless=True, predictor=1)
    path = write_dicom(tmp_path / "a", RAMP, 8, uid.JPEGLosslessSV1, stream[:-200])
    assert failure(path).code == "truncated"


@pytest.mark.parametrize(
    ("content", "code"), [(b"", "empty"), (b"<html>403</html>", "not_an_image")]
)
def test_files_that_are_no_image(tmp_path, content, code):
    (tmp_path / "a.jpg").write_bytes(content)
    assert failure(tmp_path / "a.jpg").code == code


@pytest.mark.parametrize("write", [png, write_dicom])
def test_constant_and_oversized_images(tmp_path, write):
    write(tmp_path / "flat", np.full((40, 50), 7, np.uint8))
    write(tmp_path / "ramp", RAMP)
    assert failure(tmp_path / "flat").code == "constant"
    assert "80 x 48" in str(failure(tmp_path / "ramp", limit=80 * 48 - 1))
    assert read_radiograph(tmp_path / "ramp", 80 * 48).width == 80


def test_a_missing_decoder_is_named_and_tried_again_next_time(tmp_path):
    error = failure(write_dicom(tmp_path / "a", RAMP, 8, uid.MPEG2MPML, b"\0" * 64))
    assert (error.code, error.retry) == ("no_decoder", True)
    assert "MPEG2" in str(error)


def test_header_facts(tmp_path):
    tags = {"PatientID": "007", "PatientAge": "018M", "StudyDate": "20200301", "StudyTime": "0715"}
    path = write_dicom(
        tmp_path / "a", RAMP, PixelSpacing=[0, 0], ImagerPixelSpacing=[0.2, 0.1], **tags
    )
    header = read_radiograph(path, LIMIT).header
    assert (header.patient_id, header.age_years, header.seconds) == ("007", 1.5, 26100)
    assert (header.spacing_x_mm, header.spacing_y_mm) == (0.1, 0.2)
