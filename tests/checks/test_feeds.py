"""`volume` and `cadence` on tables that get rows all day."""

import pytest

from tests.checks.loads import HOUR, LATE, MONDAY, ODD, RECOVERED


def test_an_hourly_feed_is_judged_by_the_hour(laptop):
    laptop.sql("""
        CREATE TABLE silver.sales AS SELECT hour + INTERVAL (n * 7 + 1) SECOND AS created_at
        FROM range(TIMESTAMP '2026-02-16', TIMESTAMP '2026-03-09 15:00', INTERVAL 1 HOUR) h(hour),
          range(400) r(n)
        WHERE hash(hour, n) % 100 < CASE WHEN hour(hour) BETWEEN 8 AND 17 THEN 90 ELSE 30 END
          AND (hour <> '2026-03-09 09:00' OR n % 3 = 0)
    """)
    laptop.write("suite.yml", "every: 1h\nauto: silver.*")
    runs = {hour: laptop.check(now=MONDAY + hour * HOUR) for hour in range(5, 20)}
    told = [(hour, m["title"][6:]) for hour, ran in runs.items() for m in ran.messages]
    assert told == [(11, ODD), (13, RECOVERED), (17, LATE)]
    assert "from 09:00; that hour of Mondays brings" in runs[11].messages[0]["text"]
    span = "--from", (MONDAY + 5 * HOUR).isoformat(), "--to", (MONDAY + 19 * HOUR).isoformat()
    replayed = laptop.run("backtest", "suite.yml", *span).messages
    assert [message["title"][6:] for message in replayed] == [title for _, title in told]


def test_a_few_rows_more_or_less_in_a_regular_feeds_quiet_hour_are_usual(laptop):
    laptop.sql("""
        CREATE TABLE silver.sales AS SELECT hour + INTERVAL (n * 30 + 1) SECOND AS created_at
        FROM range(TIMESTAMP '2026-02-16', TIMESTAMP '2026-03-09 12:00', INTERVAL 1 HOUR) h(hour),
          range(100) r(n)
        WHERE n < CASE hour WHEN '2026-03-09 02:00' THEN 6 WHEN '2026-03-09 03:00' THEN 1
          WHEN '2026-03-09 05:00' THEN 40 ELSE CASE WHEN hour(hour) < 6 THEN 3 ELSE 100 END END
    """)
    laptop.write("suite.yml", "every: 1h\nauto: silver.*")
    runs = {hour: laptop.check(now=MONDAY + hour * HOUR) for hour in range(2, 8)}
    told = [(hour, m["title"][6:]) for hour, ran in runs.items() for m in ran.messages]
    assert told == [(6, ODD)]


def test_a_slow_feed_that_stays_doubled_does_not_recover_halfway_through_each_day(laptop):
    laptop.sql("""
        CREATE TABLE silver.sales AS SELECT hour + INTERVAL (n * 60 + 1) SECOND AS created_at
        FROM range(TIMESTAMP '2026-02-16', TIMESTAMP '2026-03-13', INTERVAL 1 HOUR) h(hour),
          range(20) r(n)
        WHERE n < CASE WHEN hour >= '2026-03-10' THEN 20 ELSE 8 + hash(hour) % 3 END
    """)
    laptop.write("suite.yml", "every: 3h\nauto: silver.*")
    runs = {hour: laptop.check(now=MONDAY + hour * HOUR) for hour in range(6, 84, 3)}
    assert runs[6].result("volume")["details"]["summary"].count("bring") == 1
    titles = [message["title"][6:] for ran in runs.values() for message in ran.messages]
    assert [title for title in titles if "reminder" not in title] == [ODD]


def feed_by_the_hour(laptop, rows, until="2026-03-09 23:00", suite="every: 1h\nauto: silver.*"):
    """`rows` is SQL for the number of rows in the `hour`, at most 200. They are evenly spread."""
    laptop.sql(f"""
        CREATE TABLE silver.sales AS
        SELECT hour + INTERVAL ((n + 1) * 3599 // ({rows})) SECOND AS created_at
        FROM range(TIMESTAMP '2026-02-16', TIMESTAMP '{until}', INTERVAL 1 HOUR) h(hour),
          range(200) r(n)
        WHERE n < {rows}
    """)
    laptop.write("suite.yml", suite)


@pytest.mark.parametrize("rows", [30, 200])
def test_chance_in_a_quiet_hour_does_not_hide_a_fault_in_a_busy_one(laptop, rows):
    feed_by_the_hour(
        laptop,
        f"""CASE WHEN hour = '2026-03-09 09:00' THEN {rows}
        WHEN hour(hour) = 23 THEN [1, 3, 3, 9, 3][day(hour) % 5 + 1] ELSE 100 END""",
    )
    assert laptop.check(now=MONDAY + 11 * HOUR - HOUR / 60).result("volume")["status"] == "FAILED"


def test_an_hour_is_named_by_its_own_day_in_a_feed_that_runs_past_midnight(laptop):
    feed_by_the_hour(laptop, "CASE WHEN hour(hour) BETWEEN 4 AND 9 THEN 0 ELSE 100 END")
    summary = laptop.check(now=MONDAY + 3 * HOUR).result("volume")["details"]["summary"]
    assert "from 01:00; that hour of Mondays" in summary


def test_a_feed_that_never_pauses_may_not_lose_its_rows(laptop):
    feed_by_the_hour(laptop, "100", suite="every: 15m\nauto: silver.*")
    laptop.check(now=MONDAY)
    laptop.sql("DELETE FROM silver.sales WHERE created_at < '2026-03-08'")
    runs = [laptop.check(now=MONDAY, minutes=minutes) for minutes in (15, 30)]
    assert [message["title"][6:] for ran in runs for message in ran.messages] == [ODD]
    assert runs[-1].result("volume")["details"]["summary"].startswith("the table has 2,4")
