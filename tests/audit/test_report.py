"""The report in headless Chromium, opened from disk."""

import csv
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from pipeline.common.resources import DEMO_COHORT
from tests.support import build, demo_films, findings, items_of, table

MARKUP = "<img src=x onerror=\"document.title='run'\">"


@pytest.fixture(scope="module")
def browser():
    program = next(
        filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
    )
    if program is None:
        pytest.skip("needs Chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def page(browser):
    page, faults = browser.new_page(), []
    page.on("pageerror", faults.append)
    # A reload cancels the pictures that are still loading, which is no fault of the page.
    page.on(
        "requestfailed",
        lambda request: request.failure == "net::ERR_ABORTED" or faults.append(request.url),
    )
    page.on(
        "request",
        lambda request: request.url.startswith(("file:", "blob:")) or faults.append(request.url),
    )
    yield page
    page.close()
    assert faults == []


def test_a_bar_opens_its_films_whose_overlays_switch(demo, page, tmp_path):
    page.goto((shutil.copytree(demo / "report", tmp_path / "alone") / "index.html").as_uri())
    page.locator("svg[aria-label='cardiomegaly, PA'] g").last.click()
    shown = page.locator("#examples figcaption strong").all_inner_texts()
    assert shown
    assert findings(demo, "cardiomegaly")["value"][shown].min() > 0.6
    outline = page.locator("#examples .masks path").first
    expect(outline).to_be_visible()
    page.keyboard.press("m")
    expect(outline).to_be_hidden()
    expect(page.locator("#examples .landmarks circle").first).to_be_visible()
    assert page.evaluate("DATA.sets.every((set) => set.films.length > 0)")


def test_verdicts_from_the_keyboard_shape_the_next_release(demo_copy, page):
    page.goto((demo_copy / "report/index.html").as_uri())
    page.click("#start-review")
    assert page.locator("#conversation .turn").count() >= 14
    page.keyboard.press("n")
    page.keyboard.type('=a "bad", mask')
    for key in ("Enter", "r", "a", "r", "ArrowLeft", "u"):
        page.keyboard.press(key)
    page.reload()
    page.click("#start-review")
    expect(page.locator("#progress")).to_contain_text("2 of")
    with page.expect_download() as download:
        page.keyboard.press("s")
    download.value.save_as(saved := demo_copy / "reviews/verdicts.csv")
    rejected, accepted = csv.DictReader(saved.read_text(encoding="utf-8-sig").splitlines())
    assert (rejected["verdict"], rejected["note"], accepted["verdict"]) == (
        "reject",
        '\'=a "bad", mask',
        "accept",
    )

    release = build(DEMO_COHORT, demo_copy).release.path
    assert {rejected["case_id"], accepted["case_id"]} & set(items_of(release)["case_id"]) == {
        accepted["case_id"]
    }
    assert f"| {rejected['task']} | 1 | 0 | 0% | 0% to 79% |" in (release / "README.md").read_text()
    assert '=a "bad", mask' in set(table(demo_copy, "reviews")["note"])


def test_undo_takes_back_the_verdict_on_screen_or_else_the_last(demo, page):
    def after(*keys):
        for key in keys:
            page.keyboard.press(key)
        case = page.locator("#review h2").inner_text().split()[1]
        return int(case), int(page.locator("#progress").inner_text().split()[0])

    page.goto((demo / "report/index.html").as_uri())
    page.click("#start-review")
    assert after("u", "a", "r", "u") == (2, 1)
    assert after("u") == (1, 0)
    assert after("a", "a", "a", "ArrowLeft", "ArrowLeft", "u") == (2, 2)
    assert after("r", "ArrowRight", "u") == (2, 2)


def test_names_and_reports_stay_text(page, tmp_path):
    (source := tmp_path / "source").mkdir()
    shutil.copy(demo_films()[0], source / f"{MARKUP}.jpg")
    (source / f"{MARKUP}2.jpg").touch()
    build(source, tmp_path / "out")
    page.goto((tmp_path / "out/report/index.html").as_uri())
    expect(page.locator("main")).to_contain_text(f"{MARKUP}2.jpg")
    page.locator(".plot g").first.click()
    expect(page.locator("#examples figcaption strong")).to_have_text(MARKUP)
    assert (page.locator("img").count(), page.title()) == (0, "cxrforge: folder")
