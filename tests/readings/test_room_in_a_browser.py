"""`cxrforge read`, used in headless Chromium."""

import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from urllib.parse import urlencode, urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from pipeline.evaluation.store import RunFolder
from pipeline.readings.store import Store
from tests.support import eventually, findings, table

TASK = "cardiomegaly"
MARKUP = "<img src=x onerror=\"document.title='run'\">"
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    names = ("chromium", "chromium-browser", "google-chrome")
    if not (program := next(filter(None, map(shutil.which, names)), None)):
        pytest.skip("needs Chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def window(browser):
    """Makes a browser's window. A script's fault in any of its tabs fails the test."""
    faults, opened = [], []

    def make(**device):
        opened.append(browser.new_context(**device))
        opened[-1].on("weberror", lambda fault: faults.append(fault.error))
        return opened[-1]

    yield make
    for each in opened:
        each.close()
    assert faults == []


@contextmanager
def served(out, *arguments):
    """Gives the first reader's link, and ends with a kill."""
    command = [sys.executable, "-m", "flows", "read", str(out), *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield next(line.split()[-1] for line in server.stdout if "http://" in line)
        finally:
            server.kill()


def press_when_ready(page, control, key):
    expect(page.locator(control).first).to_be_enabled()
    page.keyboard.press(key)


def standing(out):
    return {each.token: (each.verdict, each.note) for each in Store(out).verdicts()}


def middle(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def test_work_at_a_laptop_survives_two_tabs_a_reload_and_a_kill(out, window):
    laptop = window(viewport={"width": 1366, "height": 680})
    page, other = laptop.new_page(), laptop.new_page()
    with served(out, "--port", "0", "--reader", MARKUP, "Bo") as link:
        page.goto(link)
        expect(page.locator("#listing")).to_contain_text(f"You are reading as {MARKUP}")
        page.locator(f"[data-task={TASK}]").get_by_text("Random sample").click()
        expect(page.locator("#where")).to_contain_text("case 1 of")
        expect(page.locator(".viewer-point")).to_have_count(0)
        press_when_ready(page, ".choice", "1")
        expect(page.locator(".own-answer")).to_contain_text("Yes")
        press_when_ready(page, "#reject", "r")
        page.keyboard.type("a rotated film")
        page.keyboard.press("Enter")
        expect(page.locator("#where")).to_contain_text("case 2 of")
        press_when_ready(page, "#show-key", "k")

        # None of these may judge a case that she has not seen.
        page.locator("#accept").dblclick()
        expect(page.locator("#where")).to_contain_text("case 3 of")
        press_when_ready(page, "#show-key", "Space")
        page.keyboard.press("k")
        expect(page.locator("#accept")).to_be_enabled()
        page.keyboard.type("heart")
        assert list(standing(out).values()) == [("reject", "a rotated film"), ("accept", "")]
        page.locator("#take-back").click()
        expect(page.locator("#where")).to_contain_text(re.compile("case 2 of .*, 1 done"))

        film = findings(out, TASK).query("qc_passed and value < 0.46").index[0]
        rows = table(out, "landmarks").query("task == @TASK and image_id == @film")
        x = rows.set_index("name")["x"]
        page.keyboard.press("/")
        page.keyboard.type(f"{film}\n")
        page.get_by_role("link", name="Cardiomegaly", exact=True).click()
        expect(page.locator("#image-id")).to_have_text(film)
        page.evaluate("localStorage.setItem('answers-first', false)")
        page.reload()
        other.goto(page.url)
        for tab in (page, other):
            expect(tab.locator("#accept")).to_be_enabled()
            expect(tab.locator(".keyed")).to_have_text("Key: No")

        page.keyboard.press("+")
        right, left, wall = (
            middle(page.locator(f"[data-point='{TASK}.{name}'] .viewer-dot"))
            for name in ("heart_xmin", "heart_xmax", "lung_xmax")
        )
        scale = (wall[0] - right[0]) / (x.lung_xmax - x.heart_xmin)
        page.mouse.move(*left)
        page.mouse.down()
        page.mouse.move(right[0] + 0.62 * (x.lung_xmax - x.lung_xmin) * scale, left[1], steps=3)
        expect(page.locator("#grounds")).to_contain_text("Cardiothoracic ratio: 0.62")
        page.mouse.up()
        expect(page.locator("#status")).to_contain_text("Your correction is saved")
        other.locator("#accept").click()
        expect(other.locator("#fault")).to_contain_text("This case has changed")
        expect(other.locator(".keyed")).to_have_text("Key: Yes")

    page.locator("#accept").click()
    expect(page.locator("#fault")).to_contain_text("Not saved")
    with served(out, "--port", str(urlsplit(link).port)):
        page.reload()
        expect(page.locator(".keyed")).to_have_text("Key: Yes")
        press_when_ready(page, "#accept", "a")
        expect(page.locator("#status")).to_have_text("Saved: accepted.")
    last = Store(out).verdicts()[-1]
    assert (last.reader, last.key, last.pipeline_key) == (MARKUP, True, False)


def test_a_tablet_corrects_by_touch_and_sits_an_exam(out, window):
    page = window(
        viewport={"width": 820, "height": 1100}, has_touch=True, is_mobile=True
    ).new_page()
    screen = page.context.new_cdp_session(page)

    def touch(*moments):
        for at, fingers in enumerate([*moments, []]):
            kind = "touchEnd" if not fingers else "touchMove" if at else "touchStart"
            points = [{"x": x, "y": y} for x, y in fingers]
            screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})

    with served(out, "--port", "0", "--reader", "Ann") as link:
        film = findings(out, TASK).query("qc_passed").index[0]
        page.goto(f"{link}#case?{urlencode({'task': TASK, 'image_id': film})}")
        page.locator("#show-key").tap()
        picture, handle = page.locator("#verify img"), page.locator("[data-point$=heart_xmin]")
        for control in (picture, handle, page.locator("#accept"), page.locator("#next")):
            expect(control).to_be_in_viewport(ratio=0.99)
        width, (x, y) = picture.bounding_box()["width"], middle(handle.locator(".viewer-dot"))
        touch([(x + 9, y + 9)], [(x - 11, y + 9)], [(x - 31, y + 9)])
        (saved,) = eventually(Store(out).corrections, 30)
        moved = saved.moved["heart_xmin"][0] - saved.points["heart_xmin"][0]
        assert moved == pytest.approx(40 * saved.film_width / width, abs=1)
        page.locator("#unseen").tap()
        expect(page.locator(".keyed")).to_contain_text("It has no key")
        touch([(380, 120), (440, 120)], [(350, 120), (470, 120)])
        eventually(lambda: abs(picture.bounding_box()["width"] / width - 2) < 0.05, 30)
        page.get_by_role("button", name="Marks").tap()
        expect(handle).to_be_hidden()
        page.locator("#verify").get_by_label("Window").fill("0.5")
        expect(picture).to_have_css("filter", "brightness(1) contrast(2)")

        page.locator("#home-link").tap()
        for suite in page.locator("[name=suites]:not([value=mmxu])").all():
            suite.uncheck()
        page.locator("[name=limit]").fill("1")
        page.get_by_text("Begin the exam").tap()
        expect(page.locator("#exam img").first).to_be_visible()
        end, step = page.get_by_text("You have finished the exam"), 0
        while not end.is_visible():
            page.locator("label.choice").nth(1).tap()
            page.locator("#submit").tap()
            step += 1
            expect(end.or_(page.locator(f"#answer[data-step='{step}']"))).to_be_visible()
    (run,) = out.glob("evaluations/*/reader-Ann-1")
    assert [reply.text for reply in RunFolder(run).replies.values()] == ["FINAL ANSWER: B"] * step
