"""Collections as they arrive: wrapped, in batches, side by side, and with files to spare."""

from datetime import date, datetime

import openpyxl
import pytest

from pipeline.common.errors import CxrforgeError, UsageError
from pipeline.settings import ImageSettings
from pipeline.sources.images_table import image_row
from pipeline.sources.patients import shared_ids
from pipeline.sources.recognise import list_source
from tests.support import touch

MANIFEST = "path,patient_id,view\na.png,7,PA\nb.png,7,PA\n"
STUDIES = [f"patient00001/study{number}/view1_frontal.jpg" for number in (1, 2)]
MIMIC_FILM = "files/p10/p10000032/s50414267/a"


def write(root, path, text):
    touch(root, path)
    (root / path).write_text(text)


def listed(source):
    listing = list_source(source, ImageSettings())
    rows = [image_row(record, {}) for record in listing.records]
    return listing, {r.image_id: row for r, row in zip(listing.records, rows, strict=True)}


def patients(images):
    return {name: row["patient_id"] for name, row in images.items()}


def own_list(root, text=MANIFEST, name="manifest.csv"):
    touch(root, "a.png", "b.png")
    write(root, name, text)
    return root


def chexpert(root):
    rows = "".join(f"CheXpert-v1.0/train/{path},Female,PA,1.0\n" for path in STUDIES)
    write(root, "batch 1 (validate & csv)/train.csv", f"Path,Sex,AP/PA,Cardiomegaly\n{rows}")
    touch(root, f"batch 2 (train 1)/{STUDIES[0]}", f"batch 3 (train 2)/{STUDIES[1]}")
    return root


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)


def test_chexpert_in_batches_whether_named_together_or_one_by_one(tmp_path):
    for source in (chexpert(tmp_path), list(tmp_path.iterdir())):
        listing, images = listed(source)
        assert (listing.name, listing.restricted, listing.notes) == ("CheXpert", True, [])
        assert patients(images) == {f"train/{path[:-4]}": "patient00001" for path in STUDIES}
        assert listing.records[1].labels == (("Cardiomegaly", "present"),)


def test_a_wget_tree_of_several_projects(tmp_path):
    root = tmp_path / "physionet.org/files"
    touch(root, f"mimic-cxr-jpg/2.1.0/{MIMIC_FILM}.jpg", f"mimic-cxr/2.1.0/{MIMIC_FILM}.dcm")
    touch(root, "index.html", "chest-imagenome/1.0.0/silver_dataset/splits/train.csv")
    row = "dicom_id,subject_id,study_id,ViewPosition\na,10000032,50414267,AP\n"
    write(root, "mimic-cxr-jpg/2.1.0/mimic-cxr-2.0.0-metadata.csv", row)
    write(root, "mimic-cxr/2.1.0/cxr-record-list.csv", row)
    write(
        root, "vindr-cxr/annotations/annotations_train.csv", "image_id,class_name,x_min\nv,ILD,\n"
    )
    listing, images = listed(tmp_path)
    assert (listing.name, listing.restricted) == ("MIMIC-CXR-JPG", True)
    assert (patients(images), images["a"]["view"]) == ({"a": "10000032"}, "AP")
    for named in ("splits/train.csv", "No film of the VinDr-CXR", "a.dcm"):
        assert named in " ".join(listing.notes)


def test_a_zip_unpacked_on_a_mac(tmp_path):
    own_list(tmp_path / "data")
    touch(tmp_path, "__MACOSX/data/._a.png", "README.txt")
    listing, images = listed(tmp_path)
    assert (patients(images), listing.notes) == ({"a": "7", "b": "7"}, [])
    assert images["a"]["path"] == "data/a.png"


@pytest.mark.parametrize("start", ["images/", "../images/"])
def test_a_manifest_in_a_folder_of_its_own(tmp_path, start):
    touch(tmp_path, "images/a.png")
    write(tmp_path, "tables/manifest.csv", f"path,patient_id\n{start}a.png,7\n")
    assert patients(listed(tmp_path)[1]) == {"images/a": "7"}


def test_collections_side_by_side_share_no_id_and_one_restricts_all(tmp_path):
    sources = [own_list(tmp_path / "north"), own_list(tmp_path / "south"), chexpert(tmp_path / "x")]
    for source in (tmp_path, sources):
        listing, images = listed(source)
        assert set(patients(images).values()) == {"north/7", "south/7", "chexpert/patient00001"}
        assert (images["south/a"]["path"], images["south/a"]["source"]) == ("south/a.png", "south")
        restricted = {own["source"]: own["restricted"] for own in listing.collections()}
        assert restricted == {"chexpert": True, "north": False, "south": False}
        assert listing.restricted


