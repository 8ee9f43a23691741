"""One tab of Chromium or of Firefox, with real key presses and clicks."""

import shutil
import uuid
from contextlib import contextmanager

import pytest

from tests.support import eventually


def installed(*names):
    if program := next(filter(None, map(shutil.which, names)), None):
        return program
    pytest.skip(f"needs {' or '.join(names)} on the PATH")


def address(build_folder):
    return (build_folder / "report/index.html").as_uri()


class Tab:
    def text(self, selector):
        return self.value(f'document.querySelector("{selector}").innerText')

    def start_review(self, build_folder, reader):
        """The page asks for a name only once in each browser."""
        self.open(build_folder)
        self.click("#start-review")
        if self.value("review.dataset.view") != "naming":
            self.click("#overview")
            self.click("#rename")
            self.value("document.getElementById('reader').select()")
        self.type(reader)
        self.press("Enter")


class ChromiumTab(Tab):
    def __init__(self, page):
        self.page = page
        page.on("dialog", lambda dialog: dialog.accept())

    def open(self, build_folder):
        self.page.goto(address(build_folder))

    def value(self, expression):
        return self.page.evaluate(expression)

    def type(self, text):
        self.page.keyboard.type(text)

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def click(self, selector, times=1):
        self.page.click(selector, click_count=times)

    def save(self, folder):
        with self.page.expect_download() as download:
            self.click("#save")
        download.value.save_as(path := folder / download.value.suggested_filename)
        return path


class FirefoxTab(Tab):
    def __init__(self, driver, downloads):
        self._driver, self._downloads = driver, downloads

    def open(self, build_folder):
        self._driver.navigate(address(build_folder))

    def value(self, expression):
        # Marionette cannot see a page's top-level constants, and the page allows no inline script.
        file = self._downloads.with_name(f"{uuid.uuid4()}.js")
        file.write_text(f"window.result = {expression}")
        load = """const [src, done] = arguments, script = document.createElement("script");
            delete window.result;
            Object.assign(script, { src, onload: () => done(window.result) });
            document.head.append(script);"""
        return self._driver.execute_async_script(load, [file.as_uri()], sandbox=None)

    def type(self, text):
        self._driver.actions.sequence("key", "keyboard").send_keys(text).perform()

    def press(self, *keys):
        from marionette_driver.keys import Keys

        named = {"Enter": Keys.RETURN, "ArrowLeft": Keys.LEFT, "ArrowRight": Keys.RIGHT}
        self.type("".join(named.get(key, key) for key in keys))

    def click(self, selector, times=1):
        mouse = self._driver.actions.sequence("pointer", "mouse", {"pointerType": "mouse"})
        target = self._driver.find_element("css selector", selector)
        self._driver.execute_script("arguments[0].scrollIntoView({block: 'nearest'})", [target])
        mouse.pointer_move(0, 0, origin=target)
        for _ in range(times):
            mouse.click()
        mouse.perform()

    def save(self, folder):
        self.click("#save")
        path = eventually(
            lambda: [p for p in self._downloads.glob("*.csv") if p.stat().st_size], 60
        )[0]
        return shutil.move(path, folder / path.name)


@contextmanager
def firefox_tab(folder):
    program = installed("firefox-esr", "firefox")
    from marionette_driver.marionette import Marionette

    (downloads := folder / "downloads").mkdir()
    preferences = {
        "browser.download.dir": str(downloads),
        "browser.download.folderList": 2,
        "browser.download.alwaysOpenPanel": False,
        # The report needs no network, so Firefox gets none.
        "network.dns.disabled": True,
    }
    driver = Marionette(
        bin=program,
        app="fxdesktop",
        port=0,
        headless=True,
        prefs=preferences,
        workspace=str(folder),
        gecko_log=str(folder / "firefox.log"),
    )
    try:
        driver.start_session({"unhandledPromptBehavior": "accept"})
        driver.set_window_rect(width=1366, height=860)
        yield FirefoxTab(driver, downloads)
    finally:
        driver.cleanup()
