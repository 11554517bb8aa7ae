"""`results_table: true` appends each result to the warehouse exactly once."""

import json
from datetime import timedelta

import pytest

from tablewatch.model.results import Result
from tablewatch.warehouses import results_table, retries
from tests.engines.standins.engine import CLOUDS, only
from tests.support import NOW

SUITE = r"""
    catalog: lake
    results_table: true
    bundle_name: "it's \\ ours"
    silver_tables: [orders]
    silver_null_columns: [id]
    tables:
      silver.orders: {checks: [{expression: nonesuch > 0}]}
"""


@pytest.fixture(autouse=True)
def orders(engine, monkeypatch):
    monkeypatch.setattr(retries, "PAUSES", (0.01,))
    columns = {"silver_processed_timestamp": "timestamptz", "id": "int"}
    engine.create("silver.orders", columns, [(NOW, 1), (NOW, 2), (NOW, None)])


def stored(site):
    with site.open() as warehouse:
        table = results_table.find(warehouse, "lake")
        names, rows = warehouse.query_with_names(f"SELECT * FROM {table.sql}")
    return [dict(zip(map(str.lower, names), row, strict=True)) for row in rows]


def ids(*results):
    return sorted(row["check_id"] for rows in results for row in rows)


def test_the_table_is_created_and_holds_what_each_run_found(site):
    first, second = site.check(SUITE), site.check(minutes=15)
    rows = {row["check_id"]: row for row in stored(site)}
    assert sorted(rows) == ids(first.results, second.results)
    for result in first.results:
        row, details = rows[result["check_id"]], json.loads(result["details"])
        assert tuple(row) == Result.__struct_fields__
        assert bool(details.pop("private", None)) == (result["status"] == "ERROR")
        row["details"] = json.loads(row["details"])
        assert row == result | {"check_timestamp": NOW, "details": details}
    with site.open() as warehouse:
        table, since = results_table.find(warehouse, "lake"), NOW - timedelta(days=1)
        fed = results_table.last_fed(warehouse, table, "it's \\ ours", since)
    assert fed == NOW + timedelta(minutes=15)


@only(*CLOUDS)
def test_a_lost_reply_adds_no_row_twice(engine, site, monkeypatch):
    monkeypatch.setattr(results_table, "ROWS_PER_STATEMENT", 2)
    engine.service.lose_reply_to = "INSERT"
    ran = site.check(SUITE)
    repeats = engine.name != "bigquery"  # which finds the first job by its id
    assert sum(sql.startswith("INSERT") for sql in engine.statements) == 2 + repeats
    assert ids(stored(site)) == ids(ran.results)


def test_a_failure_blocks_no_alert_and_the_rows_follow_later(engine, site):
    engine.create("monitoring.dq_results", {"something_else": "int"})
    first = site.check(SUITE)
    assert "failure" in first.kinds
    assert "the dq_results export" in first.stderr
    engine.drop("monitoring.dq_results")
    second = site.check(minutes=15)
    assert ids(stored(site)) == ids(first.results, second.results)


@only("databricks")
def test_on_databricks_it_is_a_delta_table_partitioned_by_check_type(engine, site):
    site.check(SUITE)
    create = next(sql for sql in engine.statements if sql.startswith("CREATE TABLE"))
    assert "USING DELTA PARTITIONED BY (check_type)" in create