def test_sources_of_one_name_a_plain_one_an_empty_one_and_a_nested_one(tmp_path):
    sources = [own_list(tmp_path / site / "data") for site in ("x", "y")]
    touch(tmp_path, "loose/c.png", "unasked/d.png", "unmounted/.keep")
    names = set(listed([*sources, tmp_path / "loose"])[1])
    assert names == {"x-data/a", "x-data/b", "y-data/a", "y-data/b", "loose/c"}
    with pytest.raises(CxrforgeError, match="unmounted holds no"):
        listed([*sources, tmp_path / "unmounted"])
    with pytest.raises(UsageError, match="lies inside"):
        listed([*sources, tmp_path / "x"])


@pytest.mark.parametrize(
    ("path", "patient"),
    [
        (STUDIES[0], "patient00001"),
        (STUDIES[0].replace("/", "_"), "patient00001"),
        ("p10000032/s50414267/a.jpg", "10000032"),
        ("02aa804e-bde0afdd-112c0b34-7bc16630-4e384014.jpg", None),
    ],
)
def test_paths_of_credentialed_sources_are_restricted_without_tables(tmp_path, path, patient):
    touch(tmp_path, path)
    listing, _ = listed(tmp_path)
    assert (listing.restricted, listing.records[0].patient_id) == (True, patient)
    write(tmp_path, "manifest.csv", f"path\n{path}\n")
    assert listed(tmp_path)[0].restricted


def test_kaggles_sample_of_nih(tmp_path):
    touch(tmp_path, "sample/images/00000001_000.png")
    header = "Image Index,Finding Labels,Follow-up #,Patient ID,Patient Age"
    write(tmp_path, "sample_labels.csv", f"{header}\n00000001_000.png,Mass,0,1,058Y\n")
    (record,) = listed(tmp_path)[0].records
    assert (record.patient_id, record.age_years, record.labels) == ("1", 58, (("Mass", "present"),))


def test_batches_of_nih_with_tables_of_their_own_are_all_read(tmp_path):
    touch(tmp_path, "one/images/a.png", "one/images/b.png", "two/images/c.png")
    header = "Image Index,Finding Labels,Follow-up #,Patient ID\n"
    boxes = "Image Index,Finding Label,Bbox [x,y,w,h]\nb.png,Mass,1,2,3,4\n"
    write(tmp_path, "one/Data_Entry_2017_v2020.csv", f"{header}a.png,,0,1\nb.png,Mass,1,1\n")
    write(tmp_path, "one/BBox_List_2017.csv", boxes)
    write(tmp_path, "two/Data_Entry_2017_v2020.csv", f"{header}b.png,Mass,1,1\nc.png,Mass,2,1\n")
    write(tmp_path, "two/BBox_List_2017.csv", f"{boxes}c.png,Mass,5,6,7,8\n")
    write(tmp_path, "old/Data_Entry_2017.csv", f"{header}a.png,,9,1\n")
    listing, _ = listed(tmp_path)
    visits = [(r.image_id, r.patient_id, r.visit_order) for r in listing.records]
    assert visits == [("a", "1", 0), ("b", "1", 1), ("c", "1", 2)]
    assert [box["image_id"] for box in listing.boxes] == ["b", "c"]
    assert not listing.notes


def test_rsna_pneumonia(tmp_path):
    touch(tmp_path, *(f"stage_2_train_images/u{number}.dcm" for number in (1, 2, 3)))
    rows = "u1,200,400,90,80,1\nu1,650,400,90,90,1\nu2,,,,,0\nu3,,,,,0\n"
    write(tmp_path, "stage_2_train_labels.csv", f"patientId,x,y,width,height,Target\n{rows}")
    classes = "patientId,class\nu2,Normal\nu3,No Lung Opacity / Not Normal\n"
    write(tmp_path, "stage_2_detailed_class_info.csv", classes)
    listing, _ = listed(tmp_path)
    assert [(box["x_max"], box["y_max"]) for box in listing.boxes] == [(290, 480), (740, 490)]
    assert [dict(record.labels) for record in listing.records] == [
        {"Lung Opacity": "present"},
        {"Lung Opacity": "absent", "No Finding": "present"},
        {"Lung Opacity": "absent"},
    ]


def test_whatever_is_passed_over_is_named(tmp_path):
    own_list(tmp_path, "path\tMRN\na.png\t7\n", "Manifest.TSV")
    touch(tmp_path, "images_002.zip", "old/more.tar.gz", "old/labels.xlsx")
    notes = " ".join(listed(tmp_path)[0].notes)
    for named in (
        "'MRN'",
        "no patient_id",
        "images_002.zip",
        "more.tar.gz",
        "labels.xlsx",
        "b.png",
    ):
        assert named in notes
    assert "not read: old/labels.xlsx." in notes


