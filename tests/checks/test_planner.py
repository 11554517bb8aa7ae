"""How many statements a run takes, and what happens when one fails or overruns."""

import re
from datetime import timedelta
from pathlib import Path
from time import monotonic

import pytest

from tablewatch import wiring
from tablewatch.checks.suites import suite_run
from tablewatch.credentials import from_variables
from tablewatch.model.errors import Failure
from tablewatch.notify.direct import DirectTopic
from tablewatch.notify.notifier import Notifier
from tablewatch.pipeline.running import Pipeline
from tablewatch.store.local import LocalStore
from tablewatch.warehouses.duckdb.engine import DuckDB
from tests.support import NOW, tablewatch

SUITE = """
    silver_tables: ["*"]
    silver_null_columns: [id]
    tables:
      "silver.*": {checks: [unique: id, range: {column: id, min: 0}, freshness: 15]}
"""
ROWS = (
    "SELECT range AS id, TIMESTAMP '2026-03-10 11:50' AS silver_processed_timestamp FROM range(5)"
)


@pytest.fixture
def statements(monkeypatch):
    seen, execute = [], DuckDB._execute
    monkeypatch.setattr(
        DuckDB, "_execute", lambda self, sql, *limit: seen.append(sql) or execute(self, sql, *limit)
    )
    return seen


@pytest.fixture
def forty(laptop):
    laptop.sql(";".join(f"CREATE TABLE silver.t{n} AS {ROWS}" for n in range(40)))


def test_a_tables_new_rows_and_its_history_are_each_scanned_once_in_a_few_statements(
    laptop, forty, statements
):
    assert laptop.check(SUITE).status == 0
    assert len(statements) == 1 + 1
    scanned = re.findall(r'"silver"\."(t\d+)"', "".join(statements))
    assert sorted(scanned) == sorted(f"t{n}" for n in [*range(40)] * 2)


def test_an_unchanged_file_gets_no_statement_until_it_is_written_or_renamed(
    laptop, forty, statements
):
    first = laptop.check(SUITE, "--if-changed")
    statements.clear()
    assert laptop.check(None, "--if-changed", minutes=1).verdicts == first.verdicts
    assert statements == []

    laptop.sql("ALTER TABLE silver.t3 RENAME id TO code")
    assert laptop.check(None, "--if-changed", minutes=2).verdicts["silver.t3", "range"] == "ERROR"

    moved, later = laptop.lake.rename("moved.duckdb"), NOW + timedelta(days=2)
    ran = tablewatch(
        "check", "suite.yml", "--duckdb", moved, "--if-changed", "--json", "--now", later
    )
    assert {table for (table, _), status in ran.verdicts.items() if status == "ERROR"} == {
        "silver.t3"
    }


def test_a_wide_query_does_not_widen_the_others_on_duckdb(laptop, forty, statements):
    columns = ", ".join(f"1.5 AS amount_{n}" for n in range(20))
    laptop.sql(f"CREATE TABLE silver.wide AS SELECT {columns}")
    assert laptop.check("tables: {silver.*: {checks: [drift]}}").status == 0
    (wide,) = (sql for sql in statements if "amount_19" in sql)
    assert "UNION" not in wide


def test_plan_shows_the_statements_that_check_runs_and_stores_nothing(laptop, forty, statements):
    laptop.write("suite.yml", SUITE)
    (planned,) = laptop.run("plan", "suite.yml").json["plans"]
    assert len(statements) == 1
    assert not Path(".tablewatch").exists()
    laptop.check()
    assert sorted(planned["statements"]) == sorted(statements[2:])


def test_a_column_that_breaks_a_statement_spoils_only_its_own_check(laptop, forty):
    laptop.sql("CREATE VIEW silver.odd AS SELECT *, ('x' || id)::INT AS bad FROM silver.t1")
    ran = laptop.check(
        SUITE + "      silver.odd: {checks: [accepted_values: {column: bad, values: [1]}]}"
    )
    errors = {key for key, status in ran.verdicts.items() if status != "PASSED"}
    assert errors == {("silver.odd", "accepted_values")}
    assert len(ran.results) == 41 * 5 + 1


def test_a_table_that_cannot_be_read_is_not_tried_check_by_check(laptop, forty, statements):
    ran = laptop.check(SUITE + "      silver.t7: {where: gone = 1}")
    assert {table for (table, _), status in ran.verdicts.items() if status == "ERROR"} == {
        "silver.t7"
    }
    assert "gone" in ran.messages[0]["text"]
    assert sum('"t7"' in sql for sql in statements) <= 8


def test_a_connection_that_dies_is_not_tried_again(laptop, forty, monkeypatch):
    execute, tries = DuckDB._execute, []

    def dying(self, sql, *limit):
        if "UNION" in sql:
            tries.append(sql)
            raise Failure("connection `duckdb` is lost")
        return execute(self, sql, *limit)

    monkeypatch.setattr(DuckDB, "_execute", dying)
    assert [result["status"] for result in laptop.check(SUITE).results] == ["ERROR"]
    assert len(tries) <= 3


def test_a_statement_that_needs_much_memory_gets_it(laptop):
    laptop.sql("CREATE VIEW big AS SELECT repeat('x', 200) || range AS id FROM range(1500000)")
    ran = laptop.check("tables: {main.big: {time_column: null, checks: [unique: id]}}")
    assert ran.verdicts == {("main.big", "unique"): "PASSED"}


def test_a_table_that_would_outlast_the_run_costs_no_other_its_verdict(laptop, forty):
    laptop.sql("CREATE VIEW endless AS SELECT range AS id FROM range(10000000000000)")
    endless = "      main.endless: {time_column: null, checks: [range: {column: id, min: 0}]}"
    suite = laptop.write("suite.yml", SUITE + endless)
    store = LocalStore(laptop.folder / "state")
    deployment = wiring.deployment(laptop.folder, "dev", store, from_variables, laptop.lake)
    (unit,) = wiring.units(deployment, "checks", [suite]).units
    topic = DirectTopic(
        Notifier(deployment.journal, deployment.settings, deployment.secrets, []), NOW
    )
    Pipeline(deployment.journal, topic, "dev", deadline=monotonic() + 5).run(unit, NOW)
    entry = deployment.journal.latest(deployment.journal.head(unit.id).value)
    assert entry.statuses["PASSED"] == 40 * 5
    late = {i.finding.key.table: i.finding.summary for i in entry.open}
    assert list(late) == ["main.endless"]
    assert "time limit" in late["main.endless"]


def test_a_large_suite_is_checked_a_group_of_tables_at_a_time(
    laptop, forty, statements, monkeypatch
):
    monkeypatch.setattr(suite_run, "TABLES_AT_ONCE", 15)
    laptop.sql("INSERT INTO silver.t39 VALUES (-1, '2026-03-10 11:55')")
    ran = laptop.check(SUITE)
    failed = [(r["table_name"], r["check_type"]) for r in ran.results if r["status"] != "PASSED"]
    assert (len(ran.results), failed) == (200, [("silver.t39", "range")])
    tables = [set(re.findall(r'"(t\d+)"', sql)) for sql in statements if "UNION" in sql]
    assert list(map(len, tables)) == [15, 15, 10]
