"""The report's review, opened from disk in real browsers."""

import csv
import shutil

import pytest
from playwright.sync_api import expect

from pipeline.common.resources import DEMO_COHORT
from pipeline.readings.table import read_reviews
from pipeline.tables.published import Tables
from tests.audit.browsers import ChromiumTab, firefox_tab
from tests.support import build, items_of


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    with firefox_tab(tmp_path_factory.mktemp("firefox")) as tab:
        yield tab


@pytest.fixture(params=["chromium", "firefox"])
def tab(request):
    if request.param == "firefox":
        return request.getfixturevalue("firefox")
    return ChromiumTab(request.getfixturevalue("page"))


def rows_of(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines()))


def state(tab):
    """The number of the case on screen, and how many are judged."""
    return int(tab.text("#review h2").split()[1]), int(tab.text("#progress").split()[0])


def test_notes_and_verdicts_stay_on_their_case_through_a_reload(demo_copy, tab):
    tab.start_review(demo_copy, "Zoë")
    assert tab.value("document.querySelectorAll('#conversation .turn').length") >= 14
    tab.press("r")
    tab.type('=a "bad", mask')
    tab.press("Enter", "a", "Enter")
    tab.click("#reject")
    tab.type("rib as edge")
    tab.press("Enter", "a", "u")
    assert state(tab) == (4, 3)

    tab.open(demo_copy)
    tab.click("#start-review")
    assert state(tab) == (4, 3)
    (demo_copy / "reviews").mkdir(exist_ok=True)
    tab.save(demo_copy / "reviews")
    read = {
        r["case_id"]: (r["reader"], r["verdict"], r["note"])
        for r in read_reviews(Tables(demo_copy))
    }
    first, second, third = tab.value("DATA.queue.slice(0, 3).map((each) => each.case_id)")
    assert read == {
        first: ("Zoë", "reject", '=a "bad", mask'),
        second: ("Zoë", "accept", ""),
        third: ("Zoë", "reject", "rib as edge"),
    }
    (saved,) = demo_copy.glob("reviews/*")
    assert rows_of(saved)[0]["note"].startswith("'=")


def test_no_stray_click_or_key_judges_an_unseen_case(demo, tab):
    tab.start_review(demo, "Hasty")
    tab.click("#accept", times=2)
    tab.press(" ", " ")
    assert state(tab) == (1, 1)
    tab.click("#next", times=2)
    tab.press(" ")
    assert state(tab) == (2, 1)
    # Each starts with a shortcut's letter, or holds one.
    for case, words in enumerate(("area of the aorta", "lower border unclear", "blurred"), 2):
        tab.type(words)
        assert state(tab) == (case, 1)
        assert tab.value("note.value") == words
        assert tab.value("reviewDisplay.viewer.layers") == {"outlines": True, "marks": True}
        tab.click("#next")


def test_the_buttons_stay_put_and_the_end_is_announced(demo, tab):
    places = """[...document.querySelectorAll("footer button, #save")]
        .map((each) => JSON.stringify(each.getBoundingClientRect()))"""
    tab.start_review(demo, "Steady")
    first, names = tab.value(places), set()
    # The queue takes the tasks in turn, and the last of these is a two-visit case or a chain.
    for _ in range(tab.value("new Set(DATA.queue.map((each) => each.task)).size")):
        tab.press("a")
        assert tab.value(places) == first
        names.add(tab.text("#review h2").split(": ")[1].split(",")[0])
        tab.press("Enter")
    assert names >= {"CXReasonBench", "CXR-BENCH", "MMXU"}

    count = tab.value("DATA.queue.length")
    tab.value(
        "DATA.queue.slice(0, -1).forEach((each) => verdicts.change(each, { verdict: 'accept' }))"
    )
    tab.click("#overview")
    assert tab.text("#tally").startswith(f"1 of {count} cases is left.")
    tab.click("#resume")
    tab.press("r", "Enter")
    assert tab.text("#tally") == f"The queue is done. You accepted {count - 1} and rejected 1."
    assert f"{count} not saved yet" in tab.text("#progress")


def test_two_tabs_and_two_readers_keep_their_own_verdicts(demo, page, tmp_path):
    one, other = ChromiumTab(page), ChromiumTab(page.context.new_page())
    for tab in (one, other):
        tab.start_review(demo, "Ana")
    one.press("a")
    other.press("Enter", "r")
    expect(page.locator("#progress")).to_contain_text("2 of")
    other.start_review(demo, "Ben")
    assert state(other) == (1, 0)
    other.press("r")
    saved = [rows_of(tab.save(tmp_path)) for tab in (one, other)]
    assert [[(row["reader"], row["verdict"]) for row in rows] for rows in saved] == [
        [("Ana", "accept"), ("Ana", "reject")],
        [("Ben", "reject")],
    ]


@pytest.mark.parametrize("size", [(360, 640), (740, 360), (820, 1180)])
def test_a_small_screen_keeps_the_film_and_every_button(demo, page, size):
    width, height = size
    page.set_viewport_size({"width": width, "height": height})
    ChromiumTab(page).start_review(demo, "Ana")
    expect(page.locator("#review .viewer-notice")).to_be_empty()
    for selector in ("#save", "#accept", "#reject", "#next", "#note", "#review .viewer-stage img"):
        expect(page.locator(selector)).to_be_in_viewport(ratio=0.98)
    assert page.locator("#review .viewer-stage img").bounding_box()["height"] > min(size) / 2
    expect(page.locator("#claim .key")).to_be_in_viewport()
    page.keyboard.press("Escape")
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_a_rejection_shapes_the_next_release_and_can_be_taken_back(demo_copy, page, tmp_path):
    tab, reviews = ChromiumTab(page), demo_copy / "reviews"
    tab.start_review(demo_copy, "Ana")
    tab.press("r", "Enter", "a")
    first_file = tab.save(reviews)
    rejected, accepted = (row["case_id"] for row in rows_of(first_file))
    release = build(DEMO_COHORT, demo_copy).release.path
    assert {rejected, accepted} & set(items_of(release)["case_id"]) == {accepted}

    tab.start_review(demo_copy, "Ana")
    assert state(tab) == (1, 0)
    assert "1 verified, 1 rejected" in tab.text("#readers-section")
    assert "rejected" in tab.text("#changed-items")
    assert "balanced it leave with it" in tab.text("#replacement")
    # The next file repeats nothing, so removing the first one would take its verdicts back.
    tab.press("a")
    (later,) = rows_of(tab.save(tmp_path))
    assert later["case_id"] not in (rejected, accepted)

    tab.click("#overview")
    page.locator("#standing tr", has_text="rejected").get_by_text("Take back").click()
    # Two files of one second would have one name.
    shutil.move(tab.save(tmp_path), reviews / "second.csv")
    standing = {row["case_id"]: row["verdict"] for row in read_reviews(Tables(demo_copy))}
    assert standing == {accepted: "accept", later["case_id"]: "accept"}
