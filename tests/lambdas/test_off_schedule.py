"""Runs that a tick starts between a unit's slots."""

from datetime import timedelta

from tablewatch.model.log import UnitId
from tablewatch.spending import allowance
from tablewatch.store.builds import record_build
from tests.lambdas.rights import writing_as
from tests.support import NOW


def ran(functions, minutes):
    runs = [run for run in functions.tick(minutes) if run["commits"]]
    functions.notify(functions.queued())
    return runs


def test_a_tick_starts_a_suite_once_after_dbt_has_built_its_table(functions, account):
    def built(minutes, *tables):
        time = NOW + timedelta(minutes=minutes)
        with writing_as("IngestPolicy"), writing_as("DbtRole"):
            record_build(account.store, UnitId("dbt", "shop"), tables, time, time)

    ran(functions, 0)
    built(1, "lake.bronze.other")
    assert ran(functions, 2) == []
    built(3, "lake.bronze.orders")
    built(3.5, "lake.bronze.other")
    assert [run["unit"] for run in ran(functions, 4)] == ["checks/lake"]
    assert functions.tick(5) == []


def test_a_unit_that_had_to_wait_runs_as_soon_as_it_may(functions, laptop, monkeypatch):
    monkeypatch.setattr(allowance.Allowance, "_billed_seconds", lambda self: 60)
    lake = "{type: duckdb, path: lake.duckdb, daily_budget: 1m}"
    laptop.write("config/settings.yml", f"connections: {{lake: {lake}}}")
    ran(functions, 0)
    laptop.write("config/suites/lake.yml", "{bronze_tables: [orders], at: '12:15'}")
    (run,) = ran(functions, 15)
    assert "daily_budget" in run["waiting"]
    assert ran(functions, 12 * 60 - 1) == []
    (run,) = ran(functions, 12 * 60)
    assert "waiting" not in run