def test_a_workbook_as_a_manifest(tmp_path):
    touch(tmp_path, "a.png", "b.png", "~$manifest.xlsx")
    films = [["Audit"], [], ["Path", "Patient ID", "Date"], ["a.png", 7, date(2020, 1, 2)]]
    films.append(["b.png", "7", datetime(2020, 1, 5, 0, 1)])
    workbook(tmp_path / "manifest.xlsx", Cover=[["hello"]], Films=films)
    listing, _ = listed(tmp_path)
    first, second = listing.records
    assert (first.patient_id, second.patient_id) == ("7", "7")
    assert (second.day - first.day, second.seconds) == (3, 60)
    assert listing.notes == ["manifest.xlsx: the sheet 'Cover' was not read."]
    workbook(tmp_path / "manifest.xlsx", Films=[["path", "patient_id"], ["a.png", 10**17 + 1]])
    with pytest.raises(CxrforgeError, match="rounded"):
        listed(tmp_path)
    write(tmp_path, "manifest.xlsx", "not a workbook")
    with pytest.raises(CxrforgeError, match=r"manifest\.xlsx cannot be read"):
        listed(tmp_path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("path,patient_id\na.png,1.23457E+11\n", r"rounded, such as 1\.23457E\+11"),
        ("path;study_id\na.png;1,2E+11\n", "study_id values that a spreadsheet rounded"),
        ("path,patient_id\na.png,1234567890123450000\n", "rounded"),
        ('path,report\na.png,"Large heart\nb.png,Clear\n', "line 2: a quotation"),
        ('path,report\na.png,"Large heart\nb.png,"Clear"\n', "line 2: a quotation"),
        ("path\nC:\\data\\a.png\n", r"such as C:\\data\\a\.png"),
        ("path,finding,x_min,y_min,x_max,y_max\na.png,Mass,5,5,2,9\n", "line 2: the box"),
    ],
)
def test_faulty_manifests(tmp_path, text, message):
    with pytest.raises(CxrforgeError, match=message):
        listed(own_list(tmp_path, text))


def test_zones_long_reports_absolute_paths_and_lost_zeros(tmp_path):
    source = tmp_path / "source"
    (tmp_path / "link").symlink_to(source)
    rows = f"{tmp_path}/link/a.png,123,2020-01-01 23:00:00-02:00,{'word ' * 30000}\n"
    rows += "b.png,00123,2020-01-02T00:30:00+00:00,\n"
    listing, _ = listed(own_list(source, f"path,patient_id,date,report\n{rows}"))
    first, second = listing.records
    assert (first.image_id, first.path, len(first.report)) == ("a", "a.png", 149_999)
    assert (first.day, first.seconds - second.seconds) == (second.day, 1800)
    assert "00123 and 123" in listing.notes[0]


def test_a_manifest_brings_boxes_in_its_rows_or_beside_it(tmp_path):
    header = "path,finding,x_min,y_min,x_max,y_max"
    own_list(tmp_path, f"{header}\na.png,Mass,1,2,3,4\na.png,Nodule,5,6,7,8\nb.png,,,,,\n")
    write(tmp_path, "boxes.csv", f"{header}\nb.png,Mass,2,2,9,9\n")
    listing, _ = listed(tmp_path)
    boxes = [(box["image_id"], box["finding"], box["x_max"]) for box in listing.boxes]
    assert boxes == [("a", "Mass", 3), ("a", "Nodule", 7), ("b", "Mass", 9)]
    assert [list(dict(r.labels)) for r in listing.records] == [["Mass", "Nodule"], ["Mass"]]


def test_one_id_on_strangers():
    visits = {
        "sexes": [("F", 40, 0, None), ("M", 40, 1, None)],
        "aged overnight": [("F", 40, 0, None), ("F", 57, 1, None)],
        "grew younger": [(None, 60, None, 1), (None, 50, None, 2)],
        "ten years on": [("F", 40, 0, None), (None, 51, 3653, None)],
        "undated": [("F", 40, None, 1), ("F", 57, None, 2)],
        "capped": [("M", 90, 0, None), ("M", 90, 3653, None)],
    }
    rows = [
        {"patient_id": name} | dict(zip(("sex", "age_years", "day", "visit_order"), v, strict=True))
        for name, own in visits.items()
        for v in own
    ]
    assert set(shared_ids(rows)) == {"sexes", "aged overnight", "grew younger"}
