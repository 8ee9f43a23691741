"""Patient, study, view and spacing from DICOM tags. A malformed tag counts as absent."""

import contextlib
import re
from datetime import date

import pydicom
from pydicom.multival import MultiValue

from pipeline.imaging.decoded import Header
from pipeline.imaging.orientation import TURNS

YEARS_PER_UNIT = {"Y": 1, "M": 1 / 12, "W": 7 / 365.25, "D": 1 / 365.25, "": 1}
OLDEST_AGE = 120
# Pixels nearer to square than the first are square, and beyond the second the tag is wrong.
LEAST_OBLONG, MOST_OBLONG = 1.01, 8


def read_header(dataset: pydicom.Dataset, grey_transform: str) -> Header:
    day = day_number(_text(dataset, "StudyDate"))
    born = day_number(_text(dataset, "PatientBirthDate"))
    # Anonymisers write an age of zero years, or copy the study date to the birth date.
    stated_age = _text(dataset, "PatientAge").upper()
    age = age_in_years(stated_age)
    if age == 0 and not stated_age.endswith(("D", "W", "M")):
        age = None
    if age is None and day and born and born < day:
        age = age_in_years(f"{(day - born) / 365.25:.3f}")
    codes = dataset.get("ViewCodeSequence")
    spacing_y, spacing_x = _spacing(dataset)
    orientation = "".join(way[:1] for way in values_of(dataset, "PatientOrientation")).upper()
    aspect = stored_aspect(dataset)
    if orientation in TURNS and TURNS[orientation].transposed:
        spacing_x, spacing_y, aspect = spacing_y, spacing_x, 1 / aspect
    intent = _text(dataset, "PresentationIntentType") or object_kind(dataset)
    return Header(
        grey_transform=grey_transform,
        patient_id=_text(dataset, "PatientID") or None,
        study_id=_text(dataset, "StudyInstanceUID") or None,
        stated_view=_text(dataset, "ViewPosition")
        or (_text(codes[0], "CodeMeaning") if codes else "")
        or None,
        age_years=age,
        sex=_text(dataset, "PatientSex") or None,
        day=day,
        seconds=seconds_from_midnight(_text(dataset, "StudyTime")),
        spacing_x_mm=spacing_x,
        spacing_y_mm=spacing_y,
        pixel_aspect=None if aspect == 1 else aspect,
        orientation=orientation if orientation in TURNS else None,
        stated_modality=_text(dataset, "Modality").upper() or None,
        for_processing="FOR PROCESSING" in intent.upper(),
        burnt_in_identification=_text(dataset, "BurnedInAnnotation").upper() == "YES",
    )


def object_kind(dataset: pydicom.Dataset) -> str:
    """The name of its SOP class. Empty if that is private or missing."""
    stated = _text(dataset, "SOPClassUID")
    kind = pydicom.uid.UID(stated or _text(dataset.file_meta, "MediaStorageSOPClassUID"))
    return kind.name if "Storage" in kind.name else ""


def stored_aspect(dataset: pydicom.Dataset) -> float:
    """A pixel's height over its width, before any turn."""
    height, width = _spacing(dataset, "NominalScannedPixelSpacing", "PixelAspectRatio")
    aspect = height / width if height and width else 1
    return aspect if aspect and LEAST_OBLONG < max(aspect, 1 / aspect) <= MOST_OBLONG else 1


def values_of(dataset: pydicom.Dataset, keyword: str) -> list[str]:
    """Of a tag that may hold one value or several."""
    if not _text(dataset, keyword):
        return []
    value = dataset.get(keyword)
    return [str(each).strip() for each in (value if isinstance(value, MultiValue) else [value])]


def day_number(text: str) -> int | None:
    """From YYYYMMDD."""
    if match := re.fullmatch(r"(\d{4})[.-]?(\d\d)[.-]?(\d\d)(?:\.0)?", text):
        with contextlib.suppress(ValueError):
            return date(int(match[1]), int(match[2]), int(match[3])).toordinal()
    return None


def seconds_from_midnight(text: str) -> float | None:
    """From HHMMSS.fff, in which the later parts are optional."""
    match = re.fullmatch(r"(\d\d):?(\d\d)?:?(\d\d(?:\.\d*)?)?", text)
    if match is None:
        return None
    return round(3600 * int(match[1]) + 60 * int(match[2] or 0) + float(match[3] or 0), 3)


def age_in_years(text: str) -> float | None:
    """From `58`, `58.0` or DICOM's `058Y` and `006M`. Impossible ages count as unknown."""
    match = re.fullmatch(r"(\d+(?:\.\d*)?) ?([YMWD]?)", text.upper().replace(",", "."))
    years = float(match[1]) * YEARS_PER_UNIT[match[2]] if match else None
    return years if years is not None and years <= OLDEST_AGE else None


def _text(dataset: pydicom.Dataset, keyword: str) -> str:
    try:
        return str(dataset.get(keyword) or "").strip()
    except (ValueError, NotImplementedError, pydicom.errors.BytesLengthException):
        return ""


def _spacing(dataset: pydicom.Dataset, *fallbacks: str) -> tuple[float, float] | tuple[None, None]:
    for keyword in ("PixelSpacing", "ImagerPixelSpacing", *fallbacks):
        with contextlib.suppress(TypeError, ValueError):
            between_rows, between_columns = map(float, dataset.get(keyword) or ())
            if between_rows > 0 and between_columns > 0:
                return between_rows, between_columns
    return None, None
