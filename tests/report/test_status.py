"""`status` calls nothing healthy that has not been checked when it should have been."""

import pytest

from tests.dbt.driver import ORDERS, Dbt
from tests.support import NOW, tablewatch

SUITE = "silver_tables: [t]\ntime_column: null\n"


@pytest.fixture(autouse=True)
def _table(laptop):
    laptop.sql("CREATE TABLE silver.t AS SELECT 1 AS id")


def state(laptop, minutes):
    ran = laptop.run("status", minutes=minutes)
    return ran.json["units"][0]["state"], ran.status


@pytest.mark.parametrize(
    ("schedule", "due"), [("", 15), ("every: 6h", 360), ("at: '07:00'", 19 * 60)]
)
def test_a_unit_is_overdue_half_an_hour_after_its_next_slot(laptop, schedule, due):
    laptop.check(SUITE + schedule)
    assert state(laptop, due + 30) == ("ok", 0)
    assert state(laptop, due + 31) == ("overdue", 3)
    laptop.check(minutes=due + 31)
    assert state(laptop, due + 31) == ("ok", 0)


def test_without_a_time_it_goes_by_the_clock(laptop):
    laptop.check(SUITE)
    assert "0 open incidents, 1 unit overdue" in tablewatch("status").stdout


def test_a_unit_that_cannot_reach_its_warehouse_is_unknown(laptop):
    laptop.check(SUITE)
    laptop.lake.write_text("no database")
    laptop.check(minutes=15)
    assert state(laptop, 15) == ("unknown", 3)


def test_a_project_that_is_ingested_has_no_schedule_to_miss(laptop):
    Dbt(laptop).built(0, {ORDERS: "success"}, "--now", NOW)
    assert state(laptop, 60 * 24 * 60) == ("ok", 0)
