import csv
import json
import re
import shutil

import cv2
import pandas as pd
import pytest

from pipeline.common.errors import CxrforgeError, UsageError
from pipeline.common.resources import DEMO_COHORT
from pipeline.release.exports import export
from pipeline.release.exports.no_pixels import render
from pipeline.release.stored import StoredRelease
from pipeline.release.verify import faults
from tests.support import build, demo_films, findings, items_of


def lines(path):
    return list(map(json.loads, path.read_text().splitlines()))


def test_the_original_layout(full_release, tmp_path):
    export(full_release, "cxreasonbench", tmp_path)
    ids = json.loads((tmp_path / "dx_by_dicoms.json").read_text())
    assert len(ids) == 12
    for task, names in ids.items():
        qa = tmp_path / "qa" / task
        assert len(list(qa.glob("path1/*"))) in (5, 6)
        assert len([*qa.glob("path2/*"), *qa.glob("re-path1/*")]) == 8
        for name in names:

            def entry(stage):
                (path,) = qa.glob(f"{stage}/*/{name}.json")  # noqa: B023
                return json.loads(path.read_text())

            for path in ("path1", "re-path1"):
                (film,) = entry(f"{path}/init")["img_path"]
                folder = "without_text/" if task == "projection" else ""
                assert re.fullmatch(rf"{folder}p19/p\d+/s\d+/{name}\.jpg", film)
                assert (tmp_path / "files" / film).is_file()
                assert (tmp_path / "files" / film).is_symlink() == (task != "projection")
                assert entry(f"{path}/stage4")["answer"] == entry(f"{path}/init")["answer"]
                assert set(entry(f"{path}/stage1")) == {"question", "answer"}
                second = entry(f"{path}/stage2")
                assert len(second["question"]) == len(second["answer"]) == len(second["img_path"])
                for shown in second["img_path"]:
                    assert len(set(shown)) == 4
                    for image in shown:
                        assert re.fullmatch(rf"/{task}/\w+/{name}\.png", image)
                        assert (tmp_path / f"segmask_bodypart{image}").read_bytes()[1:4] == b"PNG"
                third = entry(f"{path}/stage3")
                assert set(third) == {"question", "answer", "option"}
                bins = re.findall(r"\[([\d.]+) - ([\d.]+)\]", third["answer"])
                assert len(bins) == {"projection": 2, "cardiomegaly": 1, "inclusion": 0}.get(
                    task, len(bins)
                )
                assert all(float(low) < float(high) for low, high in bins)
            assert [type(image) for image in entry("path2/stage1")["img_path"]] == [str] * 4
            assert entry("path2/stage2")["img_path"] == [f"/{task}/{name}.png"]
            assert (tmp_path / "pnt_on_cxr" / task / f"{name}.png").is_file()
            assert set(entry("path2/stage3")) == {"question", "answer"}


