import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import cohen_kappa_score

from pipeline.common.errors import CxrforgeError
from pipeline.common.resources import DEMO_COHORT
from pipeline.engine.request import Request
from pipeline.qc.tokens import tokens
from pipeline.readings.agreement import acceptance, agreement, cohens_kappa
from pipeline.readings.files import keep
from pipeline.readings.store import Correction, Store
from pipeline.readings.table import left_out_cases, read_reviews
from pipeline.readings.verdict import Verdict
from pipeline.settings import Settings
from tests.support import items_of, material

FILMS = [{"image_id": "00000013"}, {"image_id": "1e5"}]


def hearts(folder, value=0.7):
    findings = [
        film | {"task": "cardiomegaly", "value": each, "label": 1, "abnormal": True}
        for film, each in zip(FILMS, (0.6, value), strict=True)
    ]
    return material(folder, FILMS, findings=findings).tables


def both_tokens(folder):
    found = tokens(hearts(folder), [("cardiomegaly", film["image_id"]) for film in FILMS])
    return [token for _, token in sorted(found.items())]


def save(folder, name, text):
    (folder / "reviews").mkdir(exist_ok=True)
    (folder / "reviews" / name).write_text(text)


def test_a_spreadsheets_copy_is_read_and_a_verdict_lapses(tmp_path):
    first, second = both_tokens(tmp_path)
    saved = tmp_path / "saved.csv"
    rows = ["Image ID;Verdict;Token;Note", f"13;Reject;{first};flou é", ";;;"]
    saved.write_bytes("\r\n".join([*rows, f"1,00E+05;ACCEPT;{second};", ""]).encode("cp1252"))
    keep(saved, tmp_path)

    def standing(value):
        return {
            (row["image_id"], row["verdict"], row["note"], row["lapsed"])
            for row in read_reviews(hearts(tmp_path, value))
        }

    assert standing(0.7) == {("00000013", "reject", "flou é", False), ("1e5", "accept", "", False)}
    assert standing(0.65) == {("00000013", "reject", "flou é", False), ("1e5", "accept", "", True)}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("token,verdict\n{},maybe", r"saved\.csv, line 2: the verdict is 'maybe'"),
        ("token,verdict\n{}x,no", "the token has been changed"),
        ("image,verdict\n13,no", "has no column named 'case_id' or 'token'"),
        ("case_id,verdict\nabc,no", "'abc' is no case of a release"),
        ("token,verdict,time\n{},no,3/4/26", "the time is '3/4/26'"),
    ],
)
def test_a_bad_row_is_named(tmp_path, text, message):
    (tmp_path / "saved.csv").write_text(text.format(both_tokens(tmp_path)[0]))
    with pytest.raises(CxrforgeError, match=message):
        keep(tmp_path / "saved.csv", tmp_path)
    assert not (tmp_path / "reviews").exists()


def test_a_row_with_a_case_id_judges_the_case_as_it_was_when_first_read(tmp_path):
    tables = hearts(tmp_path)
    (release := tmp_path / "releases/1.0.0").mkdir(parents=True)
    case = {"case_id": ["abc"], "task": "cardiomegaly", "image_id": "1e5"}
    pd.DataFrame(case).to_parquet(release / "items.parquet")
    save(tmp_path, "a.csv", "Case ID,Verdict,Reader\nABC,reject,Ann\n")
    (row,) = read_reviews(tables)
    assert (row["image_id"], row["reader"], row["outcome"]) == ("1e5", "Ann", "rejected")
    assert read_reviews(hearts(tmp_path, 0.65))[0]["lapsed"]


def test_readers_do_not_overwrite_each_other_and_an_adjudicator_settles(tmp_path):
    token, tables = both_tokens(tmp_path)[0], hearts(tmp_path)

    def state():
        rows = read_reviews(tables)
        return {row["reader"]: row["verdict"] for row in rows}, rows[0]["outcome"]

    header = "token,verdict,reader,time,kind\n"
    save(tmp_path, "a.csv", f"{header}{token},accept,Ann,2026-01-01,\n{token},no,GPT,,model\n")
    assert state() == ({"Ann": "accept", "model:GPT": "reject"}, "verified")
    save(tmp_path, "b.csv", f"{header}{token},reject,Bo,2026-01-02T09:00+02:00,\n")
    assert state()[1] == "disputed"
    assert left_out_cases(read_reviews(tables)) == {("cardiomegaly", "00000013")}
    Store(tmp_path).add_verdict("", Verdict(token, "Cy", "accept", "2026-02", adjudicates=True))
    assert state()[1] == "verified"
    Store(tmp_path).add_verdict("", Verdict(token, "Cy", "withdrawn", "2026-03", adjudicates=True))
    save(tmp_path, "0.csv", f"{header}{token},withdrawn,Ann,2026-01-03,\n")
    assert state() == ({"Bo": "reject", "model:GPT": "reject"}, "rejected")


