import json
from datetime import UTC, datetime

import pytest

from tablewatch.checks.time.timing import Timing

NULLS = "UPDATE silver.orders SET email = NULL WHERE id IN (0, 2, 4, 6, 8, 10, 12)"


def by_segment(ran):
    return {json.loads(r["details"]).get("segment"): r["status"] for r in ran.results}


@pytest.mark.parametrize(
    ("tolerance", "status"), [(7, "PASSED"), (6, "FAILED"), ("7%", "PASSED"), ("6.99%", "FAILED")]
)
def test_a_tolerance_allows_exactly_that_many_rows(laptop, orders, tolerance, status):
    laptop.sql(NULLS)
    ran = orders(f"not_null: {{column: email, tolerance: {tolerance}}}")
    assert ran.result("not_null")["status"] == status


@pytest.mark.parametrize(
    ("check", "rows"),
    [
        ("not_null: email", 7),
        ("unique: customer_id", 101),
        ("range: {column: id, max: 97}", 2),
        ("references: {column: id, to: silver.customers}", 90),
        ("sql: SELECT 1 FROM {table} WHERE id < 4", 4),
    ],
)
def test_a_failure_gives_the_sql_that_lists_its_rows(laptop, orders, check, rows):
    laptop.sql(NULLS)
    laptop.sql("""INSERT INTO silver.orders (id, customer_id, silver_processed_timestamp)
        VALUES (500, 1, '2020-01-01')""")
    ran = orders(check)
    details = ran.result(check.partition(":")[0])["details"]
    assert len(laptop.sql(details["failing_rows_sql"])) == rows
    assert "SELECT * FROM" in ran.messages[0]["text"]
    assert "@example.com" not in ran.stdout


def test_samples_show_a_few_rows_of_the_named_columns_only(orders):
    ran = orders("range: {column: id, max: 49, samples: [id, region]}")
    samples = ran.result("range")["details"]["private"]
    assert len(samples) == 5
    assert all(50 <= int(sample[4:6]) <= 99 and ", region: " in sample for sample in samples)
    assert "@example.com" not in ran.stdout


def test_a_sample_that_cannot_be_read_does_not_hide_the_failure(orders):
    ran = orders("range: {column: id, max: 49, samples: missing}")
    assert ran.result("range")["status"] == "FAILED"
    assert "no samples: column `missing`" in ran.messages[0]["text"]


def test_whole_table_looks_beyond_the_window(laptop, orders):
    laptop.sql(
        "INSERT INTO silver.orders (id, silver_processed_timestamp) VALUES (1, '2020-01-01')"
    )
    ran = orders("not_null: email", "not_null: {column: email, whole_table: true}")
    assert [result["status"] for result in ran.results] == ["PASSED", "FAILED"]


def test_for_delays_both_the_alert_and_the_recovery(laptop, orders):
    told = []
    for minute, bad in enumerate([1, 1, 0, 1, 1, 1, 0, 0, 1, 0, 0, 0]):
        laptop.sql(f"UPDATE silver.orders SET amount = {-bad} WHERE id = 1")
        ran = orders("range: {column: amount, min: 0, for: 3}", minutes=minute)
        told += [(minute, kind) for kind in ran.kinds]
    assert told == [(5, "failure"), (11, "resolved")]


