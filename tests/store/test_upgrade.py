"""Carries on from the month that version 0.1.0 lived in `month.py`."""

import json
import tarfile
from collections import Counter

import pytest

from tests.dbt.driver import ORDERS, UNIQUE, Dbt, at
from tests.report.reading import contents
from tests.store.month import ARCHIVE, SECRETS, digest, month_on

UNDELIVERED = [
    "[DEV] Anomalies: silver.clicks failing (daily)",
    "[DEV] Missing values: silver.clicks failing (daily)",
    "[DEV] People: 1 change in lake.gold.people",
    "[DEV] Pilots: 1 change in lake.gold.people",
    "[DEV] 1 watch could not be checked (table-7)",
]
"""What Slack was owed, since it was down during the last runs."""


@pytest.fixture
def left(laptop):
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(filter="data")
    return json.loads((laptop.folder / "left.json").read_text())


@pytest.fixture
def month(laptop, left, monkeypatch):
    for name, value in SECRETS.items():
        monkeypatch.setenv(f"TABLEWATCH_SECRET_{name}", value)
    with month_on(laptop) as month:
        for message in left["slack"]:
            month.slack.add_earlier(message)
        month.pager.open |= left["pager"]
        yield month


def open_incidents(month, hour):
    return {i["id"]: i for i in month.run(hour, "status").json["incidents"]}


def ids(incidents, **fields):
    return {i["id"] for i in incidents if fields.items() <= i.items()}


def posted(month, left):
    return month.slack.messages[len(left["slack"]) :]


def told(month, state):
    bodies = (request.json for request in month.hook.requests)
    return [i for body in bodies for i in body["incidents"] if i["state"] == state]


def test_status_history_and_the_report_are_whole_before_any_run(month, left, laptop):
    assert open_incidents(month, 0).keys() == ids(left["incidents"])
    assert digest(month.run(0, "history", "--from", "2026-01-01").results) == left["results"]
    assert [s["reason"] for s in month.run(0, "silence", "list").json["silences"]] == ["Backfill"]
    assert month.run(0, "report").status == 0
    page = contents((laptop.folder / "report.html").read_text())
    assert (page["isComplete"], ids(page["open"])) == (True, ids(left["incidents"]))
    assert {"unique", "references", "corrupt_records"} <= {i["check"] for i in page["past"]}
    assert Counter(change["title"] for change in page["changes"]) == {"People": 2, "Pilots": 1}
    (lake,) = (unit for unit in page["units"] if unit["id"] == "checks/lake")
    assert lake["usage"]["runs"] == 46
    summary = month.run(0, "summary", "--since", "31d").json["summary"]
    assert sum(team["opened"] for team in summary["teams"]) == len(page["open"] + page["past"])


def test_while_the_trouble_lasts_only_what_was_owed_is_sent(month, left):
    for hour in (6, 24):
        month.load(hour, bad_until=24)
        month.run_due(hour)
    accepted = ids(left["incidents"], table="silver.moved")
    still_open = open_incidents(month, 24)
    assert ids(left["incidents"]) - still_open.keys() == accepted
    assert {(i["incident_id"], i["ending"]) for i in told(month, "closed")} == {
        (each, "accepted") for each in accepted
    }
    # One check has failed its third run in a row, and the other's silence has ended.
    assert [i["check_name"] or i["check_type"] for i in told(month, "opened")] == ["email"] * 2
    assert month.pager.pages == 1
    new_threads = [m["text"] for m in posted(month, left) if "thread_ts" not in m]
    assert new_threads == ["[DEV] Malformed values: silver.orders failing (lake)", *UNDELIVERED]


def test_each_incident_ends_once_and_only_when_it_is_right_again(month, left, laptop):
    month.load(6)
    results = month.run_due(6).results
    assert {r["status"] for r in results if r["check_type"] == "anomaly"} == {"PASSED"}
    remaining = [i for i in open_incidents(month, 6).values() if i["unit"] == "checks/lake"]
    assert ids(remaining) <= ids(left["incidents"], table="silver.orders")
    row_rules = ["not_null", "unique", "accepted_values", "pattern", "references", "sql"]
    assert Counter(i["check"] for i in remaining) == Counter(row_rules, range=4, expression=2)

    # The bad rows of 20 days ago stay. Their incidents had ended, so they are nobody's business.
    month.load(24, bad_until=-12)
    month.run_due(24)
    passing = {ORDERS: "success", UNIQUE: "pass"}
    Dbt(laptop).built(24 * 60, passing, "--send", "--now", at(24 * 60))
    assert (open_incidents(month, 24), month.pager.open, month.pager.pages) == ({}, {}, 0)
    never_told = ids(left["incidents"], check="pattern")
    closed = Counter(i["incident_id"] for i in told(month, "closed"))
    assert closed == Counter(ids(left["incidents"]) - never_told)
    assert {i["ending"] for i in told(month, "closed")} == {"recovered", "accepted"}
    assert told(month, "opened") == []


def test_watches_miss_no_change_and_invent_none(month, laptop):
    month.load(24)
    laptop.sql("""
        UPDATE gold.people SET job = 'pilot' WHERE id = 5;
        INSERT INTO gold.people (id, job) VALUES (2, 'removed from the watch'), (300, 'clerk')
    """)
    changes = month.run(24, "watch").json["changes"]
    assert [(change["watch"], change["kind"], change["key"]) for change in changes] == [
        ("people", "modified_keys", ["5"]),
        ("people", "new_keys", ["300"]),
        ("pilots", "new_condition", ["5"]),
        ("table-7", "modified_keys", ["1"]),
    ]


def test_a_first_run_that_reaches_no_warehouse_loses_nothing(month, left, laptop):
    laptop.lake.unlink()
    assert month.run_due(6).status == 3
    laptop.sql("CREATE SCHEMA bronze; CREATE SCHEMA silver")
    month.load(12, bad_until=12)
    month.run_due(12)
    ended = ids(left["incidents"]) - open_incidents(month, 12).keys()
    assert ended == ids(left["incidents"], table="silver.moved")
