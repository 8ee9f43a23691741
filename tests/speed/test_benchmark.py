"""That the benchmark measures what it says. No time is judged here."""

import cv2
import pytest

from pipeline.common.errors import UsageError
from pipeline.common.resources import DEMO_COHORT
from pipeline.speed import generated
from pipeline.speed.collection import enlarge, write_collection
from pipeline.speed.commands import Cost
from pipeline.speed.run import benchmark
from tests.support import build, findings, table


@pytest.fixture(scope="module")
def films(tmp_path_factory):
    return enlarge(DEMO_COHORT, tmp_path_factory.mktemp("enlarged"), 3)


def test_copies_are_of_mimics_size_and_none_is_a_duplicate(films, tmp_path):
    source = write_collection(tmp_path / "source", films, 8)
    assert cv2.imread(str(next(source.rglob("*.jpg"))), 0).shape == (3056, 2544)
    assert build(source, tmp_path / "out", "images").source_name == "MIMIC-CXR-JPG"
    assert table(tmp_path / "out", "images")["pixel_digest"].nunique() == 8


def test_generated_tables_are_taken_for_measured_ones(films, tmp_path, monkeypatch):
    summaries = []

    def in_this_process(scratch, _, source, __, out):
        summaries.append(build(source, out))
        return Cost(1, 1)

    monkeypatch.setattr(generated, "timed", in_this_process)
    list(generated.after_the_network(films, tmp_path, 18))
    assert (summaries[0].read, summaries[0].segmented, summaries[0].rejected) == (18, 0, 6)
    real, made = (findings(tmp_path / name, "cardiomegaly") for name in ("real-built", "built"))
    assert sorted(made["value"].dropna()) == sorted(4 * list(real["value"]))


def test_the_table_is_saved_and_the_scratch_files_are_not(small_source, tmp_path):
    text = benchmark(small_source, tmp_path / "out", ["agreement"], 10, 10, print)
    assert "on 4 films" in text
    assert [path.name for path in (tmp_path / "out").rglob("*") if path.is_file()] == [
        "benchmark.md"
    ]
    with pytest.raises(UsageError, match="Did you mean 'speed'"):
        benchmark(small_source, tmp_path / "out", ["sped"], 10, 10, print)
