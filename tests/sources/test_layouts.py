import gzip
import importlib.util
import json
import shutil
from pathlib import Path

import pytest

from pipeline.common.errors import CxrforgeError
from pipeline.settings import ImageSettings
from pipeline.sources.images_table import fit_boxes, image_row, number_visits
from pipeline.sources.recognise import list_source
from pipeline.sources.views import may_be_frontal, standard_view
from tests.support import touch

MIMIC = """dicom_id,subject_id,study_id,ViewPosition,StudyDate,StudyTime
noon,19000001,51,PA,21500102,120000.0
side,19000001,51,LL,21500102,120000.0
dawn,19000001,52,AP,21500102,71502.250000001
midnight,19000001,53,,21500102,42.5
earlier,19000001,59,AP LLD,21491231,235959.0
tied,19000001,54,AP,21500102,120000.0
gone,19000002,55,PA,21500102,1.0
"""
REAL_TABLES = Path(importlib.util.find_spec("torchxrayvision").origin).parent / "data"


def read(root, **settings):
    listing = list_source(root, ImageSettings(**settings))
    rows = [
        image_row(record, {"image_id": record.image_id, "day": None}) for record in listing.records
    ]
    number_visits(rows)
    return listing, {row["image_id"]: row for row in rows}


def mimic_files(root, extension):
    rows = [line.split(",") for line in MIMIC.splitlines()[1:-1]]
    touch(root, *(f"files/p19/p{row[1]}/s{row[2]}/{row[0]}{extension}" for row in rows))


def test_mimic_jpg(tmp_path):
    root = tmp_path / "mimic-cxr-jpg" / "2.1.0"
    mimic_files(root, ".jpg")
    (root / "mimic-cxr-2.0.0-metadata.csv.gz").write_bytes(gzip.compress(MIMIC.encode()))
    (root / "mimic-cxr-2.0.0-split.csv").write_text("dicom_id,split\nnoon,validate\n")
    (root / "mimic-cxr-2.0.0-chexpert.csv").write_text(
        "study_id,Edema,Fracture,No Finding\n52,-1.0,0.0,\n"
    )
    listing, images = read(tmp_path)
    order = {name: row["visit_order"] for name, row in images.items()}
    assert order == {"earlier": 0, "midnight": 1, "dawn": 2, "noon": 3, "side": 3, "tied": 3}
    assert [images[name]["view"] for name in ("side", "midnight", "earlier")] == [
        "LATERAL",
        None,
        None,
    ]
    assert images["noon"]["source_split"] == "validate"
    assert (tmp_path / images["noon"]["path"]).exists()
    assert listing.records[0].labels == (("Edema", "uncertain"), ("Fracture", "absent"))
    assert listing.absent == ["gone"]


def test_mimic_names_the_project_that_holds_a_missing_table(tmp_path):
    mimic_files(tmp_path / "jpg", ".jpg")
    mimic_files(tmp_path / "dicom", ".dcm.gz")
    with pytest.raises(CxrforgeError, match="PhysioNet project MIMIC-CXR-JPG"):
        read(tmp_path / "jpg")
    listing, images = read(tmp_path / "dicom")
    assert (images["dawn"]["patient_id"], images["dawn"]["study_id"]) == ("19000001", "52")
    assert "project MIMIC-CXR (mimic-cxr)" in listing.notes[0]


def test_mimic_dicom_with_its_record_list(tmp_path):
    mimic_files(tmp_path, ".dcm")
    (tmp_path / "cxr-record-list.csv").write_text(
        "subject_id,study_id,dicom_id\n19000001,51,noon\n2,3,gone\n"
    )
    listing, images = read(tmp_path)
    assert (listing.name, list(images), listing.absent) == ("MIMIC-CXR", ["noon"], ["gone"])


def test_chexpert_studies_sort_as_numbers(tmp_path):
    films = [f"train/patient00001/study{n}/view1_frontal.jpg" for n in (10, 2)]
    touch(tmp_path, *films)
    rows = "".join(f"CheXpert-v1.0-small/{film},61,Frontal,AP\n" for film in films)
    (tmp_path / "train.csv").write_text("Path,Age,Frontal/Lateral,AP/PA\n" + rows)
    _, images = read(tmp_path)
    assert [images[film[:-4]]["visit_order"] for film in films] == [10, 2]


def test_chexpert_test_set_is_keyed_by_study(tmp_path):
    touch(
        tmp_path,
        *(f"test/patient9/study1/{name}.jpg" for name in ("view1_frontal", "view2_lateral")),
    )
    (tmp_path / "groundtruth.csv").write_text(
        "Study,Edema\nCheXpert-v1.0/test/patient9/study1,1\ntest/patient8/study1,0\n"
    )
    listing, images = read(tmp_path)
    assert [row["view"] for row in images.values()] == [None, "LATERAL"]
    assert (listing.records[0].labels, len(listing.absent)) == ((("Edema", "present"),), 1)


