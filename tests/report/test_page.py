"""The report of real runs, in a real browser."""

import re
import tarfile
from datetime import timedelta

import pytest
from playwright.sync_api import expect

from tests.report.reading import readouts, row, section, subjects, tile
from tests.store.test_old_state import ARCHIVES, configure
from tests.support import NOW, tablewatch

pytestmark = pytest.mark.slow

HOSTILE = "</script><img src=x onerror=alert(1)>#?%/"
TWO_TABLES = "CREATE TABLE silver.a AS FROM range(7); CREATE TABLE silver.b AS FROM range(9)"
SUITE = "silver_tables: ['*']\ntime_column: null\n"


def show(laptop, page, address="", minutes=0):
    """Builds the report, and opens it at once."""
    assert laptop.run("report", minutes=minutes).status == 0
    page.clock.set_system_time(NOW + timedelta(minutes=minutes))
    page.goto("about:blank")
    page.goto(f"{(laptop.folder / 'report.html').as_uri()}#{address}")


def test_an_alerts_link_shows_its_incident_and_after_a_rebuild_its_end(laptop, page):
    report = laptop.folder / "report.html"
    laptop.write("config/settings.yml", f"report_url: {report.as_uri()}")
    laptop.write("config/suites/lake.yml", SUITE)
    laptop.sql(TWO_TABLES)
    laptop.run("check")
    laptop.sql("DELETE FROM silver.b")
    (alert,) = laptop.run("check", minutes=15).messages
    link = re.search(r"Report: (\S+)", alert["text"])[1]
    laptop.run("report", minutes=15)

    page.set_viewport_size({"width": 900, "height": 300})
    page.goto(link)
    expect(page.locator("h1")).to_have_text("silver.b silver_row_count")
    expect(page.locator(".readout")).to_contain_text("12:15 UTC · row count 0")
    page.locator(".u-over").hover(position={"x": 9, "y": 50})
    expect(page.locator(".readout")).to_contain_text(re.compile("12:00 UTC · row count 9.*passed"))

    laptop.sql("INSERT INTO silver.b VALUES (1)")
    laptop.run("check", minutes=60)
    laptop.run("report", minutes=60)
    page.reload()
    expect(page.get_by_text("recovered after 45m")).to_be_in_viewport()
    expect(page.locator(".readout")).to_contain_text("12:15 UTC · row count 0")
    page.goto(report.as_uri() + "#incident-unknown")
    expect(page.locator("h1")).to_have_text("That incident is not on this page")


def test_nothing_is_green_while_the_warehouse_is_unreachable_or_a_suite_overdue(laptop, page):
    laptop.sql(TWO_TABLES)
    laptop.check(SUITE)
    show(laptop, page)
    expect(tile(page, "Checks passing")).to_contain_text("2 of 2")
    expect(page.locator("main")).to_contain_text("Nothing is failing.")

    show(laptop, page, minutes=2 * 24 * 60)
    expect(tile(page, "Checks passing")).to_contain_text("0 of 2")
    expect(section(page, "Not being checked").locator(".pill")).to_have_text("overdue")
    expect(page.locator("main .passing")).to_have_count(0)

    laptop.lake.write_text("no database")
    laptop.check(minutes=2 * 24 * 60)
    show(laptop, page, "tables", minutes=2 * 24 * 60)
    expect(page.locator(".row .pill")).to_have_text(["unknown", "unknown"])


def test_an_outage_is_one_incident_for_all_its_units(laptop, page):
    report = laptop.folder / "report.html"
    laptop.write("config/settings.yml", f"report_url: {report.as_uri()}")
    laptop.write("config/suites/a.yml", SUITE + "team: Sales")
    laptop.write("config/suites/b.yml", SUITE + "team: Finance")
    laptop.write("config/watches/c.yml", "{table: silver.a, key: range}")
    laptop.sql(TWO_TABLES)

    def run_all(minutes):
        return [m for c in ("check", "watch") for m in laptop.run(c, minutes=minutes).messages]

    run_all(0)
    away = laptop.lake.rename(laptop.folder / "away")
    (alert,) = run_all(15)
    (outage,) = laptop.run("status", minutes=15).json["incidents"]
    laptop.run("ack", outage["id"], "--by", "ana", minutes=15)
    for address in ("", "?team=Finance"):
        show(laptop, page, address, minutes=15)
        rows = section(page, "Open incidents").locator(".row")
        expect(rows).to_have_text([re.compile("duckdb connection stops 3 units.*by ana")])
    page.goto(re.search(r"Report: (\S+)", alert["text"])[1])
    expect(page.locator(".facts")).to_contain_text(outage["id"])
    expect(subjects(section(page, "Not being checked"))).to_have_text(["a", "b", "c"])

    away.rename(laptop.lake)
    run_all(45)
    show(laptop, page, "history", minutes=45)
    rows = section(page, "Past incidents").locator(".row")
    expect(rows).to_have_text([re.compile("duckdb connection.*recovered after 30m")])


