"""Which tables a suite selects, and what becomes of their incidents."""

import gzip
import json
import shutil

import pytest

from tests.support import tablewatch

SUITE = """
    catalog_name: observability
    runbook: https://example.com/runbook
    bronze_tables: ["t*"]
    bronze_null_columns: [a, b]
    thresholds: {window_minutes: 600}
"""


def fill(laptop, tables, rows=10, a="1", b="1", schema="bronze"):
    laptop.sql(
        ";".join(
            f"""CREATE OR REPLACE TABLE {schema}.{table} AS SELECT {a}::INT AS a, {b}::INT AS b,
            TIMESTAMP '2026-03-10 11:50' AS {schema}_processed_timestamp FROM range({rows})"""
            for table in tables
        )
    )


def test_ten_fail_seven_recover_and_nothing_changes(laptop):
    tables = [f"t{n}" for n in range(10)]
    fill(laptop, tables, rows=0)
    first = laptop.check(SUITE)
    assert (first.status, first.kinds) == (1, ["failure"])
    text = first.messages[0]["text"]
    assert all(f"bronze.{table}" in text for table in tables)
    assert all(word in text for word in ("DEV", "observability_dev", "example.com/runbook"))
    assert laptop.check(minutes=15).kinds == []

    fill(laptop, tables[:7])
    third = laptop.check(minutes=30)
    failing, recovered = (message["title"] for message in third.messages)
    assert "No data in bronze: 3 tables" in failing
    assert recovered == "[DEV] 7 tables recovered (suite)"
    changes = [r["state_change"] for r in third.results if r["check_type"] == "bronze_row_count"]
    assert changes == ["RESOLVED"] * 7 + ["STILL_FAILING"] * 3

    fill(laptop, tables)
    last = laptop.check(minutes=45)
    assert (last.status, last.kinds) == (0, ["resolved"])
    assert laptop.check(minutes=60).kinds == []


def test_a_reminder_comes_after_four_hours(laptop):
    fill(laptop, ["t"], rows=0)
    kinds = [laptop.check(SUITE, minutes=m).kinds for m in (0, 239, 240, 255)]
    assert kinds == [["failure"], [], ["failure"], []]


def test_one_more_failing_column_is_news_and_one_fewer_is_not(laptop):
    kinds = []
    for step, (a, b) in enumerate([("NULL", 1), ("NULL", "NULL"), ("NULL", 1), ("NULL", "NULL")]):
        fill(laptop, ["t"], a=a, b=b)
        kinds.append(laptop.check(SUITE, minutes=step).kinds)
    assert kinds == [["failure"], ["failure"], [], ["failure"]]


def test_an_empty_window_does_not_end_a_null_failure(laptop):
    fill(laptop, ["t"], a="NULL")
    laptop.check(SUITE)
    fill(laptop, ["t"], rows=0)
    ran = laptop.check(minutes=500)
    assert ran.result("null_values_bronze")["state_change"] == "STILL_FAILING"
    assert ["No data" in message["title"] for message in ran.messages] == [True]


def test_a_result_has_the_fifteen_columns_and_is_stored(laptop):
    fill(laptop, ["t"], a="NULL")
    ran = laptop.check(SUITE, "--env", "prod")
    result = ran.result("null_values_bronze")
    assert {k: v for k, v in result.items() if k not in ("check_id", "run_id", "details")} == {
        "check_type": "null_values_bronze",
        "table_name": "bronze.t",
        "status": "FAILED",
        "severity": "WARNING",
        "state_change": "NEW_FAILURE",
        "metric_value": 100,
        "threshold_value": 1,
        "metric_name": "null_pct",
        "check_timestamp": "2026-03-10T12:00:00Z",
        "catalog_name": "observability_prod",
        "environment": "PROD",
        "bundle_name": "suite",
    }
    assert ran.result("bronze_row_count")["severity"] == "OK"
    assert len({r["check_id"] for r in ran.results}) == 3
    (stored,) = laptop.folder.glob(".tablewatch/prod/results/day=2026-03-10/*")
    assert list(map(json.loads, gzip.decompress(stored.read_bytes()).splitlines())) == ran.results


def test_later_entries_override_and_checks_add_up(laptop):
    laptop.sql("CREATE SCHEMA gold")
    fill(laptop, ["x", "y"], a="nullif(range, 0)", schema="gold")
    fill(laptop, ["z"], schema="silver")
    ran = laptop.check("""
        gold_tables: [X, y]
        gold_null_columns: [A]
        tables:
          "gold.*": {thresholds: {null_pct: 50}, checks: [unique: a]}
          gold.y: {thresholds: {null_pct: 5}, checks: [unique: a, range: {column: b, max: 0}]}
          "*.z": {checks: [unique: b]}
    """)
    assert len(ran.results) == 8
    assert ran.verdicts == {
        ("gold.X", "gold_row_count"): "PASSED",
        ("gold.X", "null_values_gold"): "PASSED",
        ("gold.X", "unique"): "PASSED",
        ("gold.y", "gold_row_count"): "PASSED",
        ("gold.y", "null_values_gold"): "FAILED",
        ("gold.y", "unique"): "PASSED",
        ("gold.y", "range"): "FAILED",
        ("silver.z", "unique"): "FAILED",
    }


