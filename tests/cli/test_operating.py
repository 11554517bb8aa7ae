"""status, history, run, silence and dead-letters on the local store."""

import csv
import io

import pytest

from tests.support import tablewatch

SUITE = """
    bronze_tables: [orders, "=1+1"]
    silver_tables: [orders]
    time_column: null
"""


@pytest.fixture
def lake(laptop):
    laptop.write("config/suites/lake.yml", SUITE)
    laptop.sql(
        """CREATE TABLE bronze.orders (id INT); CREATE TABLE silver.orders (id INT);
        CREATE TABLE bronze."=1+1" AS SELECT 1 AS id"""
    )
    return laptop


def test_status_names_open_incidents_and_their_causes(lake):
    assert lake.run("status").json == {"incidents": [], "units": []}
    lake.run("check")
    ran = lake.run("status", minutes=5)
    assert ran.status == 1
    assert {i["table"]: i["likely_causes"] for i in ran.json["incidents"]} == {
        "bronze.orders": [],
        "silver.orders": ["bronze.orders is failing (bronze_row_count)"],
    }
    assert ran.json["units"] == [
        {
            "unit": "checks/lake",
            "state": "ok",
            "last_run": "2026-03-10T12:00:00Z",
            "next_run": "2026-03-10T12:15:00Z",
            "open": 2,
            "behind": [],
            "destinations_behind": {},
            "tables_read": 3,
            "tables_skipped": 0,
            "tables_waiting": 0,
            "woke": False,
            "waiting": None,
        }
    ]
    assert "likely cause: bronze.orders" in tablewatch("status").stdout


def test_a_cause_is_named_but_hides_and_resolves_nothing(lake):
    bronze, silver = (message["text"] for message in lake.run("check").messages)
    assert "Affects: silver.orders" in bronze
    assert "Likely cause: bronze.orders" in silver
    lake.sql("INSERT INTO bronze.orders VALUES (1)")
    (recovery,) = lake.run("check", minutes=1).messages
    assert "silver.orders" not in recovery["text"]
    assert [i["table"] for i in lake.run("status").json["incidents"]] == ["silver.orders"]


def test_history_filters_and_lists_the_newest_first(lake):
    for days in range(3):
        lake.run("check", minutes=days * 24 * 60)
        lake.sql("INSERT INTO silver.orders VALUES (1)")

    def values(*filters):
        ran = tablewatch("history", "--table", "SILVER.*", "--check", "*count", "--json", *filters)
        return [result["metric_value"] for result in ran.results]

    assert values() == [2, 1, 0]
    assert values("--from", "2026-03-11T12:00") == [2, 1]
    assert values("--to", "2026-03-11T11:59") == [0]
    assert values("--status", "failed") == [0]
    assert values("--limit", "1") == [2]
    assert values("--suite", "other") == []


def test_history_as_csv_keeps_text_from_being_a_formula(lake):
    lake.write("config/suites/lake.yml", SUITE + "    bundle_name: '=1+1'")
    lake.run("check")
    rows = list(csv.DictReader(io.StringIO(tablewatch("history", "--format", "csv").stdout)))
    assert (len(rows), len(rows[0])) == (5, 15)
    assert {row["bundle_name"] for row in rows} == {"'=1+1"}


def test_run_starts_a_unit_by_name(lake):
    assert lake.run("run", "lake").kinds == ["failure", "failure"]
    ran = lake.run("run", "lkae")
    assert (ran.status, "did you mean `lake`" in ran.stderr) == (2, True)


def test_run_lists_the_changes_of_a_watch(lake):
    lake.write(
        "config/watches/orders.yml",
        """{monitoring_title: Orders, full_table_name: silver.orders, controls_option: keys,
        controls: [{control_name: id}], monitored_changes: [new_keys]}""",
    )
    assert lake.run("run", "orders").json["changes"] == []
    lake.sql("INSERT INTO silver.orders VALUES (7)")
    ran = lake.run("run", "orders", minutes=1)
    assert (ran.status, [change["key"] for change in ran.json["changes"]]) == (1, [["7"]])


def silence(laptop, *arguments, **when):
    ran = laptop.run("silence", "add", "--reason", "backfill", *arguments, **when)
    return ran.json["silences"][0]["id"]


def test_a_failure_that_outlasts_its_silence_is_announced(lake):
    silence(lake, "--table", "bronze.*", "--for", "1h")
    assert [m["title"][:23] for m in lake.run("check").messages] == ["[DEV] No data in silver"]
    assert lake.run("check", minutes=59).kinds == []
    later = lake.run("check", minutes=61)
    assert [m["title"][:23] for m in later.messages] == ["[DEV] No data in bronze"]
    assert lake.run("silence", "list", minutes=61).json == {"silences": []}


def test_a_recovery_gets_through_a_silence_and_ending_one_lifts_it(lake):
    lake.run("check")
    id = silence(lake, "--unit", "*", "--until", "2026-03-11T00:00Z")
    lake.sql("""INSERT INTO silver.orders VALUES (1); DELETE FROM bronze."=1+1" """)
    assert lake.run("check", minutes=1).kinds == ["resolved"]
    assert lake.run("silence", "end", id).json == {"silences": []}
    assert lake.run("check", minutes=2).kinds == ["failure"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--for 1h", "say what to silence"),
        ("--table t", "either --for or --until"),
        ("--table t --for soon", "such as 15m"),
        ("--table t --until 2020-01-01", "in the future"),
        ("--severity high --for 1h", "none of WARNING, CRITICAL"),
    ],
)
def test_a_silence_must_be_specific_and_expire(laptop, arguments, cause):
    ran = laptop.run("silence", "add", "--reason", "why", *arguments.split())
    assert (ran.status, cause in ran.stderr) == (2, True)


def test_a_cause_that_fails_in_several_segments_is_named_once(laptop):
    laptop.sql(
        """CREATE TABLE bronze.orders AS SELECT unnest(['EU', 'UK', 'US']) AS region;
        CREATE TABLE silver.orders (id INT)"""
    )
    suite = """
        time_column: null
        silver_tables: [orders]
        tables: {bronze.orders: {checks: [row_count: {min: 2, by: region}]}}
    """
    texts = "".join(message["text"] for message in laptop.check(suite).messages)
    assert "Likely cause: bronze.orders is failing (row_count)\n" in texts


def test_the_demo_as_json_leaves_the_users_store_alone(laptop):
    ran = laptop.run("demo")
    assert ran.kinds[:6] == [*["failure"] * 3, "resolved", "resolved", "change"]
    first = ran.messages[0]["text"]
    assert "`amount` is about 100 times its usual size" in first
    assert "Tuesdays bring" in first
    assert (laptop.folder / ran.json["report"]).is_file()
    assert not (laptop.folder / ".tablewatch").exists()


def test_history_takes_a_whole_day_names_segments_and_explains_an_empty_list(laptop):
    assert "no suite has run in dev" in tablewatch("history").stderr
    laptop.sql("CREATE TABLE silver.t AS SELECT 'EU' AS region")
    laptop.check("{time_column: null, tables: {silver.t: {checks: [row_count: {by: region}]}}}")
    day = tablewatch("history", "--from", "2026-03-10", "--to", "2026-03-10")
    assert "silver.t [EU]" in day.stdout
    before = tablewatch("history", "--to", "2026-03-09")
    assert (before.stdout, "no result matches" in before.stderr) == ("", True)
