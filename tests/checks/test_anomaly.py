import json

import pytest

from tablewatch.checks.engine import target
from tablewatch.warehouses.duckdb.engine import DuckDB
from tablewatch.warehouses.errors import QueryFailed

LAST_HOUR = "ts > '2026-03-10 11:00' AND ts <= '2026-03-10 12:00'"


def feed(laptop, table="silver.events", since="2026-02-17"):
    """Until the day after now: 200 rows an hour in the working week, and 50 at other times."""
    laptop.sql(f"""
        CREATE OR REPLACE TABLE {table} AS
        SELECT hour + INTERVAL (n * 10 + 1) SECOND AS ts, n, 20.0 + n % 10 AS amount,
            CASE WHEN n % 50 > 0 THEN 'x' END AS note, ['EU', 'US'][n % 2 + 1] AS region
        FROM range(TIMESTAMP '{since}', TIMESTAMP '2026-03-12', INTERVAL 1 HOUR) AS h(hour),
            range(250) AS r(n)
        WHERE n < hash(hour) % 3
            + CASE WHEN isodow(hour) < 6 AND hour(hour) BETWEEN 9 AND 17 THEN 200 ELSE 50 END
    """)


def suite(check="anomaly", every="1h", window=60):
    return f"""
        every: {every}
        time_column: ts
        thresholds: {{window_minutes: {window}}}
        tables:
          silver.events:
            checks:
              - {check}
    """


@pytest.fixture
def history_queries(monkeypatch):
    seen, execute = [], DuckDB._execute

    def recording(self, sql, *limit):
        if "GROUP BY" in sql:
            seen.append(sql)
        return execute(self, sql, *limit)

    monkeypatch.setattr(DuckDB, "_execute", recording)
    return seen


@pytest.mark.parametrize(
    ("options", "fault"),
    [
        ("metric: row_count", "DELETE FROM silver.events WHERE n >= 50 AND"),
        ("metric: null_pct, column: note", "UPDATE silver.events SET note = NULL WHERE n < 30 AND"),
        ("metric: distinct_count, column: n", "UPDATE silver.events SET n = n // 2 WHERE"),
        ("metric: sum, column: amount", "DELETE FROM silver.events WHERE"),
        ("metric: avg, column: amount", "UPDATE silver.events SET amount = amount * 1.25 WHERE"),
        ("metric: min, column: amount", "UPDATE silver.events SET amount = -1 WHERE n = 1 AND"),
        ("metric: max, column: amount", "UPDATE silver.events SET amount = 99 WHERE n = 1 AND"),
    ],
)
def test_each_metric_is_judged_on_the_first_run(laptop, options, fault):
    feed(laptop)
    ran = laptop.check(suite(f"anomaly: {{{options}}}"), "--state", "before")
    assert ran.result("anomaly")["status"] == "PASSED"
    laptop.sql(f"{fault} {LAST_HOUR}")
    result = (failed := laptop.check()).result("anomaly")
    details = result["details"]
    assert result["status"] == "FAILED"
    assert (
        details["expected_min"] <= ran.result("anomaly")["metric_value"] <= details["expected_max"]
    )
    assert "(expected " in failed.messages[0]["text"]
    is_a_rows_value = options.startswith(("metric: min", "metric: max"))
    assert ("(expected " in details["summary"]) != is_a_rows_value


@pytest.mark.parametrize(("every", "window"), [("1h", 60), ("15m", 30), ("1h", 90), ("1d", 1440)])
def test_the_history_is_read_once_and_then_kept(laptop, history_queries, every, window):
    feed(laptop)
    step = {"15m": 15, "1h": 60, "1d": 1440}[every]
    runs = [laptop.check(suite(every=every, window=window), minutes=i * step) for i in (-2, -1, 0)]
    assert [ran.result("anomaly")["status"] for ran in runs] == ["PASSED"] * 3
    assert len(history_queries) == 1


def test_the_history_is_read_again_after_a_long_pause_or_a_change_of_meaning(
    laptop, history_queries
):
    feed(laptop)
    laptop.check(suite(), minutes=-3 * 1440)
    assert laptop.check(suite()).result("anomaly")["status"] == "PASSED"
    assert "2026-03-07" in history_queries[1]
    assert laptop.check(suite(window=120), minutes=60).result("anomaly")["status"] == "PASSED"
    assert len(history_queries) == 3


