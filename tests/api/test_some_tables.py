"""`check --table`: the other tables are left exactly as they were."""

import json
import tarfile
from concurrent.futures import ThreadPoolExecutor

import pytest

import tablewatch
from tests.store import test_old_state as old_state

SUITE = """
    tables:
      "silver.*":
        checks: [range: {column: amount, min: 0}, schema]
"""


def add_bad_refund(laptop, time):
    laptop.sql(f"INSERT INTO silver.refunds VALUES (99, -1, 'EU', '2026-03-10 {time}')")


@pytest.mark.parametrize("glob", ["silver.orders", "SILVER.ord*", "orders", "*.orders"])
def test_only_those_tables_are_checked(laptop, lake, glob):
    ran = laptop.check(SUITE, "--table", glob)
    assert {result["table_name"] for result in ran.results} == {"silver.orders"}


def test_the_others_keep_their_incidents_and_their_state(laptop, lake):
    laptop.check(SUITE)
    add_bad_refund(laptop, "12:10")
    laptop.sql("DELETE FROM silver.orders WHERE id = 3; ALTER TABLE silver.refunds ADD note TEXT")
    ran = laptop.check(None, "--table", "orders", minutes=120)
    assert ran.status == 0
    (ending,) = (m["text"] for m in ran.messages if m["kind"] == "resolved")
    assert ("orders" in ending, "refunds" in ending) == (True, False)
    assert [i["table"] for i in laptop.run("status").json["incidents"]] == ["silver.refunds"]
    ran = laptop.check(minutes=180)
    assert ran.result("range", "silver.refunds")["metric_value"] == 2
    assert ran.result("schema", "silver.refunds")["details"]["added"] == ["note"]


def test_another_table_that_is_gone_is_noticed_only_by_a_run_that_covers_it(laptop, lake):
    laptop.check(SUITE)
    laptop.sql("DROP TABLE silver.refunds")
    assert laptop.check(None, "--table", "orders", minutes=1).messages == []
    assert laptop.check(minutes=2).verdicts["silver.refunds", "range"] == "ERROR"


def test_other_suites_are_neither_run_nor_retired(laptop, lake):
    for name in ("orders", "refunds"):
        laptop.write(f"config/suites/{name}.yml", SUITE.replace("*", name))
    laptop.write("config/suites/glob.yml", SUITE.replace("*", "ref*"))
    laptop.run("check")
    (laptop.folder / "config/suites/refunds.yml").unlink()
    assert laptop.run("check", "--table", "ord*", minutes=1).messages == []
    units = laptop.run("status").json["units"]
    assert {u["unit"]: (u["last_run"][11:16], u["open"]) for u in units} == {
        "checks/glob": ("12:00", 1),
        "checks/orders": ("12:01", 1),
        "checks/refunds": ("12:00", 1),
    }


def test_each_part_counts_once_for_the_same_time(laptop, lake):
    assert laptop.check(SUITE, "--table", "orders").kinds == ["failure"]
    assert laptop.check(None, "--table", "refunds").kinds == ["failure"]
    assert "not stored" in laptop.check(None, "--table", "orders").stderr
    assert laptop.check().stderr == ""
    assert "not stored" in laptop.check(None, "--table", "ord*").stderr


def test_tasks_that_run_side_by_side_all_count(laptop):
    names = [f"t{number}" for number in range(6)]
    laptop.sql("".join(f"CREATE TABLE silver.{name} AS SELECT -1 AS amount;" for name in names))
    laptop.write("suite.yml", SUITE)

    def notes(name):
        return tablewatch.check("suite.yml", duckdb=laptop.lake, tables=name, state="kept").notes

    assert list(ThreadPoolExecutor(6).map(notes, names)) == [[]] * 6
    assert len(laptop.run("status", "--state", "kept").json["incidents"]) == 6


def test_a_glob_that_matches_nothing_is_not_health(laptop, lake):
    ran = laptop.check(SUITE, "--table", "silver.ordres")
    assert (ran.status, "`silver.ordres` matches no table" in ran.stderr) == (2, True)
    ran = laptop.check(None, "--table", "ordres", "--table", "refunds", "--fail-on", "critical")
    assert (ran.status, "`ordres` matches no table" in ran.stderr) == (3, True)


def test_the_others_state_survives_an_upgrade(laptop):
    old_state.configure(laptop)
    with tarfile.open(old_state.ARCHIVES / "1.tar.gz") as archive:
        archive.extractall(filter="data")
    people = "  silver.people: {checks: [unique: email]}\n"
    laptop.write("config/suites/lake.yml", old_state.SUITE + "    " + people)
    laptop.sql("ALTER TABLE silver.orders ADD note TEXT")
    assert laptop.run("check", "--table", "people", minutes=15).status == 0
    (schema,) = (r for r in laptop.run("check", minutes=30).results if r["check_type"] == "schema")
    assert json.loads(schema["details"])["added"] == ["note"]
