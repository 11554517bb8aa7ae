"""A dbt run starts the suites and watches that cover the tables it built."""

import json

import pytest

from tests.dbt.driver import ORDERS, REVENUE, UNIQUE, at
from tests.standins.dbt_cloud import build

WATCH = {"table": "main.orders", "key": "id"}


def suite(table, **more):
    return json.dumps({"tables": {table: {"checks": [{"not_null": "id"}]}}, **more})


@pytest.fixture
def ingest(dbt, laptop):
    laptop.sql("CREATE TABLE main.orders AS SELECT 1 AS id; CREATE TABLE main.revenue (id INT)")
    laptop.write("config/suites/all.yml", suite("main.*"))
    laptop.write("config/suites/excluding.yml", suite("main.*", exclude=["main.orders"]))
    laptop.write("config/suites/opted_out.yml", suite("main.orders", after_dbt=False))
    laptop.write("config/watches/orders.yml", json.dumps(WATCH))
    laptop.run("check")
    laptop.run("watch")
    laptop.write("config/suites/never_run.yml", suite("main.orders"))
    laptop.sql("INSERT INTO main.orders VALUES (NULL)")

    def run(files):
        return dbt.ingest(files, "--duckdb", laptop.lake, "--now", at(5).isoformat())

    return run


def test_the_units_that_cover_a_built_table_run_and_leave_the_status_alone(ingest):
    ran = ingest(build({ORDERS: "success"}, finished=at(4), listed=[REVENUE]))
    assert ran.json["started"] == [
        {"unit": "checks/all", "statuses": {"FAILED": 1, "SKIPPED": 1}, "changes": 0},
        {"unit": "watches/orders", "statuses": {}, "changes": 1},
    ]
    assert (ran.status, len(ran.messages)) == (0, 2)
    assert ingest("target").json["started"] == []


@pytest.mark.parametrize(
    ("statuses", "command"),
    [({ORDERS: "error"}, "build"), ({ORDERS: "success"}, "compile"), ({UNIQUE: "pass"}, "test")],
)
def test_a_run_that_built_nothing_starts_nothing(ingest, statuses, command):
    files = build(statuses, finished=at(4), listed=[ORDERS])
    files["run_results.json"]["args"]["which"] = command
    assert ingest(files).json["started"] == []


def test_a_broken_suite_does_not_keep_a_run_from_being_ingested(ingest, laptop):
    laptop.write("config/suites/all.yml", "tabels: {}")
    ran = ingest(build({ORDERS: "success"}, finished=at(4)))
    assert (ran.status, [each["unit"] for each in ran.json["started"]]) == (0, ["watches/orders"])