@pytest.mark.parametrize("embedded", [False, True])
def test_datasets_opens_it_and_croissant_validates(release, tmp_path, embedded, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    import datasets
    import mlcroissant

    export(release, "huggingface", out := tmp_path / "export", with_source_images=embedded)
    rows = datasets.load_dataset(str(out), "mmxu", split="test", cache_dir=str(tmp_path / "cache"))
    expected = items_of(release, "mmxu").query("split == 'test'")
    assert list(rows["item_id"]) == list(expected["item_id"])
    sizes = [
        cv2.imread(str(DEMO_COHORT / path)).shape[1::-1] for path in expected["images"].iloc[0]
    ]
    assert [image.size for image in rows[0]["images"]] == sizes
    assert (
        pd.read_parquet(out / "data/mmxu/test.parquet")["images"][0][0]["bytes"] is not None
    ) == embedded
    described = mlcroissant.Dataset(out / "croissant.json")
    assert len(list(described.records("mmxu_test"))) == len(expected)


def test_jsonl_holds_source_films_only_on_request(release, tmp_path):
    export(release, "jsonl", tmp_path / "plain")
    assert len(lines(tmp_path / "plain/items.jsonl")) == len(items_of(release))
    assert not (tmp_path / "plain/source").exists()
    export(release, "jsonl", tmp_path / "whole", with_source_images=True)
    assert all(
        (tmp_path / "whole" / p).is_file()
        for row in lines(tmp_path / "whole/items.jsonl")
        for p in row["images"]
    )
    with pytest.raises(UsageError, match="not empty"):
        export(release, "jsonl", tmp_path / "plain")


def test_a_holder_of_the_source_renders_the_same_images(release, tmp_path):
    export(release, "no-pixels", bare := tmp_path / "bare")
    assert {path.suffix for path in bare.rglob("*")} == {".parquet", ".json", ".md"}
    source = shutil.copytree(DEMO_COHORT, tmp_path / "theirs")
    render(StoredRelease(bare, source), tmp_path / "whole")
    for path in release.glob("rendered/*"):
        assert (tmp_path / "whole/rendered" / path.name).read_bytes() == path.read_bytes()
    assert list(faults(StoredRelease(tmp_path / "whole"))) == []

    film = source / next(iter(StoredRelease(bare).films))
    film.write_bytes(film.read_bytes() + b" ")
    with pytest.raises(CxrforgeError, match="not the file that was measured"):
        render(StoredRelease(bare, source), tmp_path / "other")
    assert not (tmp_path / "other").exists()


def test_mmxu_shapes(demo_copy, tmp_path):
    settings = {"validation_share": 0.5, "include_reports": True}
    export(build(DEMO_COHORT, demo_copy, release=settings).release.path, "mmxu", tmp_path / "mmxu")
    test, dev = (lines(tmp_path / f"mmxu/MMXU-{name}.jsonl") for name in ("test", "dev"))
    keys = [
        "id",
        "content_type",
        "question",
        "options",
        "answer",
        "cur_image_path",
        "prior_image_path",
    ]
    assert {tuple(row) for row in test} == {tuple(keys)}
    assert {row["content_type"] for row in test + dev} == {"improved", "no change", "worsen"}
    assert not {row["cur_image_path"].split("/")[2] for row in test} & {
        row["cur_image_path"].split("/")[2] for row in dev
    }
    for row in test + dev:
        means = {
            "worsen": "worsened|wider",
            "improved": "improved|narrower",
            "no change": "not changed|same",
        }
        assert re.search(means[row["content_type"]], row["options"][row["answer"]])
    for row in dev:
        assert isinstance(row["prior_image_path"], list)
        assert "FINDINGS" in row["cur_report"]
        x_min, y_min, x_max, y_max = row["cur_image_bboxs"][row["related_region_name"]]
        assert 0 <= x_min < x_max < 600
        assert 0 <= y_min < y_max < 600
        assert (x_max < 330) == (row["related_region_name"] == "right lung")


def test_chexbench_and_xpcr_shapes(release, tmp_path):
    export(release, "chexbench", tmp_path / "bench")
    right = dict(zip(*items_of(release)[["item_id", "right"]].values.T, strict=True))
    tasks = json.loads((tmp_path / "bench/data.json").read_text())
    assert {"View Classification", "Fine-Grained Reasoning"} <= set(tasks)
    for row in (row for rows in tasks.values() for row in rows):
        assert [row[f"option_{row['answer']}"]] == right[row["item_id"]]
    assert tasks["View Classification"][0]["option_3"] is None

    export(release, "xpcr", tmp_path / "xpcr")
    cases = [
        case
        for name in ("train", "val", "test")
        for case in json.loads((tmp_path / f"xpcr/annotations/{name}.json").read_text())
    ]
    assert {len(case["questions"]) for case in cases if case["task"] == "chest"} == {6}
    assert all(
        (tmp_path / "xpcr" / path).is_file() and path.startswith("images/CXR/")
        for c in cases
        for path in c["images"]
    )


def test_the_original_layout_lists_tasks_that_have_no_case(demo_copy, tmp_path):
    rules = {"rotation": {"status": "experimental"}}
    release = build(DEMO_COHORT, demo_copy, rules=rules, release={"cases_per_task": 2}).release
    export(release.path, "cxreasonbench", tmp_path / "exported")
    ids = json.loads((tmp_path / "exported/dx_by_dicoms.json").read_text())
    assert (len(ids), ids["rotation"]) == (12, [])
    stages = {path.name for path in (tmp_path / "exported/qa/rotation/path1").iterdir()}
    assert stages == {"init", "stage1", "stage2", "stage3", "stage4"}


def test_chexstruct_csvs(demo, tmp_path):
    export(demo, "chexstruct", tmp_path)
    assert len(list(tmp_path.glob("*.csv"))) == 12
    rows = pd.read_csv(tmp_path / "cardiomegaly.csv")
    assert (
        " ".join(rows.columns) == "image_file viewposition heart_xmin heart_xmax heart_width "
        "lung_xmin lung_xmax lung_width ctr label"
    )
    assert len(rows) == findings(demo, "cardiomegaly")["qc_passed"].sum()
    assert (rows["heart_width"] / rows["lung_width"] - rows["ctr"]).abs().max() < 0.009
    assert rows["label"].equals(
        (rows["ctr"] >= rows["viewposition"].map({"PA": 0.5, "AP": 0.55})).astype(int)
    )
    inclusion = pd.read_csv(tmp_path / "inclusion.csv")
    assert inclusion.filter(like="label_").min(axis=1).equals(inclusion["label"])


def test_a_file_name_never_becomes_a_formula(tmp_path):
    (tmp_path / "source").mkdir()
    shutil.copy(demo_films()[0], tmp_path / "source" / "=1+1.jpg")
    build(tmp_path / "source", tmp_path / "out", "findings")
    export(tmp_path / "out", "chexstruct", tmp_path / "csv")
    (row,) = csv.DictReader((tmp_path / "csv/rotation.csv").read_text().splitlines())
    assert (row["image_file"], row["viewposition"]) == ("'=1+1", "N/A")
