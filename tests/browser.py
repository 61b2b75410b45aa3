"""A page in the machine's own Chromium, which is kept off the network."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

BROWSER = next(filter(None, map(shutil.which, ("chromium", "google-chrome"))), None)
_OFFLINE = ["--host-resolver-rules=MAP * ~NOTFOUND , EXCLUDE 127.0.0.1", "--no-proxy-server"]


@contextmanager
def opened(place, width):
    """`place` is a path, or an address on loopback."""
    if not BROWSER:
        pytest.skip("neither chromium nor google-chrome is installed")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=BROWSER, args=_OFFLINE)
        page, errors = browser.new_page(viewport={"width": width, "height": 900}), []
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(place if isinstance(place, str) else place.absolute().as_uri())
        yield page
        assert isinstance(place, str) or not errors
        browser.close()
