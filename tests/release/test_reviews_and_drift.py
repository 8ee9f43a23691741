from pipeline.common.resources import DEMO_COHORT
from pipeline.qc.tokens import tokens
from pipeline.questions.suite import REJECTED
from pipeline.release.carrying import FOR_BALANCE
from pipeline.release.diff import diff
from pipeline.release.drift import distance, drift
from pipeline.release.stored import StoredRelease
from pipeline.settings import DriftSettings
from pipeline.tables.published import Tables
from tests.support import build, items_of


def test_rejected_cases_leave_every_suite(demo_copy):
    old = StoredRelease(demo_copy / "releases/1.0.0")
    cases = items_of(old.folder).groupby("suite").head(1)
    named = tokens(Tables(demo_copy), zip(cases["task"], cases["image_id"], strict=True))
    (demo_copy / "reviews").mkdir()
    (demo_copy / "reviews/mine.csv").write_text(
        "token,verdict\n" + "".join(f"{token},reject\n" for token in named.values())
    )
    new = StoredRelease(build(DEMO_COHORT, demo_copy).release.path)
    assert len(cases) == len(old.manifest["counts"]["suites"]) >= 3
    assert not set(cases["case_id"]) & {item["case_id"] for item in new.items}
    causes = {r["item_id"]: r["cause"] for r in diff(old, new).items if r["change"] == "removed"}
    assert {causes[name] for name in cases["item_id"]} == {REJECTED}
    assert set(causes.values()) <= {REJECTED, FOR_BALANCE}


def test_agreement_is_in_the_manifest_and_on_the_card(demo_copy):
    cases = items_of(demo_copy / "releases/1.0.0", "cxreasonbench").query("task == 'cardiomegaly'")
    ids = sorted(set(cases["case_id"]))
    (demo_copy / "reviews").mkdir()
    (demo_copy / "reviews/mine.csv").write_text(
        "case_id,verdict,reader\n"
        + "".join(f"{name},accept,A|nn\n{name},reject,model:M\n" for name in ids)
    )
    new = StoredRelease(build(DEMO_COHORT, demo_copy).release.path)
    assert new.version == "1.0.1"
    people, models = (new.manifest["agreement"][kind]["kappas"] for kind in ("people", "models"))
    assert ({row["kappa"] for row in people}, {row["kappa"] for row in models}) == ({1}, {-1})
    count = len(ids)
    card = (new.folder / "README.md").read_text()
    assert f"| cardiomegaly | A\\|nn | the pipeline | {count} | 0 | {count} | 1.00 |" in card
    assert f"| cardiomegaly | all reviewed | {count} | {count} | 100% |" in card


def test_what_counts_as_drift():
    def profile(passed=80, start=0, images=100):
        return {
            "images": images,
            "tasks": {
                "t": {
                    "films": images,
                    "passed": passed,
                    "percentiles": list(range(start, start + 101)),
                }
            },
        }

    def moved(**now):
        return list(drift(profile(), profile(**now), DriftSettings()))

    assert distance([1, 2, 3, 4], [3, 4, 5, 6]) == 0.5
    assert moved(passed=72, start=15) == []
    assert moved(passed=60) == ["t: the share that passes QC went from 80% to 60%"]
    assert moved(start=30) == ["t: the distribution moved by 0.30, its median from 50 to 80"]
    assert moved(passed=1, images=20) == ["the images fell from 100 to 20"]


def test_drift_can_withhold_the_release(demo_copy):
    strict = {"cardiomegaly": {"qc": {"ctr": {"max": 0.5}}}}
    summary = build(DEMO_COHORT, demo_copy, rules=strict, drift={"withhold": True})
    assert (summary.withheld, summary.release, len(list(demo_copy.glob("releases/*")))) == (
        True,
        None,
        1,
    )
    assert "the release was withheld" in summary.report.read_text()
    accepted = build(DEMO_COHORT, demo_copy, rules=strict)
    assert (
        "**Drift:** since 1.0.0, cardiomegaly" in (accepted.release.path / "README.md").read_text()
    )
    assert build(DEMO_COHORT, demo_copy, rules=strict, drift={"withhold": True}).drift == []
