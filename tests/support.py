"""Builders that many tests share."""

import time

import cv2
import httpx
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from pydicom import Dataset, FileMetaDataset, uid
from pydicom.encaps import encapsulate

from pipeline.common.fingerprint import file_digest
from pipeline.common.resources import DEMO_COHORT
from pipeline.engine import Build, run_build
from pipeline.qc.rules import load_rules
from pipeline.questions import all_suites
from pipeline.questions.pool import film_pool
from pipeline.questions.suite import Material
from pipeline.release.key_checks import Facts, wrong_keys
from pipeline.settings import Settings
from pipeline.tables.published import Tables
from pipeline.tables.schema import SCHEMAS


def build(source, out, until=None, **settings):
    return run_build(Build(source, out, Settings.model_validate(settings), until=until))


def table(out, name):
    return pd.read_parquet(out / "tables" / name)


def assert_same_build(first, second):
    for name in SCHEMAS:
        assert_frame_equal(table(first, name), table(second, name))
    for out in (first, second):
        assert [path.name for path in out.glob("releases/*")] == ["1.0.0"]
    assert contents_of(first, "releases/1.0.0/rendered") == contents_of(
        second, "releases/1.0.0/rendered"
    )
    assert_frame_equal(
        *(pd.read_parquet(out / "releases/1.0.0/items.parquet") for out in (first, second))
    )


def contents_of(root, *folders):
    paths = (path for folder in folders for path in (root / folder).rglob("*") if path.is_file())
    return {path.relative_to(root): file_digest(path) for path in paths}


def eventually(probe, seconds=240):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        try:
            if found := probe():
                return found
        except httpx.HTTPError:
            pass
        time.sleep(0.1)
    pytest.fail("It did not happen in time")


def findings(out, task):
    rows = table(out, "findings")
    return rows[rows["task"] == task].set_index("image_id")


def failed_rules(out, image_id):
    rows = table(out, "qc")
    return set(rows["rule"][(rows["image_id"] == image_id) & ~rows["passed"] & rows["task"].isna()])


def demo_films():
    """The demo's uncropped PA films."""
    rows = pd.read_csv(DEMO_COHORT / "mimic-cxr-2.0.0-metadata.csv")
    whole = (rows["Rows"] == rows["Rows"].max()) & (rows["Columns"] == rows["Columns"].max())
    names = rows["dicom_id"][whole & (rows["ViewPosition"] == "PA")]
    return [next(DEMO_COHORT.rglob(f"{name}.jpg")) for name in names]


def grey(path):
    return cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)


def touch(root, *paths):
    for path in paths:
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(b"")


def write_dicom(path, pixels, bits=None, syntax=None, stream=None, preamble=True, **tags):
    dataset = Dataset()
    dataset.SOPClassUID = uid.DigitalXRayImageStorageForPresentation
    dataset.SOPInstanceUID = uid.generate_uid(entropy_srcs=[str(path)])
    dataset.Rows, dataset.Columns = pixels.shape
    dataset.SamplesPerPixel, dataset.PhotometricInterpretation = 1, "MONOCHROME2"
    dataset.BitsAllocated = 8 * pixels.itemsize
    dataset.BitsStored = bits or dataset.BitsAllocated
    dataset.HighBit = dataset.BitsStored - 1
    dataset.PixelRepresentation = int(pixels.dtype.kind == "i")
    dataset.PixelData = encapsulate([stream]) if stream else np.ascontiguousarray(pixels).tobytes()
    dataset.update(tags)
    path.parent.mkdir(parents=True, exist_ok=True)
    if preamble:
        dataset.file_meta = FileMetaDataset()
        dataset.file_meta.TransferSyntaxUID = syntax or uid.ExplicitVRLittleEndian
    dataset.save_as(path, enforce_file_format=preamble, implicit_vr=None if preamble else True)
    return path


def lookup_table(values, first, bits):
    item = Dataset()
    item.add_new("LUTDescriptor", "US", [len(values), first, bits])
    item.add_new("LUTData", "OW", np.asarray(values, "<u2").tobytes())
    return [item]


def items_of(release, suite=None):
    """With `right`, the texts of the keyed options."""
    rows = pd.read_parquet(release / "items.parquet")
    rows["right"] = [
        [options[ord(letter) - 65] for letter in answer]
        for options, answer in zip(rows["options"], rows["answer"], strict=True)
    ]
    return rows[rows["suite"] == suite] if suite else rows


def material(folder, images, rules=None, release=None, **tables):
    """Made-up tables for a suite, at a scale that no network need run for."""
    rows = [
        dict.fromkeys(SCHEMAS["images"].names)
        | dict.fromkeys(
            ("patient_id", "study_id", "path", "sha256", "pixel_digest"), row["image_id"]
        )
        | {"view": "PA", "width": 1000, "height": 1000}
        | row
        for row in images
    ]
    stored = Tables(folder)
    for name in SCHEMAS:
        stored.publish_rows(name, (tables | {"images": rows}).get(name, []))
    settings = Settings.model_validate({"rules": rules or {}, "release": release or {}})
    return Material(
        stored, load_rules(settings), settings.release, film_pool(rows, settings.release).films
    )


def written(suite, made):
    """A suite's items, once their keys have been derived again."""
    draft = all_suites()[suite].write(made)
    assert list(wrong_keys(draft.items, Facts(made.tables, made.rules, draft.pictures))) == []
    for item in draft.items:
        item["right"] = [item["options"][ord(letter) - 65] for letter in item["answer"]]
    return draft