def test_a_young_table_is_skipped_and_its_empty_past_is_not_learned(laptop):
    feed(laptop, since="2026-03-09")
    result = laptop.check(suite()).result("anomaly")
    assert result["status"] == "SKIPPED"
    assert "history is too short" in result["details"]["summary"]
    assert laptop.check(minutes=1440).result("anomaly")["status"] == "PASSED"


@pytest.mark.parametrize(("oldest", "status"), [("2026-02", "PASSED"), ("2026-0", "SKIPPED")])
def test_a_history_over_the_cost_limit_is_shortened_or_done_without(
    laptop, monkeypatch, oldest, status
):
    execute = DuckDB._execute

    def limited(self, sql, *limit):
        if "GROUP BY" in sql and f"> CAST('{oldest}" in sql:
            raise QueryFailed("the query would read more than the limit")
        return execute(self, sql, *limit)

    monkeypatch.setattr(DuckDB, "_execute", limited)
    feed(laptop)
    assert laptop.check(suite()).result("anomaly")["status"] == status


@pytest.mark.parametrize(
    ("options", "factor", "status"),
    [
        ("direction: up", 0.5, "PASSED"),
        ("direction: up", 2, "FAILED"),
        ("direction: down", 2, "PASSED"),
        ("sensitivity: medium", 1.06, "FAILED"),
        ("sensitivity: low", 1.06, "PASSED"),
        ("sensitivity: medium", 1.04, "PASSED"),
        ("sensitivity: high", 1.04, "FAILED"),
        ("tolerance: 30%", 1.25, "PASSED"),
    ],
)
def test_options_move_the_range(laptop, options, factor, status):
    feed(laptop)
    laptop.sql(f"UPDATE silver.events SET amount = amount * {factor} WHERE {LAST_HOUR}")
    check = f"anomaly: {{metric: avg, column: amount, {options}}}"
    assert laptop.check(suite(check)).result("anomaly")["status"] == status


def test_a_value_that_is_not_a_number_is_an_anomaly(laptop):
    feed(laptop)
    laptop.sql("ALTER TABLE silver.events ALTER amount TYPE DOUBLE")
    laptop.sql(f"UPDATE silver.events SET amount = 'nan' WHERE n = 1 AND {LAST_HOUR}")
    ran = laptop.check(suite("anomaly: {metric: avg, column: amount}"))
    assert ran.result("anomaly")["status"] == "FAILED"
    assert laptop.check(minutes=60).kinds == ["resolved"]


def test_segments_share_one_history_query(laptop, history_queries):
    feed(laptop)
    laptop.sql(f"DELETE FROM silver.events WHERE region = 'US' AND n > 50 AND {LAST_HOUR}")
    ran = laptop.check(suite("anomaly: {by: region}"))
    verdicts = {json.loads(r["details"])["segment"]: r["status"] for r in ran.results}
    assert verdicts == {"EU": "PASSED", "US": "FAILED"}
    assert sum("CEIL" in sql for sql in history_queries) == 1


def test_one_line_covers_a_suite_and_a_large_one_takes_turns(laptop, monkeypatch):
    monkeypatch.setattr(target, "HISTORIES_IN_A_RUN", 1)
    for name in "abc":
        feed(laptop, f"silver.{name}")
    first = laptop.check("""
        every: 1h
        time_column: ts
        volume_anomalies: true
        tables: {"silver.*": , silver.c: {volume_anomalies: false}}
    """)
    assert first.verdicts == {("silver.a", "anomaly"): "PASSED", ("silver.b", "anomaly"): "SKIPPED"}
    assert set(laptop.check(minutes=60).verdicts.values()) == {"PASSED"}


def test_a_table_without_timestamps_is_learned_from_runs(laptop):
    laptop.sql("CREATE TABLE silver.events AS FROM range(1000)")
    text = suite(every="4h").replace("time_column: ts", "time_column: null")
    runs = [laptop.check(text, minutes=240 * i).result("anomaly")["status"] for i in range(18)]
    assert (runs[0], runs[-1]) == ("SKIPPED", "PASSED")
    laptop.sql("DELETE FROM silver.events WHERE range < 200")
    assert laptop.check(minutes=240 * 18).kinds == ["failure"]


