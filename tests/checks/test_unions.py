"""Tiny DuckDB tables that are read as one union get the verdicts that they would get alone."""

import shutil

import pytest

from tablewatch.checks.engine import target
from tablewatch.warehouses.duckdb.engine import DuckDB

AT = "TIMESTAMP '2026-03-10 11:50' AS silver_processed_timestamp"
TABLES = {
    "clean": f"SELECT 'k' || range AS id, range AS amount, {AT} FROM range(5)",
    "empty": "FROM silver.clean LIMIT 0",
    "old": "SELECT 'k' AS id, 1 AS amount, TIMESTAMP '2026-01-01' AS silver_processed_timestamp",
    "twice": "FROM silver.clean UNION ALL FROM silver.clean",
    "no_keys": "SELECT * REPLACE (NULL::VARCHAR AS id) FROM silver.clean",
    "other_columns": "SELECT 7 AS place, 'x' AS v0, 3 AS tablewatch_place, * FROM silver.twice",
    "conflicting": "SELECT 'seven' AS place, * FROM silver.clean",
    "two_cases": f"SELECT ['a', 'A'][range + 1] AS id, range AS amount, {AT} FROM range(2)",
    "any_case": "SELECT * REPLACE (id COLLATE NOCASE AS id) FROM silver.two_cases",
    "huge": f"SELECT 'k' AS id, 9007199254740993 AS amount, {AT}",
    "fractions": f"SELECT 'k' AS id, -0.25::DECIMAL(4, 2) AS amount, {AT}",
    "floats": f"SELECT 'k' AS id, 'nan'::DOUBLE AS amount, {AT}",
    "spans": f"SELECT unnest([INTERVAL 1 DAY, INTERVAL 24 HOUR]) AS id, 1 AS amount, {AT}",
    "lacking": f"SELECT 'k' AS id, {AT}",
}
SUITE = """
    silver_tables: ["*"]
    silver_null_columns: [id]
    tables:
      "silver.*":
        checks:
          - unique: {column: id, window_only: true}
          - range: {column: amount, min: 0, max: 9007199254740992}
          - freshness: 15
"""


@pytest.fixture
def unions(laptop, monkeypatch):
    """The statements that read several tables as one."""
    laptop.sql(";".join(f"CREATE TABLE silver.{name} AS {rows}" for name, rows in TABLES.items()))
    seen, execute = [], DuckDB._execute

    def noting(self, sql, *limit):
        seen.extend([sql] * ("AS tablewatch_place" in sql))
        return execute(self, sql, *limit)

    monkeypatch.setattr(DuckDB, "_execute", noting)
    return seen


def failures(ran):
    return {
        (table[7:], kind) for (table, kind), status in ran.verdicts.items() if status == "FAILED"
    }


def test_each_table_gets_its_own_verdicts(laptop, unions, monkeypatch):
    together = laptop.check(SUITE)
    assert len(unions) == 1
    assert failures(together) == {
        *((table, "unique") for table in ("twice", "other_columns", "any_case", "spans")),
        *((table, "range") for table in ("huge", "fractions", "floats")),
        *((t, kind) for t in ("empty", "old") for kind in ("silver_row_count", "freshness")),
        ("no_keys", "null_values_silver"),
    }
    shutil.rmtree(".tablewatch")
    monkeypatch.setattr(target, "MOST_ROWS", -1)
    assert laptop.check().results == together.results
    assert len(unions) == 1


def test_a_late_row_is_found_in_its_own_table(laptop, unions):
    before = failures(laptop.check(SUITE))
    laptop.sql("INSERT INTO silver.twice VALUES ('late', -1, '2026-02-01')")
    assert failures(laptop.check(minutes=1)) - before == {("twice", "range")}


def test_sql_about_all_columns_sees_only_those_of_its_table(laptop, unions):
    rule = "{column: amount, min: 9, where: 'length(concat(*COLUMNS(*))) > 25'}"
    ran = laptop.check(f"tables: {{silver.c*: {{checks: [range: {rule}]}}}}")
    assert ran.verdicts == {
        ("silver.clean", "range"): "PASSED",
        ("silver.conflicting", "range"): "FAILED",
    }
    assert not unions
