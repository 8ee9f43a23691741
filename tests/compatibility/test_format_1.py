"""aee0b85.tar.xz is what that commit stored for the simulated demo cohort, with cardiomegaly alone.

It holds the tables, a release of two cases for each task, a review file and a random model's run.
Never make it again: add another archive for another format.
"""

import json
import shutil
import tarfile
from pathlib import Path

import pandas as pd
import pytest

import cxrforge
from pipeline.common.resources import DEMO_COHORT
from pipeline.evaluation.scoring import score
from pipeline.readings.table import read_reviews
from pipeline.release.stored import StoredRelease
from pipeline.release.verify import faults
from pipeline.tables.published import Tables
from tests.support import build, table

RUN = "evaluations/1.0.0/random"


@pytest.fixture
def stored(tmp_path):
    with tarfile.open(Path(__file__).with_name("aee0b85.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


def test_tables_and_release_open_whole(stored):
    opened = cxrforge.open_build(stored)
    assert set(opened.tables) == {path.name for path in (stored / "tables").iterdir()}
    for name in opened.tables:
        pd.testing.assert_frame_equal(opened[name], table(stored, name))
    folder = stored / "releases/1.0.0"
    release = cxrforge.load_release(folder, source=DEMO_COHORT)
    written = pd.read_parquet(folder / "items.parquet")
    pd.testing.assert_frame_equal(release.items[written.columns], written)
    assert list(faults(StoredRelease(folder, DEMO_COHORT))) == []
    for item in written.drop_duplicates(["suite", "task", "stage"]).itertuples():
        assert len(release.images(item.item_id)) == len(item.images)


def test_the_review_file_still_names_its_cases(stored):
    rows = read_reviews(Tables(stored))
    assert sorted((r["verdict"], r["note"], r["lapsed"], r["task"]) for r in rows) == [
        ("accept", "", False, "cardiomegaly"),
        ("reject", "bord flou", False, "cardiomegaly"),
    ]


def test_the_run_is_judged_as_it_was_and_resumes(stored):
    def judged():
        rows = pd.read_parquet(stored / RUN / "verdicts.parquet")
        return rows.set_index("item_id")["score"].to_dict()

    def overall():
        suites = json.loads((stored / RUN / "metrics.json").read_bytes())["suites"]
        return {
            name: {metric: figure["value"] for metric, figure in suite["overall"].items()}
            for name, suite in suites.items()
        }

    before, figures, replies = judged(), overall(), (stored / RUN / "replies.jsonl").read_bytes()
    score(stored / RUN)
    assert judged() == before and len(set(before.values())) == 2
    assert all(figures[suite].items() <= found.items() for suite, found in overall().items())
    release = cxrforge.load_release(stored / "releases/1.0.0", source=DEMO_COHORT)
    cxrforge.evaluate(release, "random", stored / RUN)
    assert (stored / RUN / "replies.jsonl").read_bytes() == replies


def test_a_build_goes_on_in_the_same_folder(stored, demo):
    # Today's masks, to spare the test from segmenting the films again.
    for stage in ("files", "images", "masks", "measurements"):
        shutil.copytree(demo / ".cxrforge" / stage, stored / ".cxrforge" / stage)
    release = build(DEMO_COHORT, stored).release
    assert release.is_new and release.path.name != "1.0.0"
    assert list(faults(StoredRelease(stored / "releases/1.0.0", DEMO_COHORT))) == []
    assert len(table(stored, "reviews")) == 2