class TestSegments:
    def test_each_has_its_own_verdict_and_rows(self, laptop, orders):
        laptop.sql(f"{NULLS}; UPDATE silver.orders SET region = NULL WHERE id = 1")
        ran = orders("not_null: {column: email, by: region, tolerance: 10%}")
        assert by_segment(ran) == {"EU": "FAILED", "US": "PASSED", "(null)": "PASSED"}
        failed = next(json.loads(r["details"]) for r in ran.results if r["status"] == "FAILED")
        assert "EU" not in failed["summary"]
        assert len(laptop.sql(failed["private"][0])) == 7

    def test_one_that_goes_quiet_fails_until_it_is_accepted_as_gone(self, laptop, orders):
        orders("row_count: {by: region}")
        laptop.sql("DELETE FROM silver.orders WHERE region = 'US'")
        assert by_segment(laptop.check(minutes=1)) == {"EU": "PASSED", "US": "FAILED"}
        accepted = laptop.run("accept", "suite.yml", minutes=2).json["accepted"]
        assert [a["change"] for a in accepted] == ["region US is gone"]
        ran = laptop.check(minutes=3)
        assert [(m["kind"], "accepted" in m["title"]) for m in ran.messages] == [("resolved", True)]
        assert by_segment(laptop.check(minutes=4)) == {"EU": "PASSED"}

    def test_a_stale_one_is_found_on_the_first_run(self, laptop, orders):
        laptop.sql("""UPDATE silver.orders SET silver_processed_timestamp = '2026-03-01'
            WHERE region = 'US'""")
        ran = orders("freshness: {max_minutes: 15, by: region}")
        assert by_segment(ran) == {"EU": "PASSED", "US": "FAILED"}

    def test_too_many_is_an_error_that_closes_no_incident(self, laptop, orders):
        laptop.sql(NULLS)
        orders("not_null: {column: email, by: region, max_segments: 2, window_only: true}")
        laptop.sql("UPDATE silver.orders SET region = 'UK' WHERE id = 1")
        ran = laptop.check(minutes=1)
        assert (by_segment(ran), ran.kinds) == ({None: "ERROR"}, ["error"])
        assert "more than 2 values" in ran.stdout
        laptop.sql("UPDATE silver.orders SET region = 'US' WHERE id = 1")
        ran = laptop.check(minutes=2)
        assert ran.kinds == ["resolved"]
        assert [r["state_change"] for r in ran.results] == ["STILL_FAILING", "STILL_OK", "RESOLVED"]

    def test_an_empty_table_is_judged_as_a_whole(self, laptop, orders):
        laptop.sql("DELETE FROM silver.orders")
        ran = orders("row_count: {by: region}", "unique: {column: id, by: region}")
        assert [result["status"] for result in ran.results] == ["FAILED", "SKIPPED"]

    def test_two_tables_are_compared_segment_by_segment(self, laptop, orders):
        laptop.sql("DELETE FROM silver.orders WHERE region = 'US'")
        assert by_segment(orders("record_ratio: {by: region}")) == {"EU": "PASSED", "US": "FAILED"}


class TestActiveTimes:
    def test_a_weekday_feed_is_quiet_on_its_local_sunday(self, laptop, orders):
        suite = "{silver_tables: [orders], active_days: mon-fri, timezone: Pacific/Auckland}"
        sunday_there = laptop.check(suite, now=datetime(2026, 3, 15, 10, tzinfo=UTC))
        assert (sunday_there.results[0]["status"], sunday_there.status) == ("SKIPPED", 0)
        assert laptop.check(now=datetime(2026, 3, 15, 12, tzinfo=UTC)).kinds == ["failure"]

    def test_a_check_overrides_its_table_and_a_failure_outlasts_the_quiet_hours(self, orders):
        checks = "row_count: {min: 101, active_hours: 12-13}", "not_null: id"
        ran = orders(*checks, table="active_hours: 00:00-06:00")
        assert [result["status"] for result in ran.results] == ["FAILED", "SKIPPED"]
        ran = orders(*checks, table="active_hours: 00:00-06:00", minutes=60)
        assert (ran.result("row_count")["state_change"], ran.kinds) == ("STILL_FAILING", [])

    @pytest.mark.parametrize(
        ("days", "hours", "time", "active"),
        [
            ("weekdays", "08:00-18:00", "2026-03-13T08:00", True),
            ("weekdays", "08:00-18:00", "2026-03-13T18:00", False),
            (["Friday"], "22:00-02:00", "2026-03-14T01:59", True),
            (["Friday"], "22:00-02:00", "2026-03-13T01:59", False),
            ("sat-mon", None, "2026-03-15T23:59", True),
            ("mon, wed", None, "2026-03-10T12:00", False),
            (None, "18:00-24:00", "2026-03-10T23:59", True),
        ],
    )
    def test_days_and_hours_are_read_as_people_write_them(self, days, hours, time, active):
        timing = Timing(active_days=days, active_hours=hours)
        assert timing.is_active(datetime.fromisoformat(time)) is active


def test_a_check_never_takes_over_its_twins_incident(laptop):
    laptop.sql("CREATE TABLE silver.t AS SELECT 5 AS n")
    failing, passing = "range: {column: n, max: 1}", "range: {column: n, min: 1}"

    def run(minutes, *checks):
        suite = f"{{time_column: null, tables: {{silver.t: {{checks: [{', '.join(checks)}]}}}}}}"
        return laptop.check(suite, minutes=minutes)

    assert run(0, failing, passing).kinds == ["failure"]
    assert run(1, passing, failing).kinds == []
    assert run(2, failing, passing).kinds == []
    (closing,) = run(3, passing).messages
    assert closing["title"] == "[DEV] range closed for silver.t (suite)"
