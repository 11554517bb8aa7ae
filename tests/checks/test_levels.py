"""A warning and a critical level on one check."""

import pytest


def blank(laptop, rows):
    laptop.sql(f"UPDATE silver.orders SET email = CASE WHEN id >= {rows} THEN 'a' END")


@pytest.mark.parametrize(
    ("check", "severity"),
    [
        ("row_count: {min: 100, critical: {min: 1}}", "OK"),
        ("row_count: {min: 101, critical: {min: 1}}", "WARNING"),
        ("row_count: {min: 200, critical: {min: 101}}", "CRITICAL"),
        ("row_count: {max: 99, critical: {min: 1}}", "WARNING"),
        ("row_count: {max: 500, critical: {min: 101}}", "CRITICAL"),
        ("freshness: {max_minutes: 5, critical: 10}", "WARNING"),
        ("freshness: {max_minutes: 5, critical: {max_minutes: 9}, for: 1}", "CRITICAL"),
        ("latency: {from: placed_at, max_minutes: 5, critical: 90}", "CRITICAL"),
        ("record_ratio: {max: 0.5, critical: {max: 2}}", "WARNING"),
        ("reconcile: {to: silver.customers, whole_table: true, critical: 89}", "CRITICAL"),
        ("range: {column: id, min: 5, critical: 5}", "WARNING"),
        ("range: {column: id, min: 5, critical: 4}", "CRITICAL"),
        ("range: {column: id, min: 5, critical: 5%}", "WARNING"),
        ("range: {column: id, min: 5, critical: below 5%}", "CRITICAL"),
        ("range: {column: id, min: 5, tolerance: 10%, critical: 4}", "CRITICAL"),
        ("sql: {query: 'SELECT 1 FROM {rows} AS o WHERE id < 5', critical: 4}", "CRITICAL"),
        ("sql: {query: 'SELECT 1 FROM {table} WHERE id < 5', critical: 5%}", "WARNING"),
        ("not_null: {column: gone, critical: 4}", "CRITICAL"),
    ],
)
def test_the_severity_is_that_of_the_worst_limit_passed(orders, check, severity):
    assert [result["severity"] for result in orders(check).results] == [severity]


@pytest.mark.parametrize("rows", ["", ", whole_table: true"])
def test_it_is_one_incident_that_is_news_again_when_it_turns_critical(laptop, orders, rows):
    check, told, ids = f"not_null: {{column: email, critical: 5{rows}}}", [], set()
    for minutes, nulls in enumerate([2, 3, 6, 7, 0]):
        blank(laptop, nulls)
        told.append([(m["kind"], m["severity"]) for m in orders(check, minutes=minutes).messages])
        ids |= {incident["id"] for incident in laptop.run("status").json["incidents"]}
    assert told[:4] == [[("failure", "WARNING")], [], [("failure", "CRITICAL")], []]
    assert (told[4][0][0], len(ids)) == ("resolved", 1)


def test_a_metric_that_hovers_around_the_critical_level_is_news_once(laptop, orders):
    check = "not_null: {column: email, critical: 5, whole_table: true}"
    levels, messages = [], 0
    for minutes, nulls in enumerate([6, 5, 6, 5, 6, 5]):
        blank(laptop, nulls)
        ran = orders(check, minutes=15 * minutes)
        levels.append(ran.results[0]["severity"])
        messages += len(ran.messages)
    assert (levels, messages) == (["CRITICAL", "WARNING"] * 3, 1)
    orders(check, minutes=60 + 4 * 60)
    assert [i["severity"] for i in laptop.run("status").json["incidents"]] == ["WARNING"]


def test_adding_a_level_keeps_the_incident_and_its_bad_rows(laptop, orders):
    blank(laptop, 6)
    orders("not_null: email")
    result = orders("not_null: {column: email, critical: 5}", minutes=600).result("not_null")
    assert (result["state_change"], result["severity"]) == ("STILL_FAILING", "CRITICAL")


@pytest.mark.parametrize(
    ("check", "cause"),
    [
        ("schema: {critical: 1}", "takes no `critical`"),
        ("not_null: {column: id, critical: {column: email}}", "unknown limit `column`"),
        ("not_null: {column: id, tolerance: 5, critical: 2}", "must tolerate more"),
        ("not_null: {column: id, critical: 2, severity: CRITICAL}", "take out `severity`"),
        ("not_null: {column: id, critical: lots}", "must be a number or a percentage"),
        ("not_null: {column: id, tolerance: below 5}", "`below` goes with a percentage"),
        ("row_count: {min: 5, critical: 1}", "`critical` must be a mapping"),
        ("freshness: {max_minutes: 5, critical: -1}", "must be above 0"),
    ],
)
def test_a_mistake_is_named(orders, check, cause):
    ran = orders(check)
    assert (ran.status, cause in ran.stderr, "suite.yml:5" in ran.stderr) == (2, True, True)
