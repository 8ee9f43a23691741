import csv
import json
import shutil
import subprocess

import pandas as pd
import pyarrow.parquet as pq
import pytest
from typer.testing import CliRunner

from flows.cli.main import app
from flows.terminal.scores import scores_text
from pipeline.common.errors import UsageError
from pipeline.evaluation.comparison import compare
from pipeline.evaluation.options import Options
from pipeline.evaluation.run import evaluate
from pipeline.evaluation.scoring import score
from pipeline.paper.stats import write_stats
from pipeline.paper.table_pdf import write_table_pdf
from pipeline.paper.tables import PaperTable, latex, markdown, write_table
from tests.support import items_of, table

AWKWARD = PaperTable(["a_b", "50% & up"], [["x|y", 1200], ["[1] $#{}~^\\", None], ["=1+1", 0.5]])


def test_names_stay_text(tmp_path):
    write_table(AWKWARD, tmp_path, "t")
    assert r"a\_b & 50\% \& up \\" in latex(AWKWARD)
    assert r"| x\|y | 1,200 |" in markdown(AWKWARD)
    assert list(csv.reader((tmp_path / "t.csv").read_text().splitlines()))[3] == ["'=1+1", "0.5"]


def test_a_long_pdf_table_has_every_row_as_typed(tmp_path, monkeypatch):
    pages = []
    monkeypatch.setattr("pipeline.paper.table_pdf.save_pdf", lambda given, _: pages.extend(given))
    write_table_pdf(PaperTable(["$a_b$", "n"], [[f"r{n}", n] for n in range(50)]), tmp_path / "t")
    texts = [[text.get_text() for text in page.texts] for page in pages]
    assert [each[:2] for each in texts] == [["$a_b$", "n"]] * 2
    assert [cell for each in texts for cell in each[2::2]] == [f"r{n}" for n in range(50)]
    assert not any(text.get_parse_math() for text in pages[0].texts)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_latex_compiles(tmp_path):
    body = latex(AWKWARD) + latex(PaperTable(AWKWARD.headings, [*AWKWARD.rows] * 30))
    head = r"\documentclass{article}\usepackage{longtable}\begin{document}"
    (tmp_path / "t.tex").write_text(f"{head}\n{body}\\end{{document}}")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "t.tex"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout


def test_stats_agree_with_the_builds_tables(demo, release, tmp_path):
    result = CliRunner().invoke(app, ["stats", str(release), "--out", str(tmp_path)])
    assert result.exit_code == 0, result.output
    for name in ("flow", "indices", "case", "cohort", "items", "flow_table", "indices_table"):
        assert (tmp_path / f"{name}.pdf").read_bytes().startswith(b"%PDF")
    items, images, findings = items_of(release), table(demo, "images"), table(demo, "findings")
    is_shown = images["path"].isin(items["images"].explode())
    shown = images[is_shown | images["image_id"].isin(items["image_id"])]
    cohort = pd.read_csv(tmp_path / "cohort.csv").fillna("").set_index(["Count", "Group"])["All"]
    assert cohort["Patients", ""] == shown["patient_id"].nunique()
    assert cohort["Films by view", "PA"] == (shown["view"] == "PA").sum()
    assert list(pd.read_csv(tmp_path / "case.csv")["Stage"].iloc[[0, -1]]) == ["init", "4"]
    totals = pd.read_csv(tmp_path / "items.csv").iloc[-1]
    assert (totals["Items"], totals["Cases"]) == (len(items), items["case_id"].nunique())
    passed = findings.query("task == 'cardiomegaly' and qc_passed")["value"]
    flow, indices = (pd.read_csv(tmp_path / f"{n}.csv", index_col=0) for n in ("flow", "indices"))
    assert flow.loc["cardiomegaly", "Passed QC"] == len(passed)
    assert indices.loc["cardiomegaly", "Median"] == pytest.approx(passed.median(), abs=1e-4)


def test_a_credentialed_film_is_not_printed_unasked(edited_release, tmp_path, monkeypatch):
    monkeypatch.setattr("pipeline.paper.stats.save_pdf", lambda _, path: path.touch())
    monkeypatch.setattr("pipeline.paper.stats.write_table_pdf", lambda _, path: path.touch())
    copy = edited_release(lambda _: {})
    manifest = json.loads((copy / "manifest.json").read_text())
    (copy / "manifest.json").write_text(json.dumps(manifest | {"restricted": True}))
    assert "--case" in write_stats(copy, tmp_path / "out")[-1]
    assert not (tmp_path / "out/case.pdf").exists()
    with pytest.raises(UsageError, match="no cxreasonbench case 'x'"):
        write_stats(copy, tmp_path / "out", case="x")


