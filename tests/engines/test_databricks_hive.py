"""`hive_metastore`, which Unity Catalog's API does not list."""

import pytest

from tablewatch.model.errors import Postponed
from tests.engines.standins.engine import only
from tests.support import NOW

pytestmark = only("databricks")
SUITE = "{catalog: hive_metastore, tables: {'%s': {time_column: null, checks: [not_null: %s]}}}"


def test_its_tables_are_checked_and_a_broken_one_stops_no_other(engine, site):
    for table, row in {"shop.good": 1, "shop.bad": None, "shop.lost": 1, "hr.pay": 1}.items():
        engine.create(table, {"id": "int"}, [(row,)])
    engine.service.lost, engine.service.hidden_schemas = {"shop.lost"}, {"hr"}
    ran = site.check(SUITE % ("*.*", "id"))
    assert {r["table_name"]: r["status"] for r in ran.results} == {
        "shop.good": "PASSED",
        "shop.bad": "FAILED",
        "shop.lost": "ERROR",
    }
    assert "DELTA_PATH_DOES_NOT_EXIST" in ran.stdout


def test_only_the_tables_asked_for_are_described_and_a_wide_struct_is_whole(engine, site):
    fields = {f"f{n}": "int" for n in range(30)}
    engine.create("shop.wide", {"id": "int", "payload": fields}, [(1, {"f0": 1})])
    engine.create("shop.other", {"id": "int"})
    (result,) = site.check(SUITE % ("shop.wide", "payload.f29")).results
    assert result["status"] == "FAILED", result["details"]
    assert not any("other" in sql for sql in engine.statements)


def test_the_connection_may_name_it_and_a_replaced_table_is_read_again(engine, site):
    site.connect(catalog="hive_metastore")
    suite = "{tables: {shop.orders: {time_column: null, checks: [not_null: id]}}}"
    for minutes, value, status in [(0, 1, "PASSED"), (15, None, "FAILED")]:
        engine.create("shop.orders", {"id": "int"}, [(value,)])
        assert [r["status"] for r in site.check(suite, minutes=minutes).results] == [status]
    with site.open() as warehouse:
        (table,) = warehouse.describe(None, "shop")
        assert [column.name for column in table.columns] == ["id"]
        assert warehouse.versions([table])[table.sql].token is None


def test_listing_it_does_not_wake_a_warehouse_that_is_to_stay_asleep(engine, warehouse):
    def postpone():
        raise Postponed("not yet", NOW)

    warehouse.start_reading = postpone
    with pytest.raises(Postponed):
        warehouse.describe("hive_metastore", None)
    assert engine.statements == []
