"""A real Chromium on a real server. Any console error, or request to another site, fails the test."""

import re
import shutil

import pytest
from page_history import write_history
from servers import serving

NAMES = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome")
CHROMIUM = next(filter(None, map(shutil.which, NAMES)), None)


@pytest.fixture(scope="module")
def chromium():
    """Not for the whole session: Playwright keeps an event loop running, which other tests cannot have."""
    if not CHROMIUM:
        pytest.skip("browser tests need Chromium or Chrome on PATH")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=20_000)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=CHROMIUM) as browser:
        yield browser


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    user_home = tmp_path_factory.mktemp("browser")
    site = write_history(user_home)
    with serving(user_home) as site.server:
        site.url = f"{site.server.url}/-/memex"
        site.checkout = site.server.json("sessions.json", branch="fix/checkout-timeouts")["sessions"][0]["id"]
        yield site


@pytest.fixture
def visit(chromium, site):
    """Opens a page, signed in, in a browser with the given settings."""
    contexts, faults = [], []

    def open_page(path="", *, allowed_error="", **settings):
        contexts.append(chromium.new_context(**{"locale": "en-US", **settings}))
        page = contexts[-1].new_page()
        page.on("console", lambda message: is_fault(message, allowed_error) and faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(error))
        own = re.compile(rf"(?!.*/loaded(\.png)?$)({re.escape(site.server.url)}|file:|data:)")
        page.on("request", lambda request: own.match(request.url) or faults.append(request.url))
        page.request.get(site.server.sign_in, max_redirects=0)
        page.goto(site.url + path)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert faults == []


def is_fault(message, allowed_error):
    return message.type == "error" and not (allowed_error and allowed_error in message.text)
