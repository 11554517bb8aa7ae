"""The report on a phone, by keyboard, in both themes and without its script."""

import pytest
from playwright.sync_api import expect

from tests.report.reading import contents

pytestmark = pytest.mark.slow

VIEWS = ["", "tables", "history", "dbt", "changes", "units", "search?q=o"]
VIEWS += ["table/finance.ledger", "table/gold.margins", "table/archive.invoices"]

GO_TO = """(view) => new Promise((drawn) => {
  addEventListener("hashchange", () => drawn(), { once: true });
  location.hash = view;
})"""
FAINT_TEXT = """() => {
  const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const luminance = (...layers) => {
    for (const colour of layers) {
      canvas.fillStyle = colour;
      canvas.fillRect(0, 0, 1, 1);
    }
    const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map((byte) =>
      byte <= 10 ? byte / 255 / 12.92 : ((byte / 255 + 0.055) / 1.055) ** 2.4);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const hasText = (e) => [...e.childNodes].some((n) => n.nodeType === 3 && n.data.trim());
  return [...document.querySelectorAll("header *, main *")].filter(hasText).filter((element) => {
    const behind = [];
    for (let e = element; e; e = e.parentElement)
      behind.unshift(getComputedStyle(e).backgroundColor);
    const ratio = luminance(...behind) / luminance(...behind, getComputedStyle(element).color);
    return Math.max(ratio, 1 / ratio) < 4.5;
  }).map((element) => element.outerHTML);
}"""


@pytest.fixture
def every_view(page, visit, estate_report):
    incidents = contents(estate_report.read_text("utf-8"))["open"]
    last_of_each_tone = {incident["tone"]: f"incident-{incident['id']}" for incident in incidents}

    def in_turn():
        visit("start")
        for view in (*VIEWS, *last_of_each_tone.values()):
            page.evaluate(GO_TO, view)
            yield view

    return in_turn()


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_all_text_has_enough_contrast(page, every_view, theme):
    page.emulate_media(color_scheme=theme)
    for view in every_view:
        assert page.evaluate(FAINT_TEXT) == [], view


def test_on_a_phone_every_view_fits_and_has_navigation(page, every_view):
    page.set_viewport_size({"width": 360, "height": 640})
    for view in every_view:
        assert page.evaluate("document.documentElement.scrollWidth") == 360, view
        clipped = "(cards) => cards.filter((card) => card.scrollWidth > card.clientWidth).length"
        assert page.locator(".card:not(.wide)").evaluate_all(clipped) == 0, view
    for link in page.get_by_role("navigation").get_by_role("link").all():
        expect(link).to_be_in_viewport(ratio=0.9)


def test_charts_follow_a_change_of_theme(page, visit):
    has_colour = """(wanted) => {
      const canvas = document.querySelector("canvas");
      const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
      return data.some((_, at) => at % 4 === 0 && wanted.every((byte, n) => data[at + n] === byte));
    }"""
    light, dark = [0xB3, 0x20, 0x2A], [0xFF, 0x8F, 0x94]
    visit("table/bronze.orders")
    page.locator("canvas").first.wait_for()
    page.wait_for_function(has_colour, arg=light, timeout=5000)
    page.emulate_media(color_scheme="dark")
    page.wait_for_function(has_colour, arg=dark, timeout=5000)
    assert not page.evaluate(has_colour, light)


def test_by_keyboard_a_table_is_one_stop_and_back_returns_to_it(page, visit):
    page.set_viewport_size({"width": 1000, "height": 400})
    visit("tables")
    rows = page.locator(".row")
    rows.first.focus()
    for _ in range(20):
        page.keyboard.press("Tab")
    expect(rows.nth(20)).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_be_focused()
    page.locator("canvas").first.wait_for()
    page.locator(".chart").first.focus()
    page.keyboard.press("ArrowLeft")
    expect(page.locator(".readout").first).to_contain_text("Mar 10, 11:00 UTC")
    page.go_back()
    expect(rows.nth(20)).to_be_focused()
    expect(rows.nth(20)).to_be_in_viewport()
    page.keyboard.press("/")
    expect(page.get_by_role("searchbox")).to_be_focused()


def test_show_more_and_a_choice_keep_the_focus(page, visit):
    visit("dbt")
    page.get_by_role("button", name="Show 22 more").press("Enter")
    expect(page.locator("summary").nth(25)).to_be_focused()
    (failed := page.get_by_role("link", name="failed 2")).press("Enter")
    expect(page.locator("summary")).to_have_count(2)
    expect(failed).to_be_focused()


def test_without_scripts_it_still_lists_what_is_open(browser, estate_report):
    with browser.new_context(java_script_enabled=False) as context:
        (page := context.new_page()).goto(estate_report.as_uri())
        assert "bronze.orders freshness, critical since" in page.inner_text("main")
