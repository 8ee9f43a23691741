"""One 8-bit film, written in every form that must read the same."""

import gzip

import cv2
import imagecodecs
import numpy as np
from PIL import Image, ImageOps
from pydicom import uid

from tests.support import lookup_table, write_dicom


def deep(film, bits):
    return (film.astype(float) * (2**bits - 1) / 255).round().astype(np.uint16)


def png(path, pixels):
    path.write_bytes(cv2.imencode(".png", pixels)[1].tobytes())


def exif_turned(path, film, orientation):
    """Stored so that Pillow's own reading of the tag gives the film back."""
    exif = Image.Exif()
    exif[0x0112] = orientation
    for stored in (np.rot90(side, turns) for side in (film, film[:, ::-1]) for turns in range(4)):
        Image.fromarray(stored).save(path, "JPEG", quality=98, exif=exif)
        with Image.open(path) as image:
            shown = np.asarray(ImageOps.exif_transpose(image))
        if shown.shape == film.shape and np.abs(shown.astype(int) - film).mean() < 2:
            return
    raise AssertionError("no stored orientation shows the film")


def zipped(path, film):
    path.write_bytes(gzip.compress(write_dicom(path, film).read_bytes()))


FORMS = {
    "plain.png": png,
    "16-bit.png": lambda path, film: png(path, deep(film, 16)),
    "12-in-16-bit.png": lambda path, film: png(path, deep(film, 12)),
    "rgba.png": lambda path, film: png(path, cv2.cvtColor(film, cv2.COLOR_GRAY2BGRA)),
    "16-bit-rgba.png": lambda path, film: png(
        path, cv2.cvtColor(deep(film, 10), cv2.COLOR_GRAY2BGRA)
    ),
    "png-misnamed.jpg": png,
    "exif.jpg": lambda path, film: exif_turned(path, film, 6),
    "8-bit.dcm": write_dicom,
    "no-extension": lambda path, film: write_dicom(path, deep(film, 12), 12),
    "no-preamble": lambda path, film: write_dicom(path, deep(film, 12), 12, preamble=False),
    "zipped.dcm.gz": zipped,
    "signed.dcm": lambda path, film: write_dicom(path, deep(film, 12).astype(np.int16) - 2000),
    "monochrome1.dcm": lambda path, film: write_dicom(
        path,
        4095 - deep(film, 12),
        12,
        PhotometricInterpretation="MONOCHROME1",
        PresentationLUTShape="INVERSE",
        WindowCenter=2048,
        WindowWidth=4096,
    ),
    "negative-slope.dcm": lambda path, film: write_dicom(
        path, 1023 - deep(film, 10), 10, RescaleSlope=-2, RescaleIntercept=2046
    ),
    "modality-table.dcm": lambda path, film: write_dicom(
        path,
        1023 - deep(film, 10),
        10,
        ModalityLUTSequence=lookup_table(range(1023, -1, -1), 0, 16),
    ),
    "voi-table.dcm": lambda path, film: write_dicom(
        path,
        (4095 * (film / 255) ** 0.5).round().astype(np.uint16),
        12,
        VOILUTSequence=lookup_table(65535 * np.linspace(0, 1, 4096) ** 2, 0, 16),
    ),
    "8-bit-voi-table.dcm": lambda path, film: write_dicom(
        path, deep(film, 12), 12, VOILUTSequence=lookup_table(np.arange(4096) // 16, 0, 8)
    ),
    "jpeg.dcm": lambda path, film: write_dicom(
        path, film, 8, uid.JPEGBaseline8Bit, imagecodecs.jpeg8_encode(film, level=98)
    ),
    "jpeg-lossless.dcm": lambda path, film: write_dicom(
        path,
        deep(film, 12),
        12,
        uid.JPEGLosslessSV1,
        imagecodecs.jpeg8_encode(deep(film, 12), lossless=True, predictor=1, bitspersample=12),
    ),
    # The header says 16 bits, and the stream has 14.
    "jpeg-2000.dcm": lambda path, film: write_dicom(
        path,
        deep(film, 14),
        16,
        uid.JPEG2000Lossless,
        imagecodecs.jpeg2k_encode(
            deep(film, 14), codecformat="j2k", bitspersample=14, reversible=True
        ),
    ),
}
