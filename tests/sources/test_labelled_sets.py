import json
import shutil
from collections import Counter

import pytest

from pipeline.common.errors import CxrforgeError
from pipeline.settings import ImageSettings
from pipeline.sources.reader_boxes import merge_boxes
from pipeline.sources.recognise import list_source
from tests.sources.test_layouts import REAL_TABLES
from tests.support import touch


def read(root):
    listing = list_source(root, ImageSettings())
    return listing, {record.image_id: record for record in listing.records}


def real(root, table, name, *films):
    shutil.copy(REAL_TABLES / table, root / (name or table))
    touch(root, *films)
    listing, _ = read(root)
    everything = listing.records + listing.unread
    return listing, everything, Counter(label for record in everything for label in record.labels)


def corners(listing):
    return [
        [box[key] for key in ("finding", "x_min", "y_min", "x_max", "y_max")]
        for box in listing.boxes
    ]


def test_the_real_padchest_table(tmp_path):
    table = "PADCHEST_chest_x_ray_images_labels_160K_01.02.19.csv.gz"
    listing, films, labels = real(
        tmp_path, table, None, "0/20536686640136348236148679891455886468_k6ga29.png"
    )
    assert len(films) == 160_861
    assert Counter(film.labelled_by for film in films) == {"person": 39_053, "mined": 121_808}
    assert sum(film.view_is_guessed for film in films) == 15_126
    assert labels["pneumonia", "present"] > 7000
    assert not any(name != name.strip() for name, _ in labels)
    assert (listing.records[0].age_years, listing.restricted) == (84, True)


def test_the_real_vindr_table(tmp_path):
    _, films, labels = real(
        tmp_path,
        "vinbigdata-train.csv.gz",
        "train.csv.gz",
        "train/50a418190bc3fb1ef1633bf9678929b3.dicom",
    )
    assert (len(films), labels["No finding", "present"]) == (15_000, 10_606)


def test_the_real_siim_table(tmp_path):
    film = "a/b/1.2.276.0.7230010.3.1.4.8323329.13666.1517875247.117800.dcm"
    listing, _, labels = real(
        tmp_path, "siim-pneumothorax-train-rle.csv.gz", "train-rle.csv.gz", film
    )
    assert labels == {("Pneumothorax", "present"): 2669, ("Pneumothorax", "absent"): 9378}
    # Its first run starts at 557,374, which is column 544.
    assert listing.boxes[0]["x_min"] == 544


def test_the_real_open_i_reports(tmp_path):
    listing, films, _ = real(
        tmp_path, "NLMCXR_reports.tgz", None, "png/CXR10_IM-0002-1001.png", "10_IM-0002-2001.dcm"
    )
    assert len(films) == 7470
    assert {(r.study_id, r.labels) for r in listing.records} == {
        ("CXR10", (("Calcified Granuloma", "present"),))
    }
    assert "FINDINGS: " in listing.records[1].report


def test_a_lesion_needs_most_of_its_readers():
    first, second, third = [[0, 0, 10, 10], [50, 50, 60, 60]], [[2, 2, 12, 12]], [[80, 0, 90, 10]]
    assert (
        merge_boxes([first, second, third], 2)
        == merge_boxes([third, second, first[::-1]], 2)
        == [[1, 1, 11, 11]]
    )
    assert merge_boxes([[[0, 0, 10, 10], [1, 1, 10, 10]], []], 2) == []


def test_vindr_from_physionet_as_resized_copies(tmp_path):
    touch(tmp_path, "train/a.png", "test/b.png", "annotations/x")
    header = "image_id,{}class_name,x_min,y_min,x_max,y_max\n"
    (tmp_path / "annotations/annotations_train.csv").write_text(
        header.format("rad_ID,")
        + "a,R1,Nodule/Mass,0,0,10,10\na,R2,Nodule/Mass,2,2,12,12\na,R3,Edema,5,5,9,9\n"
    )
    (tmp_path / "annotations/annotations_test.csv").write_text(
        header.format("") + "b,Edema,1,2,3,4\n"
    )
    (tmp_path / "annotations/image_labels_test.csv").write_text(
        "image_id,Edema,COPD,Other disease\nb,1,1,0\n"
    )
    with pytest.raises(CxrforgeError, match=r"sizes\.csv"):
        read(tmp_path)
    (tmp_path / "sizes.csv").write_text("image_id,width,height\na,100,200\nb,100,200\n")
    listing, films = read(tmp_path)
    assert films["a"].labels == (("Edema", "uncertain"), ("Nodule/mass", "present"))
    assert films["b"].labels == (("Copd", "present"), ("Edema", "present"))
    assert corners(listing) == [["Nodule/mass", 1, 1, 11, 11], ["Edema", 1, 2, 3, 4]]
    assert listing.boxes[0]["frame_height"] == 200