def test_checks_that_need_a_second_connection_stand_under_its_outage(laptop, page):
    laptop.sql(TWO_TABLES)
    connections = "{lake: {type: duckdb, path: lake.duckdb}, shop: {type: duckdb, path: gone.db}}"
    laptop.write("config/settings.yml", f"connections: {connections}")
    check = "reconcile: {to: main.orders, connection: shop}"
    suite = f"connection: lake\ntime_column: null\ntables: {{silver.*: {{checks: [{check}]}}}}"
    laptop.write("config/suites/a.yml", suite)
    assert tablewatch("check", "--now", NOW).status == 3
    show(laptop, page)
    expect(subjects(page.locator(".group"))).to_have_text(["shop", "silver.a", "silver.b"])


def test_a_page_that_is_left_open_stops_calling_things_healthy(laptop, page):
    laptop.sql(TWO_TABLES)
    laptop.check(SUITE)
    show(laptop, page, "tables")
    page.locator(".row").last.focus()
    page.clock.fast_forward("40:00")
    expect(page.locator("footer")).to_contain_text("40m ago")
    expect(page.locator(".row .pill")).to_have_text(["passing", "passing"])
    page.clock.fast_forward("06:00")
    expect(page.locator(".row .pill")).to_have_text(["unknown", "unknown"])
    expect(page.locator(".row").last).to_be_focused()
    expect(page.locator(".notice")).to_contain_text("This page is 46m old")
    page.get_by_role("link", name="see how things stood then").click()
    expect(page.locator(".row .pill")).to_have_text(["passing", "passing"])


def test_a_run_of_some_tables_vouches_for_no_others(laptop, page):
    laptop.sql(TWO_TABLES)
    laptop.check(SUITE)
    laptop.check(None, "--table", "silver.a", minutes=120)
    show(laptop, page, "tables", minutes=120)
    expect(page.locator(".row")).to_contain_text(["overduesilver.b", "passingsilver.a"])


def test_a_skipped_check_with_an_open_incident_is_shown_as_failing(laptop, page):
    laptop.sql(f"CREATE TABLE silver.t AS SELECT NULL::INT id, TIMESTAMP '{NOW:%F %T}' AS made")
    check = "not_null: {columns: id, window_only: true}"
    laptop.check(f"tables: {{silver.t: {{time_column: made, checks: [{check}]}}}}")
    assert laptop.check(minutes=600).result("not_null")["status"] == "SKIPPED"
    show(laptop, page, "table/silver.t", minutes=600)
    expect(page.locator("figure .pill")).to_have_text(re.compile("critical|warning"))


def test_each_table_has_the_team_that_its_suite_gives_it(laptop, page):
    laptop.sql(TWO_TABLES)
    laptop.check(SUITE + "team: Platform\ntables: {silver.b: {team: Sales}}")
    show(laptop, page, "tables?team=Sales")
    expect(subjects(page)).to_have_text(["silver.b"])
    page.get_by_label("Team").select_option("Platform")
    expect(subjects(page)).to_have_text(["silver.a"])


def test_the_demo_ends_with_a_dbt_model_explaining_a_stale_table(laptop, page):
    ran = tablewatch("demo", "--now", NOW.isoformat())
    assert ran.status == 0
    assert "10 tables failing" in ran.stdout
    assert "3 changes" in ran.stdout
    page.goto((laptop.folder / "report.html").as_uri())
    failing = ["revenue", *["gold.revenue"] * 2, *["gold.sales"] * 2]
    expect(subjects(page.locator(".group"))).to_have_text(failing)
    page.locator(".row", has_text="root cause").click()
    expect(page.locator(".facts").first).to_contain_text("Finance dashboard")
    expect(page.get_by_role("link", name="runbooks/dbt")).to_be_visible()
    page.get_by_role("link", name="demo_dev.gold.revenue").click()
    expect(page.locator(".byline")).to_contain_text("covered by checks/lake, dbt/shop")
    expect(page.locator("canvas")).to_have_count(6)
    assert "member1@example.com" not in page.content()


