"""Reads that `wake` or `daily_budget` postpone."""

import json

import pytest

from tests.engines.site import watch_on
from tests.engines.standins.engine import only
from tests.engines.test_skipping import COLUMNS, SUITE, at, failing, last_run, scheduled
from tests.standins.dbt_cloud import build
from tests.support import tablewatch

MIDNIGHT = 12 * 60


def waiting(ran):
    return {r["check_type"] for r in ran.results if json.loads(r["details"]).get("waiting")}


@pytest.fixture(autouse=True)
def _orders(engine):
    engine.create("shop.a", COLUMNS, [(1, at(-1))])


@only("databricks", "snowflake")
def test_checks_wait_for_the_next_wake_and_lose_no_row(engine, site):
    site.connect(wake="2h")
    scheduled(site, 0, SUITE)
    engine.insert("shop.a", COLUMNS, [(None, at(5)), (2, at(110))])
    for minutes in (15, 90):  # by the second, what is known of the table is stale
        ran = scheduled(site, minutes)
        assert (ran.status, ran.messages, waiting(ran)) == (0, [], {"not_null", "freshness"})
    assert ran.result("freshness")["status"] == "SKIPPED"
    assert (engine.service.meter.wakes, last_run(["state", "tables_waiting"])) == (
        1,
        ("waiting", 1),
    )
    assert "`wake` of 2h; reads wait until 2026-03-10 14:00 UTC" in tablewatch("status").stdout
    tablewatch("report", "-o", "report.html")
    assert "checks/suite is waiting" in (site.folder / "report.html").read_text()
    assert (failing(scheduled(site, 120)), last_run(["woke"])) == (
        {("shop.a", "not_null")},
        (True,),
    )


@only("databricks")
def test_waiting_ends_no_incident_and_costs_no_read_afterwards(engine, site):
    site.connect(wake="1h")
    broken = {
        "shop.a": {
            "checks": [{"expression": "nonesuch > 0"}, {"range": {"column": "id", "min": 5}}]
        }
    }
    engine.create("shop.b", COLUMNS, [(1, at(-1))])
    scheduled(site, 0, SUITE | {"tables": broken | {"shop.b": {"checks": [{"not_null": "id"}]}}})
    assert scheduled(site, 30).messages == []
    assert [i["status"] for i in tablewatch("status", "--json").json["incidents"]] == [
        "ERROR",
        "FAILED",
    ]
    assert (scheduled(site, 60).messages, last_run()) == ([], (1, 1))


@only("databricks")
def test_a_warehouse_is_used_while_others_keep_it_awake_but_is_not_kept_awake(engine, site):
    site.connect(wake="6h")
    meter = engine.service.meter
    meter.stops_after = 20 * 60
    scheduled(site, 0, SUITE)
    assert waiting(scheduled(site, 15))
    engine.set_clock(at(25))
    assert not meter.is_running
    meter.use()
    assert (waiting(scheduled(site, 30)), last_run(["woke"])) == (set(), (False,))
    assert waiting(scheduled(site, 45))


@only("databricks")
def test_each_unit_has_a_turn_in_a_wake_and_a_person_need_not_wait(engine, site):
    site.connect(wake="6h")
    site.write("watch.yml", watch_on("lake.shop.a"))
    scheduled(site, 0, SUITE)
    assert site.run("watch", "watch.yml", "--if-changed", minutes=5).json["watches"][0]["rows"] == 1
    engine.insert("shop.a", COLUMNS, [(2, at(20))])
    ran = site.run("watch", "watch.yml", "--if-changed", minutes=30)
    assert ran.json["watches"] == [{"name": "watch", "waiting": True}]
    assert len(site.run("watch", "watch.yml", minutes=31).json["changes"]) == 1


@only("bigquery")
def test_a_budget_is_shared_is_reported_once_and_is_caught_up_with(engine, site):
    site.connect(daily_budget="25 MiB")
    site.write("watch.yml", watch_on("lake.shop.a"))
    suite = SUITE | {"tables": {"shop.a": {"time_column": "at", "checks": [{"not_null": "id"}]}}}
    scheduled(site, 0, suite)
    site.run("watch", "watch.yml")
    assert scheduled(site, 15).messages == []  # nothing has had to wait
    billed = engine.service.bytes_billed
    engine.insert("shop.a", COLUMNS, [(None, at(20))])
    (message,) = scheduled(site, 30).messages
    assert "has spent its `daily_budget` of 25 MiB" in message["text"]
    ran = site.run("watch", "watch.yml", minutes=31)
    assert (ran.status, ran.messages) == (3, [])
    assert scheduled(site, MIDNIGHT - 15).messages == []
    assert engine.service.bytes_billed == billed
    ran = scheduled(site, MIDNIGHT)
    assert (sorted(ran.kinds), failing(ran)) == (["failure", "resolved"], {("shop.a", "not_null")})


@only("bigquery")
def test_a_budget_too_small_for_a_run_starves_no_table(engine, site):
    site.connect(daily_budget="10MB", parallel=1)
    engine.create_many([f"many.t{n}" for n in range(34)], COLUMNS)
    suite = SUITE | {"tables": {"many.*": {"checks": [{"not_null": "id"}]}}}
    days = [scheduled(site, MIDNIGHT + 1440 * day, suite) for day in (0, 1)]
    waited = [{r["table_name"] for r in ran.results if "waiting:" in r["details"]} for ran in days]
    assert [len(tables) for tables in waited] == [17, 17]
    assert not waited[0] & waited[1]
    assert days[1].messages == []


@only("snowflake")
def test_a_budget_of_time_counts_the_idle_time_after_a_wake(engine, site):
    site.connect(daily_budget="15m")
    outcomes = []
    for minutes in (0, 15, 30):
        engine.insert("shop.a", COLUMNS, [(minutes, at(minutes))])
        outcomes.append(bool(waiting(scheduled(site, minutes, SUITE))))
    assert (outcomes, engine.service.meter.wakes) == ([False, False, True], 2)
    site.connect(daily_budget="1h")
    assert scheduled(site, 45).kinds == ["resolved"]


@only("databricks")
def test_a_suite_that_needs_the_warehouse_to_name_its_catalog_waits_as_a_whole(engine, site):
    site.connect(wake="1h")
    scheduled(site, 0, {"tables": SUITE["tables"]})
    assert (waiting(scheduled(site, 30)), engine.service.meter.wakes) == ({"run"}, 1)
    assert (scheduled(site, 60).kinds, last_run()) == (["failure"], (1, 0))


@only("databricks")
def test_a_warehouse_that_dbt_has_just_used_is_not_waited_for(engine, site):
    site.connect(wake="6h")
    scheduled(site, 0, SUITE)
    engine.insert("shop.a", COLUMNS, [(None, at(3))])
    model = {"model.shop.a": {"database": "lake", "schema": "shop"}}
    for name, file in build({"model.shop.a": "success"}, finished=at(4), nodes=model).items():
        site.write(f"target/{name}", json.dumps(file))
    site.write("config/suites/suite.yml", json.dumps(SUITE))
    (started,) = site.run("dbt", "ingest", "target", minutes=5).json["started"]
    assert started["statuses"] == {"FAILED": 1, "PASSED": 2}
