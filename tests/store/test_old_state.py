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


@pytest.mark.parametrize("number", [*range(1, FORMAT + 1), None], ids=lambda n: n or "fresh")
def test_it_is_carried_on_with(laptop, number):
    configure(laptop)
    if number:
        with tarfile.open(ARCHIVES / f"{number}.tar.gz") as archive:
            archive.extractall(filter="data")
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


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        (scratch := Laptop(Path(folder))).sql("CREATE SCHEMA silver")
        configure(scratch)
        leave_state(scratch)
        with tarfile.open(ARCHIVES / f"{FORMAT}.tar.gz", "x:gz") as new:
            new.add(".tablewatch")