def test_users_text_stays_text_and_values_stay_out(laptop, page):
    laptop.sql(
        f"""CREATE TABLE silver."{HOSTILE}" (id INT);
        CREATE VIEW silver.v AS SELECT 'segment-value' region, -1 n, ('row-' || 'value')::INT x"""
    )
    laptop.check(f"""
        name: "{HOSTILE}"
        team: "{HOSTILE}"
        runbook: "javascript:alert(1)"
        silver_tables: ['*']
        time_column: null
        tables:
          silver.v: {{checks: [range: {{column: n, min: 0, by: region}}, unique: x]}}
    """)
    laptop.run("silence", "add", "--unit", "*", "--for", "1h", "--reason", HOSTILE)
    show(laptop, page)
    page.get_by_label("Team").select_option(HOSTILE)
    expect(section(page, "Open incidents").locator(".row")).to_have_count(3)
    row(page.locator("main"), f"silver.{HOSTILE}").click()
    expect(page.locator(".facts")).to_contain_text("javascript:alert(1)")
    assert page.locator("img, a[href^=javascript]").count() == 0
    page.locator(".facts").get_by_role("link", name=f"silver.{HOSTILE}").click()
    page.reload()
    expect(page.locator("h1")).to_have_text(f"silver.{HOSTILE}")
    assert not re.search("segment-value|row-value", page.content())
    for address in ("table/%", "table/none", "constructor", "tables?state=x&team=y", "dbt?show=x"):
        page.goto(f"{page.url.partition('#')[0]}#{address}")
        expect(page.locator("h1")).not_to_contain_text("silver")


def test_the_digest_of_version_0_1_0_is_carried_on_even_without_its_history(laptop, page):
    configure(laptop)
    with tarfile.open(ARCHIVES / "1.tar.gz") as archive:
        kept = [m for m in archive if not re.search("/(runs|results)/", m.name)]
        archive.extractall(members=kept, filter="data")
    show(laptop, page, "dbt")
    expect(page.locator("summary")).to_contain_text("orders: model ended in an error")

    laptop.sql("DELETE FROM silver.orders WHERE rowid = 30000")
    for hours in range(1, 3):
        laptop.run("check", minutes=60 * hours)
    show(laptop, page, "table/silver.orders", minutes=120)
    read = readouts(page.locator("figure", has_text="unique").locator(".chart"))
    assert [text.split(" · ")[-1] for text in read] == ["failed", "passed", "passed"]


def test_a_page_with_nothing_in_it_says_so(laptop, page):
    show(laptop, page)
    expect(page.locator("main")).to_contain_text("Nothing has run yet.")
    for view in ("Tables", "History", "Units"):
        page.get_by_role("link", name=view, exact=True).click()
        expect(page).to_have_title(f"{view} · tablewatch dev")


def test_a_table_under_auto_shows_its_loads_against_its_habit(laptop, page):
    def load(*days):
        laptop.sql(
            f"""INSERT INTO silver.sales SELECT TIMESTAMP '{NOW:%F} 02:00'
            + to_days(day) + to_minutes(day * day % 20), 1
            FROM unnest({list(days)}) AS days(day), range(1000)"""
        )

    laptop.sql("CREATE TABLE silver.sales (loaded_at TIMESTAMP, amount INT)")
    load(*range(-35, 0))
    for day in range(4):
        if day < 3:
            load(day)
        for hours in (0, 6):
            laptop.check("auto: ['silver.*']", minutes=(24 * day + hours) * 60)
    show(laptop, page, "table/silver.sales", minutes=78 * 60)
    expect(section(page, "Loads")).to_contain_text("Habit: every day")
    volume, cadence = (page.locator("figure", has_text=kind) for kind in ("volume", "cadence"))
    loads = [text.split(",")[0] for text in readouts(volume.locator(".chart"))]
    assert loads == [f"load of Mar {day}" for day in (10, 11, 12)]
    expect(cadence.locator(".readout")).to_contain_text("no load has come · due Mar 13")