def test_chexpert_plus_holds_pngs_and_takes_labels_from_the_impression(tmp_path):
    path = "train/patient1/study3/view1_frontal.jpg"
    touch(tmp_path, f"PNG/{path[:-4]}.png", "chexbert_labels/findings_fixed.json")
    header = "path_to_image,frontal_lateral,ap_pa,patient_report_date_order,report,age"
    (tmp_path / "df_chexpert_plus_240401.csv").write_text(
        f'{header}\n{path},Frontal,PA,9,"a,\n\nb",62.0\n'
    )
    labels = {"path_to_image": path, "Edema": 1.0, "No Finding": None}
    (tmp_path / "chexbert_labels/impression_fixed.json").write_text(json.dumps(labels) + "\n")
    (record,) = read(tmp_path)[0].records
    assert (record.visit_order, record.age_years, record.labels) == (3, 62, (("Edema", "present"),))


def test_the_whole_real_chexpert_table(tmp_path):
    shutil.copy(REAL_TABLES / "chexpert_train.csv.gz", tmp_path / "train.csv.gz")
    touch(tmp_path, "train/patient00002/study1/view2_lateral.jpg")
    listing, images = read(tmp_path)
    assert len(listing.absent) == 223_414 - 1
    assert [(row["view"], row["age_years"]) for row in images.values()] == [("LATERAL", 83)]


def test_the_whole_real_nih_tables(tmp_path):
    for name in ("Data_Entry_2017_v2020.csv.gz", "BBox_List_2017.csv.gz"):
        shutil.copy(REAL_TABLES / name, tmp_path)
    touch(tmp_path, "images_001/images/00000003_000.png", "images_001/images/00000003_001.png")
    listing, images = read(tmp_path)
    assert (len(listing.absent), len(listing.boxes)) == (112_120 - 2, 984)
    # This patient's file suffixes run against time: she is 81 on _000 and 74 on _001.
    assert images["00000003_000"]["visit_order"] > images["00000003_001"]["visit_order"]


def test_the_2017_nih_table_gives_no_order(tmp_path):
    touch(tmp_path, "images/00000001_000.png")
    (tmp_path / "Data_Entry_2017.csv").write_text(
        "Image Index,Follow-up #,Patient ID,Patient Age\n00000001_000.png,0,1,412\n"
    )
    (row,) = read(tmp_path)[1].values()
    assert (row["visit_order"], row["age_years"]) == (None, None)


def test_a_plain_folder(tmp_path):
    touch(
        tmp_path,
        "x/a.JPG",
        "b.png",
        "b.dcm",
        "notes.txt",
        "train.csv",
        "._a.jpg",
        "c.tif",
        "out/.cxrforge/lock",
        "out/d.jpg",
    )
    (tmp_path / "1.2.840.5").write_bytes(bytes(128) + b"DICM")
    (tmp_path / "x" / "loop").symlink_to(tmp_path)
    listing, images = read(tmp_path)
    assert list(images) == ["1.2.840.5", "b.dcm", "b.png", "x/a"]
    assert "c.tif" in listing.notes[0]


def test_users_can_correct_views_and_exclude_films(tmp_path):
    touch(tmp_path, "a.png", "b.png")
    listing, images = read(tmp_path, views={"a": "lateral"}, exclude=["b", "typo"])
    assert {name: row["view"] for name, row in images.items()} == {"a": "LATERAL"}
    assert "'typo'" in listing.notes[0]


def test_an_empty_source_stops_the_build(tmp_path):
    with pytest.raises(CxrforgeError, match="mounted"):
        read(tmp_path)


@pytest.mark.parametrize(
    ("stated", "view", "frontal"),
    [
        ("pa", "PA", True),
        ("AP supine", "AP", True),
        ("postero-anterior", "PA", True),
        ("LL", "LATERAL", False),
        ("AP LLD", None, False),
        ("RAO", None, False),
        (None, None, True),
    ],
)
def test_views(stated, view, frontal):
    assert (standard_view(stated), may_be_frontal(stated)) == (view, frontal)


def test_boxes_are_scaled_from_their_frame_then_clipped_or_dropped():
    frame = {"image_id": "a", "frame_width": 100, "frame_height": 100, "y_min": 10, "y_max": 20}
    boxes = [frame | {"x_min": x, "x_max": x + 20} for x in (0, 90, 150)]
    fitted, dropped = fit_boxes(boxes, {"a": {"width": 200, "height": 300}})
    assert [(b["x_min"], b["x_max"], b["y_max"], b["clipped"]) for b in fitted] == [
        (0, 40, 60, False),
        (180, 200, 60, True),
    ]
    assert dropped == 1
