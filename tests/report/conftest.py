import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.report.estate import Estate
from tests.support import NOW

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


@pytest.fixture(scope="module")
def browser():
    if not (chromium := os.environ.get("CHROMIUM") or shutil.which("chromium")):
        if os.environ.get("CI"):
            pytest.fail("chromium is not installed")
        pytest.skip("needs chromium on PATH, or its path in CHROMIUM")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def page(browser):
    """Its clock starts at NOW. A script error, a dialog or a request for more fails the test."""
    page, faults = browser.new_page(timezone_id="Pacific/Auckland"), []
    page.clock.install(time=NOW)
    page.on("pageerror", faults.append)
    page.on("dialog", lambda dialog: faults.append(dialog) or dialog.dismiss())
    page.on("request", lambda r: r.is_navigation_request() or faults.append(r.url))
    yield page
    page.close()
    assert faults == []


@pytest.fixture(scope="session")
def estate_report(tmp_path_factory):
    path = tmp_path_factory.mktemp("estate") / "report.html"
    path.write_text(Estate().page(), encoding="utf-8")
    return path


@pytest.fixture
def visit(page, estate_report):
    """Opens the estate's report at an address."""
    return lambda address="": page.goto(f"{estate_report.as_uri()}#{address}")
