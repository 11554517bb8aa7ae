"""`tablewatch.check`, as a program calls it."""

import pickle
from datetime import date, timedelta
from html.parser import HTMLParser

import pytest

import tablewatch
from tests.support import NOW

POSITIVE = {"range": {"column": "amount", "min": 0}}


def suite(*checks, table="silver.orders", **keys):
    return {"tables": {table: {"checks": list(checks)}}, **keys}


def test_it_gives_the_results_that_the_command_prints(laptop, lake):
    text = "tables: {silver.orders: {checks: [unique: id, range: {column: amount, min: 0}]}}"
    printed = laptop.check(text, "--no-state").results
    outcome = tablewatch.check("suite.yml", duckdb=lake, now=NOW)
    assert [(r.check_id, r.status, r.metric_value, r.details) for r in outcome.results] == [
        (r["check_id"], r["status"], r["metric_value"], r["details"]) for r in printed
    ]
    (failure,) = outcome.failures
    assert (outcome.ok, bool(outcome), failure.name) == (False, False, "amount")
    assert [row[0] for row in laptop.sql(failure.failing_rows_sql)] == [3]


def test_a_dict_may_hold_pythons_own_values(lake):
    checks = [
        {"accepted_values": {"column": "region", "values": {"EU", "Atlantis"}}},
        {"accepted_values": {"column": "id", "values": range(10)}},
        {"range": {"column": "silver_processed_timestamp", "min": date(2026, 3, 10)}},
        {"not_null": {"columns": ("id", "amount"), "whole_table": True}},
    ]
    outcome = tablewatch.check(suite(*checks, every=timedelta(hours=1)), duckdb=str(lake))
    assert [result.status for result in outcome.results] == ["PASSED"] * 4
    assert outcome.raise_for_failures() is None


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"suite": suite({"uniqe": "id"})}, r"\['silver.orders'\]\['checks'\]\[0\].*`unique`"),
        ({"suite": suite({"expression": lambda row: True})}, "cannot hold a function"),
        ({"suite": "absent.yml"}, "absent.yml: cannot be read"),
        ({"suite": ["a.yml", "b.yml"]}, "a path or a dict, not a list"),
        ({"suite": None}, "no folder `config`"),
        ({"config": "absent"}, "no folder `absent`"),
        ({"now": "noon"}, "not an ISO time"),
        ({"env": "../prod"}, "`env`"),
        ({"fail_on": "fatal"}, "warning or critical"),
        ({"tables": "silver.order"}, "did you mean `silver.orders`"),
        ({"duckdb": None}, "no connection"),
    ],
)
def test_a_mistake_is_raised_with_its_cause(lake, arguments, message):
    with pytest.raises(tablewatch.BadInput, match=message):
        tablewatch.check(**{"suite": suite(POSITIVE), "duckdb": lake} | arguments)


def test_a_check_that_cannot_run_is_never_ok(lake):
    for database in (lake, "absent.duckdb"):
        outcome = tablewatch.check(suite({"unique": "di"}), duckdb=database, fail_on="critical")
        assert (outcome.ok, outcome.failures, len(outcome.errors)) == (False, [], 1)
        with pytest.raises(tablewatch.ChecksFailed, match="ERROR"):
            outcome.raise_for_failures()


def test_fail_on_critical_lets_a_warning_pass(lake):
    critical = {"unique": {"column": "region", "severity": "critical"}}
    assert tablewatch.check(suite(POSITIVE), duckdb=lake, fail_on="critical").ok
    outcome = tablewatch.check(suite(POSITIVE, critical), duckdb=lake, fail_on="critical")
    assert [result.check_type for result in outcome.failures] == ["unique"]


def test_the_exception_holds_no_row_and_can_cross_processes(lake):
    by_region = {"range": {"column": "amount", "min": 0, "by": "region", "samples": "region"}}
    outcome = tablewatch.check(suite(by_region, {"expression": "region::INT > 0"}), duckdb=lake)
    with pytest.raises(tablewatch.ChecksFailed) as raised:
        outcome.raise_for_failures()
    error = pickle.loads(pickle.dumps(raised.value))
    assert error.outcome == outcome
    assert "FAILED silver.orders range: in one `region`, 1 of 1 row" in str(error)
    for value in ("Atlantis", "'EU'"):
        assert value in str(outcome)
        assert value not in str(error) + repr(error)


def test_it_shows_as_a_table_in_which_text_stays_text(laptop, lake):
    laptop.sql("UPDATE silver.orders SET region = '<b>&amp;' || chr(27) || '[2J' WHERE id = 3")
    by_region = {"range": {"column": "amount", "min": 0, "by": "region", "name": "<i>$a$"}}
    outcome = tablewatch.check(suite({"unique": "id"}, by_region), duckdb=lake)
    header, worst, *_, last = str(outcome).splitlines()
    assert header.split() == ["STATUS", "TABLE", "CHECK", "DETAIL"]
    assert worst.startswith("FAILED  silver.orders [<b>&amp; [2J]  range")
    assert last.endswith("passed, 1 failed")

    tags, texts, parser = set(), [], HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.add(tag), texts.append
    parser.feed(outcome._repr_html_())
    assert tags == {"div", "table", "thead", "tbody", "tr", "th", "td", "p"}
    assert texts[4:7] == ["FAILED", "silver.orders [<b>&amp; [2J]", "range"]


def test_state_follows_an_incident_from_call_to_call(laptop, lake):
    def check(minutes, table="silver.orders"):
        now = NOW + timedelta(minutes=minutes)
        return tablewatch.check(suite(POSITIVE, table=table), duckdb=lake, state="kept", now=now)

    assert check(0).results[0].state_change == "NEW_FAILURE"
    assert check(0, "silver.refunds").notes == []  # another suite, though neither has a name
    assert "not stored or sent" in check(0).notes[0]
    laptop.sql("DELETE FROM silver.orders WHERE id = 3")
    assert check(1).results[0].state_change == "RESOLVED"


def test_it_sends_only_when_asked_to(laptop, lake, webhook):
    tablewatch.check(suite(POSITIVE), duckdb=lake, config="config")
    assert webhook.requests == []
    outcome = tablewatch.check(suite(POSITIVE), duckdb=lake, send=True)
    assert ([r.json["kind"] for r in webhook.requests], outcome.troubles) == (["failure"], [])
    assert not (laptop.folder / ".tablewatch").exists()


def test_an_alert_that_was_not_delivered_is_trouble(lake, webhook, monkeypatch):
    monkeypatch.delenv("TABLEWATCH_SECRET_HOOK")
    outcome = tablewatch.check(suite(POSITIVE), duckdb=lake, send=True, fail_on="critical")
    assert (outcome.ok, outcome.failures) == (False, [])
    assert outcome.troubles[0].startswith("destination `hook`")


def test_the_config_gives_connections_and_suites(laptop, lake):
    laptop.write("dq/settings.yml", "connections: {lake: {type: duckdb, path: lake.duckdb}}")
    laptop.write("dq/suites/a.yml", "tables: {silver.orders: {checks: [unique: id]}}")
    outcome = tablewatch.check(config="dq", env="prod")
    assert [(r.status, r.environment) for r in outcome.results] == [("PASSED", "PROD")]


def test_another_programs_config_folder_is_left_alone(laptop, lake):
    laptop.write("config/settings.yml", "debug: true")
    assert tablewatch.check(suite({"unique": "id"}), duckdb=lake).ok
