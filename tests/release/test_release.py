import csv
import hashlib
import json
import shutil

import pandas as pd
import pytest

from pipeline.release import writer
from pipeline.release.exports import export
from pipeline.release.versions import Version, latest_version, next_version
from pipeline.resources import DEMO_COHORT
from tests.support import build, demo_films, findings

ITEM = dict.fromkeys(["question", "options", "answer_boxes", "images", "split"], "") | {
    "item_id": "a",
    "answer": ["A"],
}


def test_the_manifest_covers_every_file_and_every_image_exists(demo):
    release = demo / "releases" / "1.0.0"
    manifest = json.loads((release / "manifest.json").read_text())
    files = {path for path in release.rglob("*.*") if path.name != "manifest.json"}
    assert manifest["checksums"] == {
        path.relative_to(release).as_posix(): hashlib.sha256(path.read_bytes()).hexdigest()
        for path in files
    }
    items = pd.read_parquet(release / "items.parquet")
    assert manifest["counts"]["items"] == len(items)
    for stage, root in (("init", DEMO_COHORT), ("2", release)):
        assert all(
            (root / path).is_file()
            for paths in items["images"][items["stage"] == stage]
            for path in paths
        )
    assert "simulated" in (release / "README.md").read_text()


def test_a_release_is_whole_or_absent(demo, tmp_path, monkeypatch):
    out = shutil.copytree(demo, tmp_path / "out", ignore=shutil.ignore_patterns("releases"))
    with monkeypatch.context() as patch:
        patch.setattr(writer, "checksums", lambda _: (_ for _ in ()).throw(OSError("disk full")))
        with pytest.raises(OSError, match="disk full"):
            build(DEMO_COHORT, out)
    assert not list(out.glob("releases/*"))
    again = build(DEMO_COHORT, out).release.path / "items.parquet"
    assert again.read_bytes() == (demo / "releases/1.0.0/items.parquet").read_bytes()


@pytest.mark.parametrize(
    ("new", "expected"),
    [
        ([ITEM, ITEM | {"item_id": "b"}], "1.3.0"),
        ([ITEM | {"answer": ["B"]}], "2.0.0"),
        ([ITEM | {"item_id": "b"}], "2.0.0"),
        ([ITEM | {"evidence": "more"}], "1.2.4"),
    ],
)
def test_versions_follow_what_changed(new, expected):
    assert str(next_version(Version(1, 2, 3), [ITEM], new)) == expected


def test_versions_sort_as_numbers(tmp_path):
    for name in ("9.0.0", "10.0.0", "notes"):
        (tmp_path / name).mkdir()
    assert latest_version(tmp_path) == (10, 0, 0)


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
    (row,) = csv.DictReader((tmp_path / "csv/inclusion.csv").read_text().splitlines())
    assert (row["image_file"], row["viewposition"]) == ("'=1+1", "N/A")
