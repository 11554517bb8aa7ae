import json
from datetime import UTC, datetime, timedelta

import pytest

from tablewatch.warehouses.duckdb.engine import DuckDB
from tests.checks.test_anomaly import LAST_HOUR, feed, suite
from tests.support import tablewatch

CHECKS = """
    thresholds: {{window_minutes: {window}}}
    time_column: ts
    tables:
      silver.t:
        timezone: {zone}
        where: n % 11 > 0 OR n < 0
        checks:
          - row_count: {{min: 6}}
          - unique: k
          - range: {{column: k, max: 3, by: side, for: 2}}
          - freshness: 20
          - latency: {{from: sent, max_minutes: 3, percentile: 50}}
          - reconcile: {{to: bronze, metric: max, column: n}}
          - references: {{column: n, to: bronze}}
          - not_null: {{column: k, active_hours: 01:00-04:00}}
"""


def backtest(laptop, start, end, every, *more):
    span = "--from", start, "--to", end, "--every", every
    return tablewatch("backtest", "suite.yml", "--duckdb", laptop.lake, *span, *more)


def comparable(laptop, results):
    """A backtest bounds its SQL by runs and not by rows, and does not see that a table is empty."""
    fields = "check_timestamp", "check_type", "status", "state_change", "metric_value"
    for result in results:
        details = {} if result["status"] == "SKIPPED" else json.loads(result["details"])
        sql = details.pop("failing_rows_sql", None) or details.pop("private", [None])[0]
        listed = sql and result["check_type"] != "unique" and len(laptop.sql(sql))
        yield {field: result[field] for field in fields}, details, listed


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "zone", "window", "every"),
    [
        ("TIMESTAMPTZ", "UTC", 60, 60),
        ("TIMESTAMP", "UTC", 20, 60),
        ("TIMESTAMP", "Asia/Kolkata", 120, 60),
        ("TIMESTAMP", "America/New_York", 100, 45),
        ("DATE", "Asia/Tokyo", 60, 240),
    ],
)
def test_a_backtest_gives_what_runs_at_those_times_would_have(laptop, kind, zone, window, every):
    """The rows include some on the very ends of windows, a gap, and a change of clocks."""
    laptop.sql(f"""
        CREATE TABLE silver.t AS
        SELECT CAST(moment AS {kind}) AS ts, moment - INTERVAL (n % 7) MINUTE AS sent, n,
            n % 13 AS k, n % 3 = 0 AS side
        FROM (SELECT range AS n,
                TIMESTAMP '2026-03-07 20:00' + INTERVAL (5 * range) MINUTE AS moment
            FROM range(400))
        WHERE moment NOT BETWEEN '2026-03-08 01:50' AND '2026-03-08 04:40';
        CREATE TABLE bronze.t AS FROM silver.t WHERE n % 17 > 0
    """)
    text = CHECKS.format(window=window, zone=zone) + f"      bronze.t: {{timezone: {zone}}}\n"
    start = datetime(2026, 3, 8, 1, tzinfo=UTC)
    runs = [laptop.check(text, now=start, minutes=i * every) for i in range(12)]
    live = [result for run in runs for result in run.results]
    end = start + timedelta(minutes=11 * every)
    replayed = backtest(laptop, start.isoformat(), end.isoformat(), f"{every}m", "--json")
    assert list(comparable(laptop, replayed.results)) == list(comparable(laptop, live))
    told = [(m["time"], m["title"]) for run in runs for m in run.messages]
    assert [(m["time"], m["title"]) for m in replayed.messages] == told
    assert {result["status"] for result in live} == {"PASSED", "FAILED", "SKIPPED"}


def test_it_shows_the_alerts_and_stores_nothing(laptop):
    feed(laptop)
    laptop.sql(f"DELETE FROM silver.events WHERE {LAST_HOUR}")
    laptop.write("suite.yml", suite())
    span = "2026-03-05T00:00Z", "2026-03-11T00:00Z", "1h"
    ran = backtest(laptop, *span, "--json")
    times = [result["check_timestamp"] for result in ran.results]
    assert (times[0], times[-1], len(times)) == (
        "2026-03-05T00:00:00Z",
        "2026-03-11T00:00:00Z",
        145,
    )
    assert [(m["kind"], m["time"]) for m in ran.messages] == [
        ("failure", "2026-03-10T12:00:00Z"),
        ("resolved", "2026-03-10T13:00:00Z"),
    ]
    assert ran.status == 1
    assert "1 alert would have fired (144 passed, 1 failed)" in backtest(laptop, *span).stdout
    assert not (laptop.folder / ".tablewatch").exists()


def test_a_verdict_does_not_depend_on_later_rows(laptop):
    feed(laptop)
    laptop.write("suite.yml", suite())
    span = "2026-02-17T00:00Z", "2026-03-11T00:00Z", "1h", "--json"
    before = backtest(laptop, *span).results
    laptop.sql("DELETE FROM silver.events WHERE ts > '2026-03-04 12:00' AND n > 20")
    after = backtest(laptop, *span).results
    same = [r["check_timestamp"] for r, other in zip(before, after, strict=True) if r == other]
    assert same == [r["check_timestamp"] for r in before[:373]]
    assert same[-1] == "2026-03-04T12:00:00Z"


def test_an_anomaly_gets_the_range_that_a_run_would_give_it(laptop):
    feed(laptop)
    live = laptop.check(suite()).result("anomaly")["details"]
    ran = backtest(laptop, "2026-03-01T00:00Z", "2026-03-10T12:00Z", "1h", "--json")
    assert json.loads(ran.results[-1]["details"]) == live


def test_checks_without_a_past_are_left_out_with_a_note(laptop, orders):
    orders("schema", "sql: SELECT 1", "unique: id", "unique: gone")
    ran = backtest(laptop, "2026-03-10T12:00Z", "2026-03-10T12:00Z", "1h", "--json")
    assert [result["status"] for result in ran.results] == ["PASSED", "ERROR"]
    assert "left out, having no window of time: 1 schema, 1 sql" in ran.stderr
    assert ran.status == 3


@pytest.mark.parametrize(
    ("start", "every", "cause"),
    [
        ("2026-04-01", "1h", "is after --to"),
        ("2000-01-01", "1m", "over the limit"),
        ("2026-03-01", "soon", "a duration such as"),
    ],
)
def test_an_impossible_span_is_refused(laptop, orders, start, every, cause):
    orders("unique: id")
    ran = backtest(laptop, start, "2026-03-10", every)
    assert (ran.status, cause in ran.stderr) == (2, True)


def test_more_runs_need_no_more_statements(laptop, monkeypatch):
    feed(laptop)
    checks = "[freshness: 90, not_null: n, unique: {column: n, window_only: true}]"
    laptop.write("suite.yml", f"time_column: ts\ntables: {{silver.events: {{checks: {checks}}}}}")
    statements, execute = [], DuckDB._execute
    monkeypatch.setattr(DuckDB, "_execute", lambda *a: statements.append(a[1]) or execute(*a))
    counts = []
    for end in ("2026-03-05T04:00Z", "2026-03-06T00:00Z"):
        statements.clear()
        backtest(laptop, "2026-03-05T00:00Z", end, "1h")
        counts.append(sum('"events"' in sql for sql in statements))
    assert counts[0] == counts[1] > 0