def test_candid(tmp_path):
    for name in ("1.2.3", "1.2.4"):
        touch(tmp_path, f"dataset/{name}")
        (tmp_path / "dataset" / name).write_bytes(bytes(128) + b"DICM")
    (tmp_path / "Pneumothorax_reports.csv").write_text(
        "SOPInstanceUID,StudyInstanceUID,EncodedPixels,Report,filename\n"
        "1.2.3,9,5 2 3 1,Text,P12_01_02_2010\n1.2.4,8,-1,,P12_x\n"
    )
    (tmp_path / "chest_tube.csv").write_text(
        "anon_SOPUID,mask_rle\n1.2.3,-1\n1.2.4,2050 3 1021 3\n"
    )
    listing, films = read(tmp_path)
    assert corners(listing) == [["Pneumothorax", 0, 5, 1, 11], ["Chest Tube", 2, 2, 4, 5]]
    assert films["1.2.3"].labels == (("Pneumothorax", "present"), ("Chest Tube", "absent"))
    assert films["1.2.3"].patient_id == "P12"
    (tmp_path / "chest_tube.csv").write_text("anon_SOPUID,mask_rle\n1.2.3,5 2 7\n")
    with pytest.raises(CxrforgeError, match=r"chest_tube\.csv, line 2"):
        read(tmp_path)


def test_cxr_lt_over_mimic(tmp_path):
    touch(tmp_path, "files/p19/p1/s2/a.jpg", "cxr-lt-2024/x")
    (tmp_path / "mimic-cxr-2.0.0-metadata.csv").write_text(
        "dicom_id,subject_id,study_id,StudyDate\na,1,2,21500101\n"
    )
    (tmp_path / "cxr-lt-2024/test_labeled_task1.csv").write_text(
        "dicom_id,subject_id,study_id,ViewPosition,fpath,"
        "Normal,Pneumoperitoneum,Round(ed) Atelectasis\n"
        "a,1,2,PA,x,0,1,1\n"
    )
    listing, films = read(tmp_path)
    assert (listing.name, films["a"].source_split, films["a"].day is not None) == (
        "CXR-LT",
        "test",
        True,
    )
    assert [name.lower() for name, _ in films["a"].labels] == [
        "pneumoperitoneum",
        "round(ed) atelectasis",
    ]


def test_slake_keeps_closed_english_questions_on_radiographs(tmp_path):
    touch(
        tmp_path, *(f"imgs/xmlab{n}/{name}" for n in (1, 2) for name in ("source.jpg", "mask.png"))
    )
    entry = {
        "img_name": "xmlab1/source.jpg",
        "question": "Is it big?",
        "answer": "Yes",
        "q_lang": "en",
        "modality": "X-Ray",
        "answer_type": "CLOSED",
    }
    others = [
        {"q_lang": "zh"},
        {"answer_type": "OPEN"},
        {"answer": ""},
        {"base_type": "kvqa"},
        {"modality": "CT", "img_name": "xmlab2/source.jpg"},
    ]
    (tmp_path / "validate.json").write_text(
        json.dumps([entry] + [entry | {"question": "?"} | other for other in others])
    )
    assert {name: film.questions for name, film in read(tmp_path)[1].items()} == {
        "xmlab1/source": (("Is it big?", "Yes"),)
    }


def test_rad_restruct_keeps_questions_that_stand_alone(tmp_path):
    folder = tmp_path / "data/radrestruct"
    touch(tmp_path, "images/CXR7_IM-1.png", "data/radrestruct/val_qa_pairs/7.json")
    (folder / "id_to_img_mapping_frontal_reports.json").write_text('{"7": ["CXR7_IM-1"]}')
    closed = {"options": ["yes", "no"]}
    entries = [
        ["Is there a nodule?", ["no"], [], closed],
        ["Are there other signs?", ["no"], [], closed],
        ["Where?", ["left"], [], {"options": ["left"]}],
    ]
    (folder / "val_qa_pairs/7.json").write_text(json.dumps(entries))
    (film,) = read(tmp_path)[1].values()
    assert (film.source_split, film.questions) == ("val", (("Is there a nodule?", "no"),))
    (folder / "val_qa_pairs/7.json").write_text("[[")
    with pytest.raises(CxrforgeError, match=r"7\.json is not a list"):
        read(tmp_path)
