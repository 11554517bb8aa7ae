"""`--table` means the same in every command."""

import pytest

from tablewatch.config.matching import Match
from tablewatch.oncall.subjects import TableNames, allows
from tests.support import tablewatch

SUITE = "{time_column: null, tables: {silver.*: {checks: [not_null: id, schema]}}}"
SILENCE = ("silence", "add", "--for", "1h", "--reason", "backfill")


@pytest.fixture
def lake(laptop):
    laptop.write("config/suites/lake.yml", SUITE)
    for table in ("orders", "old_orders"):
        laptop.sql(f"CREATE TABLE silver.{table} AS SELECT NULL::INT AS id")
    laptop.run("check")
    return laptop


def add_a_column(lake):
    lake.sql("ALTER TABLE silver.orders ADD n INT; ALTER TABLE silver.old_orders ADD n INT")


@pytest.mark.parametrize("glob", ["orders", "ORD*", "silver.orders"])
def test_a_name_without_a_schema_matches_that_table_only(lake, glob):
    found = [
        lake.run("ack", "--table", glob).json["acknowledged"],
        lake.run("accept", "--check", "not_null", "--table", glob).json["accepted"],
    ]
    add_a_column(lake)
    found.append(lake.run("accept", "--table", glob).json["accepted"])
    assert [[each["table"] for each in some] for some in found] == [["silver.orders"]] * 3
    past = lake.run("history", "--table", glob).results
    assert {result["table_name"] for result in past} == {"silver.orders"}


def test_a_new_silence_takes_a_name_without_a_schema(lake):
    assert lake.run(*SILENCE, "--table", "orders").stderr == ""
    add_a_column(lake)
    titles = [message["title"] for message in lake.run("check", minutes=1).messages]
    assert titles == ["[DEV] Schema changes: silver.old_orders failing (lake)"]


def test_a_route_or_an_earlier_silence_without_a_schema_matches_no_more_than_before():
    table = TableNames("silver.orders", ".silver.orders")
    assert not allows(Match(table="orders"), "table", table)


@pytest.mark.parametrize("glob", ["ordrs", "gold.orders"])
@pytest.mark.parametrize(
    ("command", "status"),
    [
        (("ack",), 2),
        (("accept",), 2),
        (("accept", "--check", "not_null"), 2),
        (("check",), 2),
        (("coverage",), 2),
        (("history",), 0),
        (SILENCE, 0),
    ],
    ids=str,
)
def test_a_name_that_matches_nothing_gets_the_nearest_table(lake, command, status, glob):
    named = "{time_column: null, tables: {silver.orders: {checks: [not_null: id, schema]}}}"
    lake.write("config/suites/lake.yml", named)
    ran = lake.run(*command, "--table", glob, minutes=1)
    assert (ran.status, "did you mean `silver.orders`?" in ran.stderr) == (status, True)


def test_history_does_not_blame_a_table_that_it_has(lake):
    said = tablewatch("history", "--table", "orders", "--check", "unique").stderr
    assert ("no result matches" in said, "did you mean" in said) == (True, False)