def test_between_files_with_no_reader_a_rejection_stands(tmp_path):
    token = both_tokens(tmp_path)[0]
    for name, word in (("a", "accept"), ("b", "reject"), ("c", "accept")):
        save(tmp_path, f"{name}.csv", f"token,verdict\n{token},{word}\n")
    assert [row["outcome"] for row in read_reviews(hearts(tmp_path))] == ["rejected"]


def review(at, reader, answer=None, key=True, **more):
    row = {"task": "t", "image_id": str(at), "reader": reader, "answer": answer, "queue": ""}
    row |= {"key": key, "pipeline_key": key, "verdict": "accept", "outcome": "verified"}
    return row | {"kind": "person", "lapsed": False, "adjudicates": False} | more


def test_acceptance_counts_cases_that_people_left_as_they_were():
    rows = [review(at, reader) for at in range(9) for reader in "AB"]
    rows += [review(9, "A", pipeline_key=False, queue="random")]
    rows += [review(10, "model:M", kind="model"), review(11, "A", lapsed=True, outcome=None)]
    (rate,) = acceptance(rows).values()
    assert (rate.pop("random")["accepted"], rate["reviewed"], rate["accepted"]) == (0, 10, 9)
    assert (rate["low"], rate["high"]) == (0.5958, 0.9821)


@given(st.lists(st.tuples(st.booleans(), st.booleans()), min_size=1))
def test_kappa_matches_scikit_learn(pairs):
    first, second = np.array([*pairs, (True, False)], int).T
    counts = np.bincount(2 * first + second, minlength=4).reshape(2, 2)
    assert cohens_kappa(counts) == pytest.approx(cohen_kappa_score(first, second))


def test_agreement_keeps_models_apart():
    # Both say yes on 20 and no on 15; they differ on 5 and 10. Kappa is 0.2 / 0.5.
    answers = [(True, True)] * 20 + [(True, False)] * 5 + [(False, True)] * 10
    answers += [(False, False)] * 15
    rows = [
        review(at, reader, answer, key=pair[0])
        for at, pair in enumerate(answers)
        for reader, answer in zip(("A", "B", "model:M"), (*pair, pair[0]), strict=True)
    ]
    moves = [
        Correction("t", "0", "", reader, "", {"p": [x, y, 0, 1]}, {"p": [0, 0]}, [], 100)
        for reader, x, y in (("A", 3, 4), ("B", 3, 6))
    ]
    found = agreement(rows, moves)
    kappas = {(r["first"], r["second"]): r for r in found["people"]["kappas"] if r["task"] == "t"}
    assert {pair: row["kappa"] for pair, row in kappas.items()} == {
        ("A", "B"): 0.4,
        ("A", "the pipeline"): 1,
        ("B", "the pipeline"): 0.4,
    }
    # The large-sample standard error is 0.127.
    assert (kappas["A", "B"]["low"], kappas["A", "B"]["high"]) == pytest.approx(
        (0.15, 0.65), abs=0.04
    )
    assert kappas["A", "the pipeline"]["low"] < 1
    assert all("model:M" in (r["first"], r["second"]) for r in found["models"]["kappas"])
    assert [row["distance"] for row in found["people"]["landmarks"]] == [0.02, 0.05, 0.0671]


def test_a_file_given_to_a_build_counts_in_that_very_build(demo_copy, tmp_path):
    case_id = items_of(demo_copy / "releases/1.0.0", "cxreasonbench")["case_id"].iloc[0]
    (file := tmp_path / "mine.csv").write_text(f"case_id,verdict,reader\n{case_id},reject,Ann\n")
    release = Request([DEMO_COHORT], demo_copy, Settings(), review=file).run().release
    assert case_id not in set(items_of(release.path)["case_id"])
