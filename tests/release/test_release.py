import hashlib
import json
import shutil

import numpy as np
import pytest
from typer.testing import CliRunner

from flows.cli.main import app
from pipeline.common.errors import CxrforgeError
from pipeline.common.resources import DEMO_COHORT
from pipeline.release import manifest as manifest_module
from pipeline.release.diff import diff
from pipeline.release.stored import StoredRelease
from pipeline.release.verify import faults
from pipeline.release.versions import Version, compare, latest_version, next_version
from tests.support import build, items_of

ITEM = dict.fromkeys(["question", "answer_boxes", "images", "split"], "") | {
    "item_id": "a",
    "options": ["Yes", "No"],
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
    items = items_of(release)
    assert manifest["counts"]["items"] == len(items)
    assert set(items["suite"]) == {"cxreasonbench", "mmxu", "cxrbench", "xpcr"}
    assert items.groupby("patient_id")["split"].nunique().max() == 1
    for path in items["images"].explode().dropna():
        assert (release / path).is_file() != (DEMO_COHORT / path).is_file()
    assert manifest["gate"]["passed"]
    assert not manifest["restricted"]
    assert "simulated" in (release / "README.md").read_text()


def test_a_release_is_whole_or_absent_and_repeats_byte_for_byte(demo, tmp_path, monkeypatch):
    out = shutil.copytree(demo, tmp_path / "out", ignore=shutil.ignore_patterns("releases"))
    with monkeypatch.context() as patch:
        patch.setattr(
            manifest_module, "checksums", lambda _: (_ for _ in ()).throw(OSError("disk full"))
        )
        with pytest.raises(OSError, match="disk full"):
            build(DEMO_COHORT, out)
    assert not list(out.glob("releases/*"))
    again = build(DEMO_COHORT, out, workers=3).release.path / "items.parquet"
    assert again.read_bytes() == (demo / "releases/1.0.0/items.parquet").read_bytes()


@pytest.mark.parametrize(
    ("new", "expected"),
    [
        ([ITEM, ITEM | {"item_id": "b"}], "1.3.0"),
        ([ITEM | {"answer": ["B"]}], "2.0.0"),
        ([ITEM | {"options": ["No", "Yes"]}], "2.0.0"),
        ([ITEM | {"item_id": "b"}], "2.0.0"),
        ([ITEM | {"evidence": "more"}], "1.2.4"),
    ],
)
def test_versions_follow_what_changed(new, expected):
    assert str(next_version(Version(1, 2, 3), compare([ITEM], new))) == expected


def test_versions_sort_as_numbers(tmp_path):
    for name in ("9.0.0", "10.0.0", "notes"):
        (tmp_path / name).mkdir()
    assert latest_version(tmp_path) == (10, 0, 0)


def test_a_named_version_is_never_overwritten(demo_copy):
    settings = {
        "version": "paper",
        "cases_per_task": 2,
        "restricted": True,
        "include_source_images": True,
    }
    named = build(DEMO_COHORT, demo_copy, release=settings).release.path
    assert "**Restricted.**" in (named / "README.md").read_text()
    assert StoredRelease(named).source == named / "source"
    assert list(faults(StoredRelease(named))) == []
    assert build(DEMO_COHORT, demo_copy, release=settings | {"version": None}).release.path == named
    with pytest.raises(CxrforgeError, match="never overwritten"):
        build(DEMO_COHORT, demo_copy, release={"version": "paper"})


def test_verify_names_each_fault(demo_copy, tmp_path):
    release, source = demo_copy / "releases/1.0.0", shutil.copytree(DEMO_COHORT, tmp_path / "moved")
    command = ["verify", str(release), "--source", str(source)]
    assert CliRunner().invoke(app, command).exit_code == 0
    changed, missing, *_ = sorted(release.glob("rendered/*"))
    changed.write_bytes(b"x")
    missing.unlink()
    (release / "extra.txt").write_text("")
    film = source / items_of(release, "cxrbench")["images"].iloc[0][0]
    film.write_bytes(film.read_bytes() + b" ")
    result = CliRunner().invoke(app, command)
    assert result.exit_code == 1
    for fault in (
        f"{changed} has changed",
        f"{missing} is missing",
        "extra.txt is not part",
        f"{film} has changed",
    ):
        assert fault in result.output


def test_the_card_tells_too_few_questions_from_no_leak(demo):
    manifest = StoredRelease(demo / "releases/1.0.0").manifest
    manifest["counts"]["suites"] = {"s": {task: {"cases": 1, "items": 2} for task in "abc"}}
    verdicts = [("a", "too few questions"), ("a", "no leak"), ("b", "no leak")]
    manifest["gate"]["results"] = [{"suite": "s", "task": t, "verdict": v} for t, v in verdicts]
    card = manifest_module.dataset_card(manifest)
    assert "Of 3 trials, 2 found no leak, 1 had too few questions to tell." in card
    for row in ("a | 1 | 2 | 1 of 2", "b | 1 | 2 | none", "c | 1 | 2 | not tried"):
        assert f"| s | {row} |" in card


def test_diff_names_a_library_that_changed(demo):
    old, new = (StoredRelease(demo / "releases/1.0.0") for _ in range(2))
    old.manifest["libraries"]["numpy"] = "1.0"
    assert diff(old, new).inputs == [f"libraries.numpy: 1.0 to {np.__version__}"]


def test_diff_names_the_setting_and_the_input(demo_copy):
    old = demo_copy / "releases/1.0.0"
    removed = items_of(old).query("task == 'inclusion'")["image_id"].iloc[0]
    rules = {"cardiomegaly": {"threshold": {"PA": 0.51}}}
    new = build(DEMO_COHORT, demo_copy, images={"exclude": [removed]}, rules=rules).release.path
    assert new.name == "2.0.0"
    difference = diff(StoredRelease(old), StoredRelease(new))
    setting = "rules.cardiomegaly.threshold.PA: 0.5 to 0.51"
    assert {setting, "image removed: 1"} <= set(difference.inputs)
    rows = [row for row in difference.items if row["suite"] == "cxreasonbench"]
    assert {(row["change"], row["cause"]) for row in rows if row["image_id"] == removed} == {
        ("removed", "image removed")
    }
    assert {row["task"] for row in rows if setting in row["cause"]} == {"cardiomegaly"}
    removal = next(row for row in rows if row["image_id"] == removed)
    assert (removal["old_key"][1:3], removal["new_key"]) == (": ", "")
    assert diff(StoredRelease(old), StoredRelease(old)).items == []

    # The new release continues the old one, and shares its pictures without depending on it.
    assert StoredRelease(new).manifest["parent"] == "1.0.0"
    common = [p for p in new.glob("rendered/*") if (old / "rendered" / p.name).exists()]
    assert common
    assert all(path.samefile(old / "rendered" / path.name) for path in common)
    assert CliRunner().invoke(app, ["prune", str(demo_copy), "--keep", "1"]).exit_code == 0
    assert list(demo_copy.glob("releases/*")) == [new]
    assert list(faults(StoredRelease(new))) == []
