import shutil

import pytest
from playwright.sync_api import sync_playwright

_NO_BACKGROUND_TRAFFIC = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
]


@pytest.fixture
def page():
    """A page that can reach only this machine."""
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=_NO_BACKGROUND_TRAFFIC)
        page = browser.new_page(viewport={"width": 1500, "height": 1100})
        page.route(
            lambda url: not url.startswith(("http://127.0.0.1:", "file:")), lambda r: r.abort()
        )
        yield page
        browser.close()