def test_scores_by_source_sex_and_age_on_common_cases(release, edited_release, tmp_path):
    items = items_of(release, "cxrbench").set_index("item_id")
    marked = set(sorted(set(items["patient_id"]))[::2])
    release = edited_release(lambda row: {"source": "a&b" if row["patient_id"] in marked else "c"})
    films = pq.read_table(release / "films.parquet")
    is_marked = [patient in marked for patient in films["patient_id"].to_pylist()]
    for name, (yes, no) in {"sex": ("F", "M"), "age_years": (39.9, 40.0)}.items():
        values = [[yes if each else no for each in is_marked]]
        films = films.set_column(films.schema.get_field_index(name), name, values)
    pq.write_table(films, release / "films.parquet")

    def knows_the_marked(turn):
        item = items.loc[turn.id]
        return item["answer"][0] if item["patient_id"] in marked else ""

    whole = Options(model="whole", suites=["cxrbench"], blind=True)
    scores = evaluate(release, tmp_path / "whole", whole, function=knows_the_marked)
    assert "source: a&b" in scores_text(scores)
    part = Options(model="oracle", suites=["cxrbench", "xpcr"], split="test")
    evaluate(release, tmp_path / "part", part)
    rows = compare([tmp_path / "whole", tmp_path / "part"]).rows
    found = {
        (row["by"], row["group"]): row
        for row in rows
        if (row["run"], row["metric"]) == ("whole (blind)", "accuracy")
    }
    common = items[items["split"] == "test"]
    assert {row["suite"] for row in rows} == {"cxrbench"}
    assert found["overall", "all"]["n"] == len(common)
    share = 100 * common["patient_id"].isin(marked).mean()
    assert found["overall", "all"]["value"] == round(share, 2)
    for by, groups in {"source": ("a&b", "c"), "sex": "FM", "age": ("18-39", "40-59")}.items():
        assert [found[by, group]["value"] for group in groups] == [100, 0]
    assert {group for by, group in found if by == "task"} == set(common["task"])

    evaluate(release, tmp_path / "other", Options(model="oracle", suites=["mmxu"]))
    with pytest.raises(UsageError, match="no finished case in common"):
        compare([tmp_path / "whole", tmp_path / "other"])


def test_the_judge_reads_only_what_the_rules_could_not(release, tmp_path, chat_server):
    items = items_of(release, "cxrbench").set_index("item_id")
    vague, hedged, empty = items.index[:3]
    replies = {vague: "The one that I said earlier.", hedged: "Who can tell?", empty: ""}
    chat_server.respond = lambda body: (
        f"FINAL ANSWER: {items['answer'][vague][0]}"
        if "said earlier" in body["messages"][0]["content"]
        else "It mentions option A. UNCLEAR"
    )

    def run(**judge):
        options = Options(model="f", suites=["cxrbench"], blind=True, **judge)
        return evaluate(release, tmp_path, options, function=lambda t: replies.get(t.id, "A"))

    assert run().summary["unreadable"] == 3
    for _ in range(2):
        summary = run(judge="j", judge_url=chat_server.url).summary
        assert (summary["unreadable"], summary["read_by_judge"]) == (2, 1)
    assert score(tmp_path).summary == summary
    assert len(chat_server.requests) == 2
    verdicts = pd.read_parquet(tmp_path / "verdicts.parquet").query("read_by_judge")
    assert list(zip(verdicts["item_id"], verdicts["score"], strict=True)) == [(vague, 1)]


def test_a_remote_judge_needs_leave_for_a_credentialed_source(
    edited_release, tmp_path, chat_server, monkeypatch
):
    copy = edited_release(lambda _: {})
    manifest = json.loads((copy / "manifest.json").read_text())
    (copy / "manifest.json").write_text(json.dumps(manifest | {"restricted": True}))
    monkeypatch.setattr("pipeline.evaluation.run.is_local", lambda _: False)
    options = Options(model="random", judge="j", judge_url=chat_server.url)
    with pytest.raises(UsageError, match="--allow-remote"):
        evaluate(copy, tmp_path / "run", options)
