"""The report's figures, from made-up tables whose numbers are worked out here."""

import pytest
from playwright.sync_api import expect

from pipeline.audit import report
from pipeline.audit.built import Built, record_build
from pipeline.readings.store import Correction, Store
from tests.audit.browsers import address
from tests.support import material

TASK = "cardiomegaly"
# By age: how many films there are, and how many of them fail the task's QC.
AGES = {30: (40, 0), 50: (40, 4), 70: (40, 20), 90: (5, 5)}
FILMS = [
    (f"{age}-{n}", age, n >= failing)
    for age, (count, failing) in AGES.items()
    for n in range(count)
]
UNFIT = "90-0"
# Ana's label, Ben's and the pipeline's, and on how many films.
LABELS = {(True, True, True): 8, (False, False, False): 8, (True, False, False): 4}


def qc_rows():
    yield {"image_id": UNFIT, "task": None, "rule": "frontal_view", "passed": False, "reason": "x"}
    for name, age, passed in FILMS:
        reason = None if passed else "a rare cause" if age == 50 else "the usual cause"
        yield {
            "image_id": name,
            "task": TASK,
            "rule": "measurable",
            "passed": passed,
            "reason": reason,
        }


def review_rows():
    given = [labels for labels, count in LABELS.items() for _ in range(count)]
    for number, (ana, ben, key) in enumerate(given):
        case = {"task": TASK, "image_id": f"30-{number}", "key": key, "pipeline_key": key}
        case |= {"outcome": "verified" if ana == ben else "disputed", "lapsed": False}
        for reader, label in (("Ana", ana), ("Ben", ben), ("model:m", not key)):
            kind = "model" if ":" in reader else "person"
            verdict = "accept" if label == key else "reject"
            yield case | {"reader": reader, "kind": kind, "verdict": verdict}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("made-up")
    clear = {
        "task": TASK,
        "value": 0.4,
        "uncertainty": 0.01,
        "borderline": False,
        "status": "validated",
    }
    made = material(
        folder,
        [{"image_id": name, "age_years": age} for name, age, _ in FILMS],
        findings=[
            clear
            | {"image_id": name, "qc_passed": passed}
            | ({"abnormal": False, "label": 0} if passed else {})
            for name, _, passed in FILMS
        ],
        qc=list(qc_rows()),
        reviews=list(review_rows()),
    )
    moved = {"points": {"heart_xmin": [130, 540]}, "moved": {"heart_xmin": [100, 500]}}
    Store(folder).add_correction(
        Correction(TASK, "30-0", "30-0", "Ana", "2026", **moved, unseen=[], film_width=1000)
    )
    source = {"name": "made up", "path": str(folder), "images": len(FILMS), "absent": 0}
    record = {"source": source, "rules": made.rules.model_dump(mode="json"), "release": None}
    record_build(
        folder, record | {"notes": [], "drift": [], "withheld": False, "restricted": False}
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(report, "MOST_LISTED_FILMS", 10)
        patch.setattr(report.examples, "MOST_FILMS", 20)
        report.write_report(Built(folder))
    return folder


@pytest.fixture
def shown(folder, page):
    page.goto(address(folder))
    return page


def cells(page, selector, text):
    row = page.locator(f"{selector} tr", has_text=text).first
    return [cell.strip() for cell in row.locator("td").all_text_contents()]


def test_a_rule_counts_as_the_summary_does_and_gives_its_commonest_reason(shown):
    # Of the 29 that fail, one failed as a whole film too.
    assert cells(shown, "#task-cardiomegaly .rules", "Measurable")[2:] == [
        "96",
        "28",
        "The usual cause (24)A rare cause (4)",
    ]
    expect(shown.locator("#task-cardiomegaly")).to_contain_text("96 of 125 films passed QC")
    expect(shown.locator("#task-cardiomegaly")).to_contain_text("these count the 124 films")


def test_the_shading_follows_its_legend(shown):
    expect(shown.locator("#groups + p")).to_contain_text("more than 10 points")
    # Against the rest: 100% and 66%, 90% and 71%, 50% and 89%, 0% and 80% but of five films.
    row = shown.locator(".groups td.n")
    assert [cell.split()[0] for cell in row.all_inner_texts()] == ["100%", "90%", "50%", "0%†"]
    expect(row).to_have_class(["n notable", "n notable", "n notable", "n"])


@pytest.mark.parametrize(("passed", "differs"), [(70, False), (69, True), (90, False), (91, True)])
def test_a_gap_of_exactly_ten_points_is_not_shaded(passed, differs):
    group, rest = {"count": 100, "passed": passed}, [{"count": 50, "passed": 40}]
    assert report.groups.against_the_rest(group, rest)["differs"] == differs


def test_agreement_is_shown_with_models_apart(shown):
    # Ana and Ben agree on 16 of 20, and would by chance on 0.6 * 0.4 + 0.4 * 0.6: 0.32 / 0.52.
    between = cells(shown, "#kappas-people", "CardiomegalyAnaBen")
    assert between[3:7] == ["20", "0", "16", "0.62"]
    low, high = map(float, between[7].split(" to "))
    assert 0.1 < low < 0.62 < high < 1
    assert cells(shown, "#kappas-people", "CardiomegalyBenthe pipeline")[6] == "1.00"
    assert cells(shown, "#distances-people", "Ana")[4] == "5.0%"
    expect(shown.locator("#kappas-people")).not_to_contain_text("model:m")
    expect(shown.locator("#kappas-models")).to_contain_text("model:m")
    expect(shown.locator("#readers-section")).to_contain_text(
        "16 verified, 0 rejected and 4 disputed"
    )


def test_a_large_build_s_page_holds_a_bounded_sample_and_says_so(shown):
    assert shown.evaluate("DATA.films.length + DATA.briefs.length") <= 30
    expect(shown.locator(".alarm")).to_contain_text("The report lacks")
    shown.evaluate("lookUp('not-listed')")
    expect(shown.locator("#detail")).to_contain_text("lists only part of so large a build")
