import csv

import cv2
import pandas as pd
import pytest
from typer.testing import CliRunner

from flows.cli.main import app
from pipeline.common.resources import DEMO_COHORT
from pipeline.qc.tokens import tokens
from pipeline.tables.published import Tables
from tests.support import build, findings, items_of, table


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


def test_an_item_is_traced_to_its_pixels(demo, tmp_path):
    item = (
        items_of(demo / "releases/1.0.0").query("task == 'cardiomegaly' and stage == '4'").iloc[0]
    )
    text = run("explain", demo, item["item_id"], "--picture", tmp_path / "p.png").output
    rules = table(demo, "qc").query(
        "image_id == @item.image_id and (task.isna() or task == 'cardiomegaly')"
    )["rule"]
    value = findings(demo, "cardiomegaly")["value"][item["image_id"]]
    for expected in (
        item["question"],
        f"Key: {item['answer'][0]}",
        f"{value:.4g} ±",
        "Source: CheXStruct",
        "heart_width",
        "heart_xmin",
        "weights: ",
        *rules,
    ):
        assert expected in text
    picture = cv2.imread(str(tmp_path / "p.png")).astype(int)
    assert (picture[..., 2] - picture[..., 0] > 40).mean() > 0.03


def test_every_kind_of_item_can_be_explained(full_release, tmp_path):
    for item in items_of(full_release).groupby(["suite", "task"]).tail(1).itertuples():
        result = run(
            "explain", full_release.parents[1], item.item_id, "--picture", tmp_path / "p.jpg"
        )
        assert item.question in result.output, result.exception
        width = cv2.imread(str(tmp_path / "p.jpg")).shape[1]
        assert (width > 1024) == (item.suite == "mmxu" or item.task == "view_matching")


def test_why_a_film_is_left_out(demo, tmp_path):
    def why(image_id):
        return run("explain", demo, image_id, "--picture", tmp_path / "p.png").output.partition(
            "\nWhy\n"
        )[2]

    hearts = findings(demo, "cardiomegaly")
    assert "cardiomegaly: it failed QC: frontal_view" in why(
        table(demo, "images").query("view == 'LATERAL'")["image_id"].iloc[0]
    )
    assert "cardiomegaly: it is borderline" in why(
        hearts.query("borderline and qc_passed").index[0]
    )
    surplus = table(demo, "sampling").query("task == 'inclusion' and discard.notna()").iloc[0]
    assert f"inclusion: {surplus['discard']}" in why(surplus["image_id"])
    assert "rotation: the task is experimental" in why(
        findings(demo, "rotation").query("qc_passed and not borderline").index[0]
    )
    assert run("explain", demo, "' or 1=1 --").exit_code == 2


def test_a_film_is_found_by_any_form_of_its_path(demo, tmp_path):
    film = table(demo, "images").iloc[0]
    path = DEMO_COHORT / film["path"]
    for name in (path, path.name, f"{path.stem}.tif"):
        text = run("explain", demo, name, "--picture", tmp_path / "p.png").output
        assert text.index("\nWhy\n") < text.index(f"Film {film['image_id']}")
    assert run("explain", demo, path, "--picture", tmp_path / "p.pdf").exit_code == 2


def test_a_rejected_case_of_an_older_release_says_so(demo_copy):
    item = items_of(demo_copy / "releases/1.0.0").query("task == 'cardiomegaly'").iloc[0]
    assert "\nStatus\n" not in run("explain", demo_copy, item["case_id"]).output
    (token,) = tokens(Tables(demo_copy), [(item["task"], item["image_id"])]).values()
    (demo_copy / "reviews").mkdir(exist_ok=True)
    (demo_copy / "reviews/mine.csv").write_text(f"token,verdict,note\n{token},reject,bad mask\n")
    build(DEMO_COHORT, demo_copy)
    text = run("explain", demo_copy, item["case_id"]).output.partition("\nItem ")[0]
    assert "Release 2.0.0, the current one, does not have this case" in text
    assert "verdict is reject. bad mask" in text


@pytest.mark.parametrize(
    "sql",
    [
        "drop view findings",
        "copy images to '{}'",
        "select 1; copy images to '{}'",
        "select * from read_text('{}')",
        "select nothing",
    ],
)
def test_a_query_only_reads_the_tables(demo, tmp_path, sql):
    (path := tmp_path / "mine.txt").write_text("private")
    result = run("query", demo, sql.format(path))
    assert (result.exit_code, "private" in result.output, path.read_text()) == (2, False, "private")


def test_results_go_to_csv_and_parquet_as_text(demo, tmp_path):
    sql = "select '=1+1' as a, '[red]x' as b, -1 as c, count(*) as n from items"
    assert "[red]x" in run("query", demo, sql).output
    for name in ("r.csv", "r.parquet"):
        assert run("query", demo, sql, "--out", tmp_path / name).exit_code == 0
    count = len(items_of(demo / "releases/1.0.0"))
    assert list(csv.reader((tmp_path / "r.csv").read_text().splitlines()))[1] == [
        "'=1+1",
        "[red]x",
        "-1",
        str(count),
    ]
    assert pd.read_parquet(tmp_path / "r.parquet")["a"][0] == "=1+1"
    assert run("query", demo, sql, "--out", demo / "tables/qc/x.parquet").exit_code == 2
