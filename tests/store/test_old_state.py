"""State that an earlier version stored is carried on with. Its archive is never rewritten.

Add one for a new format with `python -m tests.store.test_old_state`.
"""

import contextlib
import tarfile
import tempfile
from pathlib import Path

import pytest

from tablewatch.store.formats import FORMAT
from tests.dbt.driver import ORDERS, Dbt, at
from tests.support import NOW, Laptop

ARCHIVES = Path(__file__).with_name("formats")
LAKE = f"""
    CREATE TABLE silver.orders AS SELECT range AS id, 'EU' AS region,
      TIMESTAMP '{NOW:%F %T}' - to_minutes(range - 120) AS silver_processed_timestamp
      FROM range(30000);
    INSERT INTO silver.orders FROM silver.orders WHERE id = 121;
    CREATE TABLE silver.people AS FROM (VALUES ('a', 'intern'), ('b', 'clerk')) AS v(email, job)
"""
SUITE = """
    tables:
      silver.orders:
        checks: [unique: id, schema, anomaly, row_count: {by: region}]
"""
WATCH = """
    monitoring_title: People
    monitors: [hr@example.com]
    full_table_name: lake.silver.people
    controls_option: keys
    controls: [control_name: email]
    conditions: [job]
    monitored_changes: [modified_keys]
"""
LOADS = """
    auto: [bronze.*]
    tables:
      bronze.sales:
        time_column: loaded_at
        checks: [drift, not_null: id]
"""
IN_PROD = "--config", "newer", "--env", "prod"
"""What format 1 could not hold is in an environment of its own."""


def configure(laptop):
    laptop.sql(LAKE)
    laptop.write("config/suites/lake.yml", SUITE)
    laptop.write("config/watches/people.yml", WATCH)


def leave_state(laptop):
    laptop.run("check")
    laptop.run("watch")
    Dbt(laptop).built(0, {ORDERS: "error"}, "--now", NOW)
    laptop.run("monitors", "add", "people", "it@example.com")
    laptop.run("silence", "add", "--check", "row_count", "--for", "2h", "--reason", "Backfill")
    laptop.run("report")


def load_sales(laptop, days, rows=500, amount="10 + range % 7"):
    """A load at 02:00 on each of these days, counted from NOW."""
    laptop.sql(f"""
        CREATE SCHEMA IF NOT EXISTS bronze;
        CREATE TABLE IF NOT EXISTS bronze.sales (id INT, amount INT, loaded_at TIMESTAMP);
        INSERT INTO bronze.sales
        SELECT range, {amount}, TIMESTAMP '{NOW:%F} 02:00' + to_days(day)
        FROM unnest({list(days)}) AS days(day), range({rows})
    """)


def leave_newer_state(laptop):
    """Learnt loads, an acknowledged failure, and an acknowledged outage on top of it."""
    laptop.write("newer/suites/loads.yml", LOADS)
    load_sales(laptop, range(-30, 1))
    laptop.sql(f"INSERT INTO bronze.sales VALUES (NULL, 10, '{NOW:%F} 02:00')")
    laptop.run("check", *IN_PROD, minutes=-590)
    laptop.run("ack", "--check", "not_null", "--by", "ana", *IN_PROD, minutes=-580)
    away = laptop.lake.rename(laptop.folder / "away")
    laptop.run("check", *IN_PROD)
    laptop.run("ack", "--check", "run", "--by", "bo", *IN_PROD)
    laptop.run("report", *IN_PROD)
    away.rename(laptop.lake)


def extract(number):
    with tarfile.open(ARCHIVES / f"{number}.tar.gz") as archive:
        archive.extractall(filter="data")


@pytest.mark.parametrize("number", [*range(1, FORMAT + 1), None], ids=lambda n: n or "fresh")
def test_it_is_carried_on_with(laptop, number):
    configure(laptop)
    if number:
        extract(number)
    else:
        leave_state(laptop)

    assert all("lingering" in m["title"] for m in laptop.run("check", minutes=15).messages)
    laptop.sql("""
        DELETE FROM silver.orders WHERE rowid = 30000;
        ALTER TABLE silver.orders ADD note TEXT; UPDATE silver.orders SET region = 'UK';
        UPDATE silver.people SET job = 'pilot' WHERE email = 'a'
    """)
    checked = laptop.run("check", minutes=30)
    assert checked.result("unique")["state_change"] == "RESOLVED"
    assert checked.result("anomaly")["status"] == "PASSED"
    failed = {r["check_type"] for r in checked.results if r["status"] == "FAILED"}
    assert failed == {"schema", "row_count"}
    assert sorted(checked.kinds) == ["failure", "resolved"]  # the vanished segment is silenced

    (change,) = laptop.run("watch", minutes=30).json["changes"]
    assert (change["before"], change["after"]) == ({"job": "intern"}, {"job": "pilot"})
    assert "it@example.com" in laptop.run("monitors", "list").stdout
    assert Dbt(laptop).built(30, {ORDERS: "success"}, "--now", at(30)).kinds == ["resolved"]

    past = laptop.run("history", "--check", "unique", minutes=30).results
    assert [r["state_change"] for r in past] == ["RESOLVED", "STILL_FAILING", "NEW_FAILURE"]
    assert laptop.run("report", minutes=30).status == 0
    assert "recovered after 30m" in (laptop.folder / "report.html").read_text()


@pytest.mark.parametrize("number", [*range(2, FORMAT + 1), None], ids=lambda n: n or "fresh")
def test_learnt_loads_acknowledgements_and_outages_are_carried_on_with(laptop, number):
    def holders(minutes):
        incidents = laptop.run("status", *IN_PROD, minutes=minutes).json["incidents"]
        return {i["check"]: i["acknowledged"] and i["acknowledged"]["by"] for i in incidents}

    if number:
        extract(number)
        laptop.write("newer/suites/loads.yml", LOADS)
    else:
        leave_newer_state(laptop)
    # Only the last load is left in the table, so the others can be known only from the state.
    laptop.sql("DROP TABLE IF EXISTS bronze.sales")
    load_sales(laptop, [0])
    laptop.sql(f"INSERT INTO bronze.sales VALUES (NULL, 10, '{NOW:%F} 02:00')")

    assert holders(0) == {"connection": "bo", "not_null": "ana"}
    (message,) = laptop.run("check", *IN_PROD, minutes=15).messages
    assert message["title"] == "[PROD] connection duckdb is back"
    assert holders(15) == {"not_null": "ana"}

    assert laptop.run("check", *IN_PROD, minutes=20 * 60).result("cadence")["status"] == "FAILED"
    load_sales(laptop, [1], rows=150, amount="9000")
    for hours in (21, 23):
        verdicts = laptop.run("check", *IN_PROD, minutes=hours * 60).verdicts
    failed = {check for (_, check), status in verdicts.items() if status == "FAILED"}
    assert failed == {"volume", "drift", "not_null"}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        (scratch := Laptop(Path(folder))).sql("CREATE SCHEMA silver")
        configure(scratch)
        leave_state(scratch)
        leave_newer_state(scratch)
        with tarfile.open(ARCHIVES / f"{FORMAT}.tar.gz", "x:gz") as new:
            new.add(".tablewatch")
