"""The copy that the report function keeps in the bucket, in a real browser."""

from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from tablewatch import aws
from tablewatch.config.matching import Match
from tablewatch.lambdas import report
from tablewatch.oncall.acknowledgements import Acknowledgement, acknowledge
from tablewatch.oncall.silences import add_silence
from tablewatch.store.journal import Journal
from tests.lambdas.conftest import account, functions  # noqa: F401
from tests.report.reading import section
from tests.support import NOW

pytestmark = pytest.mark.slow

URL = "http://127.0.0.1/report/index.html"


@pytest.fixture
def refresh(functions, account, page, monkeypatch):  # noqa: F811
    """Invokes the function at a time. The browser is served whatever the bucket then holds."""

    def serve(route):
        stored = aws.client("s3").get_object(Bucket=account.store.bucket, Key="report/index.html")
        headers = {"Content-Type": stored["ContentType"], "Cache-Control": stored["CacheControl"]}
        route.fulfill(body=stored["Body"].read(), headers=headers)

    def at(minutes):
        time = NOW + timedelta(minutes=minutes)
        clock = type("Clock", (datetime,), {"now": lambda zone=UTC: time})
        monkeypatch.setattr(report, "datetime", clock)
        page.clock.set_system_time(time)
        return functions.invoke("report", {})["refreshed"]

    monkeypatch.setenv("TABLEWATCH_STACK", "shop")
    page.route(URL, serve)
    return at


def test_it_follows_runs_answers_and_runs_that_do_not_come(
    refresh,
    functions,  # noqa: F811
    account,  # noqa: F811
    laptop,
    page,
):
    functions.tick()
    assert [refresh(0), refresh(1)] == [True, False]
    store, journal = account.store, Journal(account.store)
    entry = journal.latest(*journal.heads())
    (incident,) = entry.open
    page.goto(f"{URL}#incident-{incident.id}")
    expect(page.locator(".heading .pill")).to_have_text("critical")
    expect(page.locator(".facts")).to_contain_text(f"tablewatch ack {incident.id} --stack shop")

    taken = {"incidents": {incident.id: incident.finding.status}, "number": entry.number}
    acknowledge(store, entry.unit, Acknowledgement(by="oncall", at=NOW, **taken), entry.open)
    assert refresh(2)
    add_silence(store, Match(unit="lake"), "Backfill", NOW, NOW + timedelta(days=1), NOW)
    assert [refresh(3), refresh(4)] == [True, False]
    page.reload()
    expect(page.locator(".facts")).to_contain_text("Acknowledged by oncall")
    expect(page.locator(".facts")).to_contain_text("Backfill")

    laptop.sql(f"INSERT INTO bronze.orders VALUES (TIMESTAMP '{NOW:%F %T}')")
    functions.tick(15)
    assert refresh(15)
    page.reload()
    expect(page.locator(".heading .pill")).to_have_text("recovered after 15m")

    assert [refresh(60), refresh(61), refresh(62)] == [False, True, False]
    page.get_by_role("link", name="Incidents", exact=True).click()
    page.clock.fast_forward("01:00")
    page.get_by_role("button", name="Reload").click()
    expect(section(page, "Not being checked").locator(".pill")).to_have_text("overdue")
    expect(page.locator(".notice")).to_have_count(0)
