"""What the report says of an estate of several teams and weeks."""

import re

import pytest
from playwright.sync_api import expect

from tests.report.reading import readouts, row, section, subjects, tile

pytestmark = pytest.mark.slow

DRAWN_TEXT = """
  const fillText = CanvasRenderingContext2D.prototype.fillText;
  window.drawn = [];
  CanvasRenderingContext2D.prototype.fillText = function (text, ...rest) {
    drawn.push(text);
    fillText.call(this, text, ...rest);
  };
"""


def group_of(page, root):
    return page.locator(".group").filter(has=page.get_by_text(root, exact=True))


def chart_of(page, check):
    return page.locator("figure", has_text=check).locator(".chart")


def test_incidents_stand_under_their_root_cause_with_who_has_them(page, visit):
    visit()
    group = group_of(page, "bronze.orders")
    root = group.locator(".row").first
    expect(root).to_contain_text("bronze.orders freshness root cause")
    expect(root).to_contain_text("Acknowledged by oncall: The loader's token expired")
    group.get_by_role("button", name="Show 2 more").click()
    effects = ["silver.orders", "gold.cohorts", "gold.revenue", "gold.funnel", "gold.margins"]
    expect(subjects(group.locator(".effects"))).to_have_text(effects)
    expect(page.locator(".group").last).to_contain_text("lingeringsilver.customers")


def test_a_silence_is_shown_until_it_ends_by_the_readers_clock(page, visit):
    visit()
    clicks = group_of(page, "bronze.clicks")
    words = "Silenced by platform until Mar 10, 15:00 UTC: Moving the topic"
    expect(clicks).to_contain_text(words)
    expect(section(page, "Silences")).to_contain_text("table bronze.clicks")
    page.clock.fast_forward("03:01:00")
    expect(clicks).not_to_contain_text("Silenced")
    expect(section(page, "Silences")).to_have_count(0)


def test_what_is_not_being_checked_is_neither_passing_nor_failing(page, visit):
    visit("tables?state=unknown")
    names = ["archive.invoices", "ads.campaigns", "ads.spend", "app.events"]
    expect(subjects(page)).to_have_text(names)
    expect(page.locator(".row .pill")).to_have_text(["overdue", "unknown", "unknown", "waiting"])
    visit("table/finance.budgets")
    expect(page.locator(".heading .pill")).to_have_text("learning")
    visit()
    expect(tile(page, "Checks passing")).to_contain_text("16 failing, 8 unknown, 1 learning")


def test_segments_are_told_apart_and_all_can_be_opened(page, visit, estate_report):
    visit()
    rates = group_of(page, "finance.rates")
    rates.get_by_role("button", name="Show 4 more").click()
    labels = [f"range · rate · segment {number}" for number in range(1, 8)]
    expect(rates.locator(".subject .quiet")).to_have_text(labels)
    rates.locator(".row").last.click()
    expect(page.locator(".readout")).to_contain_text("bad rows 9")
    assert "secret" not in estate_report.read_text("utf-8")


def test_the_team_filter_covers_every_view_and_keeps_another_teams_root_cause(page, visit):
    visit()
    page.get_by_label("Team").select_option("Growth")
    expect(tile(page, "Open incidents").locator("b")).to_have_text("3")
    expect(tile(page, "Checks passing")).to_contain_text("2 of 10")
    expect(subjects(group_of(page, "bronze.orders"))).to_have_text(
        ["bronze.orders", "gold.cohorts", "gold.funnel"]
    )
    expect(section(page, "Silences")).to_have_count(0)
    for view, rows in (("Tables", 5), ("History", 1), ("dbt", 0), ("Changes", 0), ("Units", 3)):
        page.get_by_role("link", name=view, exact=True).click()
        expect(page.locator("nav [aria-current]")).to_have_text(view)
        expect(page.locator(".row")).to_have_count(rows)
    page.reload()
    expect(page.get_by_label("Team")).to_have_value("Growth")


def test_reliability_is_given_by_week_for_the_chosen_team(page, visit):
    visit("history?team=Platform")
    # One of 15 tables failed for 3 hours and for 1, and in the week before for 9.
    weeks = page.locator(".weeks tbody tr")
    expect(weeks.nth(2).locator("> *")).to_have_text(
        ["Feb 23", "99.8%", "", "0%", "2 (2 critical)", "2h"]
    )
    expect(weeks.nth(3).locator("> *")).to_have_text(
        ["Feb 16", "99.6%", "", "0%", "1 (1 critical)", "9h"]
    )
    visit("history?team=Growth")
    # Two of 5 tables could not be reached for 18 hours.
    expect(weeks.nth(2).locator("td")).to_contain_text(["100%", "", "4.3%"])