@pytest.mark.parametrize(("every", "status"), [("1d", "PASSED"), ("1h", "SKIPPED")])
def test_dates_give_a_history_to_daily_runs_only(laptop, every, status):
    feed(laptop)
    laptop.sql("ALTER TABLE silver.events ALTER ts TYPE DATE")
    assert laptop.check(suite(every=every)).result("anomaly")["status"] == status


def test_a_missed_load_recovers_with_the_next_load_and_not_with_the_next_idle_hour(laptop):
    feed(laptop)
    laptop.sql(f"DELETE FROM silver.events WHERE hour(ts) <> 11 OR {LAST_HOUR}")
    runs = [laptop.check(suite(), minutes=60 * hours) for hours in (0, 1, 24)]
    assert [ran.kinds for ran in runs] == [["failure"], [], ["resolved"]]


def daily(laptop, value="100 + hash(day) % 5", days=60):
    """A hundred rows for each date, from 40 days before now. Each is loaded the morning after."""
    laptop.sql(f"""
        CREATE TABLE loads AS
        SELECT DATE '2026-03-10' + day::INT AS ts, ({value})::DOUBLE AS amount, day
        FROM range(-40, {days}) AS d(day), range(100) AS r(n);
        CREATE TABLE silver.events AS FROM loads WHERE day < -1
    """)

    def run(day):
        laptop.sql(f"INSERT INTO silver.events FROM loads WHERE day = {day - 1}")
        return laptop.check(minutes=day * 1440)

    return run


def test_a_date_that_is_loaded_the_next_morning_is_one_day_in_the_history_too(laptop):
    run = daily(laptop)
    laptop.write("suite.yml", suite(every="1d", window=1440))
    result = run(0).result("anomaly")
    assert (result["metric_value"], result["details"]["expected"]) == (100, 100)
    assert "dated 2026-03-09" in result["details"]["summary"]


@pytest.mark.slow
def test_a_lasting_error_lingers_and_lapses_but_never_recovers(laptop):
    run = daily(laptop, "(100 + hash(day) % 5) * CASE WHEN day >= 0 THEN 100 ELSE 1 END")
    laptop.write("suite.yml", suite("anomaly: {metric: avg, column: amount}", "1d", 1440))
    titles = [(day, m["title"]) for day in range(23) for m in run(day).messages]
    told = [(day, title.split(" (")[0][6:]) for day, title in titles if "reminder" not in title]
    assert told == [
        (1, "Anomalies: silver.events failing"),
        (4, "Anomalies: silver.events still failing, and lingering"),
        (18, "anomaly lapsed for silver.events"),
    ]


def test_an_accepted_level_is_the_normal_one(laptop):
    run = daily(laptop, "(100 + hash(day) % 5) * CASE WHEN day BETWEEN 0 AND 6 THEN 3 ELSE 1 END")
    laptop.write("suite.yml", suite("anomaly: {metric: avg, column: amount}", "1d", 1440))
    assert [run(day).kinds for day in (0, 1)] == [[], ["failure"]]
    laptop.run("accept", "suite.yml", "--check", "anomaly")
    assert [run(day).kinds for day in range(2, 9)] == [["resolved"], *[[]] * 5, ["failure"]]


def test_a_restless_null_rate_still_has_a_ceiling(laptop):
    run = daily(
        laptop, "CASE WHEN n >= CASE WHEN day = 0 THEN 60 ELSE hash(day) % 8 END THEN 1 END"
    )
    laptop.write("suite.yml", suite("anomaly: {metric: null_pct, column: amount}", "1d", 1440))
    assert [run(day).kinds for day in (0, 1)] == [[], ["failure"]]


def test_rows_without_values_are_not_called_no_rows(laptop, orders):
    laptop.sql("UPDATE silver.orders SET amount = NULL")
    result = orders("anomaly: {metric: avg, column: amount}").result("anomaly")
    assert result["details"]["summary"] == "`amount` is always null in the last 30m"
