import pytest
from playwright.sync_api import sync_playwright

from tests.audit.browsers import installed


# Playwright keeps an event loop running, so it must be gone before another module's tests.
@pytest.fixture(scope="module")
def browser():
    program = installed("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def page(browser):
    """The test fails if a script does, or if the page asks for anything that is not on disk."""
    context, faults = browser.new_context(), []
    context.on("weberror", lambda error: faults.append(error.error))
    # Moving on cancels the pictures that are still loading, which is no fault of the page.
    context.on("requestfailed", lambda r: r.failure == "net::ERR_ABORTED" or faults.append(r.url))
    context.on("request", lambda r: r.url.startswith(("file:", "blob:")) or faults.append(r.url))
    yield context.new_page()
    context.close()
    assert faults == []