def test_search_looks_at_names_and_puts_an_exact_one_first(page, visit):
    visit()
    search, tables = page.get_by_role("searchbox"), subjects(section(page, "Tables"))
    for query, found in (
        ("growth", ["gold.cohorts", "gold.funnel", "ads.campaigns", "ads.spend", "app.events"]),
        ("SILVER.ORDERS", ["silver.orders", "silver.orders_archive"]),
        ('"silver.orders"', ["silver.orders"]),
        ("shop.gold.revenue", ["gold.revenue"]),
        ("bronze.*s_arch*", ["bronze.orders_archive"]),
        ("gold finance", ["gold.margins", "gold.revenue"]),
        ("access", ["admin.grants"]),
    ):
        search.fill(query)
        expect(tables).to_have_text(found)
    expect(subjects(section(page, "Units"))).to_have_text(["access"])
    search.fill("runbooks")
    expect(page.get_by_role("status")).to_have_text("Nothing matches “runbooks”.")
    search.fill("")
    expect(section(page, "Open incidents")).to_be_visible()
    search.fill("silver.orders")
    search.press("Enter")
    expect(page.locator("h1")).to_have_text("silver.orders")


def test_back_returns_to_the_search_and_a_causes_link_works_every_time(page, visit):
    visit()
    page.get_by_role("searchbox").press_sequentially("margins")
    section(page, "Open incidents").locator(".row").click()
    expect(page).to_have_url(re.compile(r"#incident-\w{16}$"))
    for _ in range(2):
        page.locator(".facts").get_by_role("link", name="bronze.orders (freshness)").click()
        expect(page.locator("h1")).to_have_text("bronze.orders freshness")
        page.go_back()
        expect(page.locator("h1")).to_have_text("gold.margins freshness")
    page.go_back()
    expect(page.get_by_role("searchbox")).to_have_value("margins")
    page.go_back()
    expect(tile(page, "Open incidents")).to_be_visible()


def test_a_table_has_its_charts_its_past_and_a_graph_to_walk(page, visit):
    visit("table/shop.silver.payments")
    expect(page.locator("canvas")).to_have_count(3)
    expect(section(page, "Past incidents").locator(".row")).to_have_count(4)
    nodes = page.locator(".node b")
    chain = ["bronze.payments", "silver.payments", "gold.revenue", "gold.margins", "Board pack"]
    expect(nodes).to_have_text(chain)
    expect(page.locator(".graph path")).to_have_count(4)
    page.locator("a.node", has_text="gold.revenue").click()
    expect(page).to_have_url(re.compile("#table/gold.revenue$"))
    expect(page.locator(".node.critical", has_text="bronze.orders")).to_be_visible()


def test_a_nightly_table_has_one_point_for_each_load(page, visit):
    visit("table/finance.ledger")
    expect(section(page, "Loads")).to_contain_text("Habit: nightly, by 03:00")
    volumes = readouts(chart_of(page, "volume"))
    assert len({text[:15] for text in volumes}) == len(volumes) == 23
    assert [text for text in volumes if "failed" in text] == [volumes[-4]]
    assert "rows 9,000 · expected 44,000 to 58,000" in volumes[-4]
    late = [text for text in readouts(chart_of(page, "cadence")) if text.endswith("late")]
    assert re.fullmatch(r"load of Mar 1, 06:.. UTC · due Mar 1, 03:00 UTC · late", late[0])
    assert late[1:] == ["no load has come · due Mar 10, 03:00 UTC · late"]


def test_two_bounds_are_a_range_and_an_axis_of_hours_has_dates(page, visit):
    page.add_init_script(DRAWN_TEXT)
    visit("table/silver.refunds?days=1")
    read = readouts(chart_of(page, "row_count"))
    assert len(read) == 25
    assert all(text.endswith("expected 2,000 to 7,000 · passed") for text in read)
    assert {"Mar 9", "Mar 10", "00:00"} <= set(page.evaluate("drawn"))


def test_a_short_incident_long_ago_gets_a_chart_of_its_own_days_and_its_own_value(page, visit):
    visit("history")
    page.locator(".row", has_text="Feb 28, 06:00").click()
    expect(page.locator(".readout")).to_have_text(
        "Feb 28, 06:00 UTC · age 1h 7m · limit 30m · failed"
    )
    assert {text[:6] for text in readouts(page.locator(".chart"))} <= {
        *(f"Feb {day}" for day in (26, 27, 28)),
        "Mar 1,",
    }


def test_a_failed_dbt_run_gives_its_reason_and_leads_to_its_incident(page, visit):
    visit("dbt?show=failed")
    expect(page.locator("summary")).to_contain_text(["cause: missing column"] * 2)
    page.locator("summary").last.click()
    page.locator("details[open]").get_by_role("link", name="forecast").click()
    expect(page.locator(".heading .pill")).to_have_text("recovered after 12h")
    expect(row(section(page, "dbt runs"), "Twice daily")).to_contain_text("Mar 6, 12:00")