@pytest.mark.parametrize(
    ("suite", "named"),
    [
        ("silver_tables: [nowhere]", "silver.nowhere"),
        ("silver_tables: ['no*']", "silver.no*"),
        ("gold_tables: [t]", "gold.t"),
        ("bronze_tables: [t]\nbronze_null_columns: [gone]", "`gone`"),
        ("bronze_tables: [t]\ntime_column: gone", "`time_column`"),
        ("bronze_tables: [t]\ntime_column: a", "not a timestamp"),
        ("bronze_tables: [t]\ntables: {bronze.typo: {team: A}}", "bronze.typo"),
    ],
)
def test_what_is_missing_is_an_error_that_names_it(laptop, suite, named):
    fill(laptop, ["t"])
    ran = laptop.check(suite)
    assert (ran.status, ran.kinds) == (3, ["error"])
    assert named in ran.messages[0]["text"]


def test_a_glob_that_starts_to_match_recovers(laptop):
    laptop.check(SUITE)
    fill(laptop, ["t"])
    ran = laptop.check(minutes=1)
    assert (ran.status, ran.kinds) == (0, ["resolved"])


def test_a_table_that_vanishes_from_a_glob_is_an_error_until_excluded(laptop):
    fill(laptop, ["t1", "t2"])
    laptop.check(SUITE)
    laptop.sql("DROP TABLE bronze.t2")
    assert [laptop.check(minutes=m).kinds for m in (1, 2)] == [["error"], []]
    ran = laptop.check(SUITE + "    exclude: [bronze.t2]", minutes=3)
    assert ran.status == 0
    assert "no longer monitored" in ran.messages[0]["title"]


def test_a_dead_connection_is_one_error_and_closes_nothing(laptop):
    fill(laptop, ["t1", "t2"], rows=0)
    laptop.check(SUITE)
    kept = laptop.lake.rename("kept")
    dead = laptop.check(minutes=1)
    assert (dead.status, dead.kinds, len(dead.results)) == (3, ["error"], 1)
    assert dead.results[0]["severity"] == "CRITICAL"
    assert not laptop.lake.exists()
    kept.rename(laptop.lake)
    back = laptop.check(minutes=2)
    assert [m["title"] for m in back.messages] == ["[DEV] connection duckdb is back"]
    assert back.result("bronze_row_count", "bronze.t1")["state_change"] == "STILL_FAILING"


@pytest.mark.parametrize("minutes", [0, -5])
def test_a_repeated_or_late_run_changes_nothing(laptop, minutes):
    fill(laptop, ["t"], rows=0)
    laptop.check(SUITE)
    fill(laptop, ["t"])
    again = laptop.check(minutes=minutes)
    assert again.kinds == []
    assert "not stored" in again.stderr
    assert laptop.check(minutes=1).kinds == ["resolved"]


def test_state_can_be_copied_and_does_not_depend_on_the_file(laptop):
    fill(laptop, ["t"], rows=0)
    laptop.check(SUITE)
    shutil.move(".tablewatch", "copy")
    shutil.copy(laptop.lake, "other.duckdb")
    ran = tablewatch("check", "suite.yml", "--duckdb", "other.duckdb", "--state", "copy", "--json")
    assert ran.result("bronze_row_count")["state_change"] == "STILL_FAILING"


def test_a_suite_that_leaves_the_config_is_retired_once(laptop):
    fill(laptop, ["t"], rows=0)
    suite = laptop.write("config/suites/lake.yml", SUITE)
    laptop.write("config/suites/prod.yml", SUITE + "    environments: [prod]")
    assert laptop.run("check").kinds == ["failure"]
    suite.unlink()
    assert "no longer monitored" in laptop.run("check", minutes=1).messages[0]["title"]
    assert laptop.run("check", minutes=2).kinds == []


def test_a_watch_given_as_a_suite_is_named_as_one(laptop):
    ran = laptop.check("{monitoring_title: Moves, full_table_name: silver.staff}")
    assert (ran.status, "this is a watch" in ran.stderr) == (2, True)


def test_a_name_with_its_catalog_says_where_the_catalog_goes(laptop):
    laptop.sql("CREATE TABLE silver.t AS SELECT 1")
    ran = laptop.check("tables: {lake.silver.t: {checks: [schema]}}")
    assert "set `catalog` on the suite" in ran.result("schema")["details"]["summary"]
