"""A run reads only what has changed, and learns that without spending."""

import json
from datetime import timedelta

import pytest

from tablewatch.model.log import UnitId
from tablewatch.report.digest import Digest
from tablewatch.store.documents import Documents
from tablewatch.store.journal import slug
from tablewatch.store.local import LocalStore
from tablewatch.warehouses.bigquery import catalog as bigquery_catalog
from tablewatch.warehouses.catalog import Wanted
from tablewatch.warehouses.snowflake import catalog as snowflake_catalog
from tests.engines.site import watch_on
from tests.engines.standins.engine import CLOUDS, only
from tests.support import NOW, tablewatch

COLUMNS = {"id": "int", "at": "timestamptz"}
CHECKS = [{"not_null": "id"}, {"freshness": 60}, "schema"]
SUITE = {"catalog": "lake", "tables": {"shop.*": {"time_column": "at", "checks": CHECKS}}}


def at(minutes):
    return NOW + timedelta(minutes=minutes)


def scheduled(site, minutes, suite=None):
    return site.check(suite and json.dumps(suite), "--if-changed", minutes=minutes)


def last_run(fields=("tables_read", "tables_skipped")):
    (unit,) = tablewatch("status", "--json", "--now", at(90).isoformat()).json["units"]
    return tuple(unit[field] for field in fields)


def failing(ran):
    return {(t.lower(), kind) for (t, kind), status in ran.verdicts.items() if status == "FAILED"}


def versions(site, schema="shop"):
    with site.open() as warehouse:
        tables = warehouse.describe("lake", schema)
        found = warehouse.versions(tables)
    return {table.name.lower(): found[table.sql] for table in tables}


@pytest.fixture
def shop(engine):
    for table in ("shop.a", "shop.b"):
        engine.create(table, COLUMNS, [(1, at(-1))])


@only(*CLOUDS)
def test_only_the_table_that_changed_is_read(engine, site, shop):
    scheduled(site, 0, SUITE)
    assert (scheduled(site, 15).messages, last_run()) == ([], (0, 2))
    if engine.name == "databricks":  # its stand-in cannot update
        engine.insert("shop.a", COLUMNS, [(None, at(-1))])
    else:
        engine.sql(f"UPDATE {engine.path('shop.a')} SET id = NULL WHERE TRUE")
    assert (failing(scheduled(site, 30)), last_run()) == ({("shop.a", "not_null")}, (1, 1))
    engine.create("shop.a", COLUMNS, [(1, at(-1))])
    assert (failing(scheduled(site, 45)), last_run()) == (set(), (1, 1))


@only("snowflake")
def test_snowflake_stays_asleep_while_nothing_changes(engine, site, shop):
    """The results table is written with the next read, and a new column needs none."""
    meter, results = engine.service.meter, "SELECT COUNT(*) FROM lake.monitoring.dq_results"
    site.write("watch.yml", watch_on("lake.shop.a")[:-1] + ', "every": "15m"}')
    scheduled(site, 0, SUITE | {"results_table": True})
    assert last_run(["woke"]) == (True,)
    site.run("watch", "watch.yml")
    billed = meter.billed_seconds
    for minutes in (15, 30):
        assert scheduled(site, minutes).status == 0
        assert site.run("watch", "watch.yml", "--if-changed", minutes=minutes).status == 0
    assert (meter.billed_seconds, engine.sql(results)) == (billed, [(6,)])
    units = tablewatch("status", "--json").json["units"]
    assert [(u["woke"], u["tables_read"], u["behind"]) for u in units] == [(False, 0, [])] * 2
    engine.insert("shop.b", COLUMNS, [(2, at(40))])
    scheduled(site, 45)
    assert (meter.wakes, engine.sql(results)) == (2, [(24,)])
    tablewatch("report", "-o", "report.html")
    digests = Documents(LocalStore(site.folder / ".tablewatch/dev"), "digest", Digest)
    (day,) = digests.value(slug(UnitId("checks", "suite"))).usage.values()
    assert (day.runs, day.tables_read, day.tables_skipped, day.wakes) == (4, 3, 5, 2)


@only("snowflake")
def test_tables_that_never_change_share_one_wake_a_day(engine, site, shop):
    suite = SUITE | {"every": "3h", "tables": {"shop.*": {"checks": [{"not_null": "id"}]}}}
    scheduled(site, 0, suite)
    engine.insert("shop.b", COLUMNS, [(2, at(170))])
    woken = [h for h in range(3, 40, 3) if scheduled(site, 60 * h) and last_run(["woke"])[0]]
    assert [at(60 * hours).hour for hours in woken] == [15, 0, 0]


@only("bigquery")
def test_bigquery_runs_no_job_while_nothing_changes(engine, site, shop):
    scheduled(site, 0, SUITE)
    engine.statements.clear()
    engine.sql("ALTER TABLE lake.shop.b ADD COLUMN note STRING")
    only_schema = SUITE | {
        "tables": {"shop.a": SUITE["tables"]["shop.*"], "shop.b": {"checks": ["schema"]}}
    }
    assert failing(scheduled(site, 15, only_schema)) == {("shop.b", "schema")}
    assert engine.statements == []


@only(*CLOUDS)
def test_a_version_that_lags_raises_no_alert_and_loses_no_row(engine, site, shop):
    scheduled(site, 0, SUITE)
    with engine.service.changes.lagging():
        for table in ("shop.a", "shop.b"):
            engine.insert(table, COLUMNS, [(None if table == "shop.a" else 2, at(50))])
        assert scheduled(site, 75).messages == []
    assert failing(scheduled(site, 90)) == {("shop.a", "not_null")}


@only(*CLOUDS)
def test_plan_names_a_view_as_never_skipped(engine, site, shop):
    engine.sql(f"CREATE VIEW {engine.path('shop.v')} AS SELECT * FROM {engine.path('shop.a')}")
    site.write("suite.yml", json.dumps(SUITE))
    (plan,) = site.run("plan", "suite.yml").json["plans"]
    assert {t.lower(): why for t, why in plan["never_skipped"].items()} == {
        "shop.v": "it is a view"
    }


@only("snowflake", "bigquery")
def test_the_count_is_exact(engine, site, shop):
    engine.insert("shop.a", COLUMNS, [(2, NOW), (3, NOW)])
    engine.sql(f"DELETE FROM {engine.path('shop.a')} WHERE id = 2")
    assert [(v.rows, v.rows_are_exact) for v in versions(site).values()] == [(2, True), (1, True)]


@only("snowflake", "bigquery")
def test_types_are_spelt_as_the_information_schema_spells_them(engine, warehouse):
    """Schema checks and snapshots have stored those names."""
    kinds = ["text", "int", "float", "decimal", "bool", "date", "timestamp", "timestamptz", "bytes"]
    kinds += ["json", ["int"], {"id": "int", "tags": ["text"], "inner": {"ok": "bool"}}]
    engine.create("shop.a", {f"c{place}": kind for place, kind in enumerate(kinds)})
    number = "'NUMBER(' || numeric_precision || ',' || numeric_scale || ')'"
    listed = {
        "snowflake": f"IFF(data_type = 'NUMBER', {number}, data_type) FROM lake",
        "bigquery": "data_type FROM lake.shop",
    }[engine.name]
    of_table = "WHERE LOWER(table_name) = 'a' ORDER BY ordinal_position"
    stored = engine.sql(f"SELECT {listed}.INFORMATION_SCHEMA.COLUMNS {of_table}")
    (table,) = warehouse.describe("lake", "shop")
    assert [(column.native,) for column in table.columns] == stored


@only("bigquery")
def test_another_spelling_of_a_nested_type_is_no_change_of_schema(engine, site, monkeypatch):
    engine.create("shop.a", {"payload": {"order": "int"}})
    suite = {"catalog": "lake", "tables": {"shop.a": {"checks": ["schema"]}}}
    with monkeypatch.context() as patch:
        patch.setattr(bigquery_catalog, "_declaration", lambda field: "`order` INT64 NOT NULL")
        scheduled(site, 0, suite)
    assert failing(scheduled(site, 15)) == set()
    engine.create("shop.a", {"payload": {"order": "text"}})
    assert failing(scheduled(site, 30)) == {("shop.a", "schema")}


@only("snowflake")
@pytest.mark.parametrize("flag", ["is_external", "is_iceberg", "is_hybrid"])
def test_a_table_that_snowflake_may_not_see_change_has_no_version(engine, site, shop, flag):
    engine.service.metadata.flags["shop.a"] = flag
    a, b = versions(site).values()
    assert (a.token, a.rows_are_exact, bool(b.token)) == (None, False, True)


@only("snowflake")
def test_a_table_that_refuses_its_token_costs_no_other_its_version(engine, site):
    engine.create_many([f"shop.t{n}" for n in range(8)], COLUMNS)
    engine.service.metadata.without_token = {"shop.t5"}
    assert [name for name, version in versions(site).items() if not version.token] == ["t5"]


@pytest.fixture
def seven_rows_at_most(engine, monkeypatch):
    engine.service.metadata.most_rows = 7
    monkeypatch.setattr(snowflake_catalog, "MAX_ROWS", 7)
    monkeypatch.setattr(snowflake_catalog, "_FEW_TABLES", 2)


@only("snowflake")
@pytest.mark.parametrize(("schema", "refuses"), [(None, False), ("wide", False), (None, True)])
def test_a_catalog_too_long_for_one_answer_is_read_whole(
    engine, warehouse, seven_rows_at_most, schema, refuses
):
    names = ["narrow.a", *(f"wide.t{number}" for number in range(9))]
    engine.create_many(names, COLUMNS)
    engine.service.metadata.refuses_long_answers = refuses
    found = {
        f"{t.schema}.{t.name}".lower(): len(t.columns) for t in warehouse.describe("lake", schema)
    }
    assert found == dict.fromkeys(names[bool(schema) :], 2)
    assert engine.service.meter.wakes == 0


@only("snowflake")
def test_columns_beyond_one_answer_are_asked_for_when_their_table_changes_and_daily(
    engine, site, seven_rows_at_most
):
    def asked(minutes):
        engine.statements.clear()
        ran = scheduled(
            site, minutes, {"catalog": "lake", "tables": {"shop.*": {"checks": ["schema"]}}}
        )
        return sum("COLUMNS IN TABLE" in sql for sql in engine.statements), failing(ran)

    engine.create_many([f"shop.t{number}" for number in range(9)], COLUMNS)
    assert (asked(0), asked(15)) == ((6, set()), (0, set()))
    engine.create("shop.t8", {"id": "text"})
    engine.sql("ALTER TABLE lake.shop.t7 ADD COLUMN note TEXT")
    assert asked(30) == (1, {("shop.t8", "schema")})
    assert asked(12 * 60) == (6, {("shop.t7", "schema"), ("shop.t8", "schema")})


@only("bigquery")
def test_a_table_with_a_streaming_buffer_has_no_version(engine, site, shop):
    engine.service.buffers["shop.a"] = 5
    found = versions(site)["a"]
    assert (found.token, found.rows, found.rows_are_exact) == (None, 6, False)


@only("bigquery")
def test_only_wanted_tables_are_looked_up_and_throttling_loses_none(engine, warehouse):
    engine.create_many([f"shop.t{n}" for n in range(12)], COLUMNS)
    assert len(warehouse.describe("lake", "shop", Wanted([("SHOP", "t1*")]))) == 3
    assert len(engine.service.look_ups) == 3
    engine.service.most_look_ups = 10
    assert len(warehouse.describe("lake", "shop")) == 12


@only("snowflake")
def test_many_referenced_tables_are_looked_up_together(engine, site):
    engine.create_many([f"{s}.t{n}" for s in ("shop", "raw") for n in range(12)], COLUMNS)
    tables = {
        f"shop.t{n}": {"checks": [{"references": {"column": "id", "to": f"raw.t{n}"}}]}
        for n in range(12)
    }
    scheduled(site, 0, {"catalog": "lake", "tables": tables})
    engine.statements.clear()
    assert (scheduled(site, 15).status, last_run()) == (0, (0, 12))
    assert sum("LAST_CHANGE" in sql for sql in engine.statements) == 6


@only("databricks")
def test_maintenance_is_no_change_and_hides_none(engine, site, shop):
    before = versions(site)
    engine.insert("shop.b", COLUMNS, [(2, NOW)])
    engine.sql("OPTIMIZE lake.shop.a")
    for _ in range(25):
        engine.sql("VACUUM lake.shop.b")
    engine.statements.clear()
    after = versions(site)
    assert (after["a"] == before["a"], after["b"] == before["b"]) == (True, False)
    assert len(engine.statements) == 1


@only("databricks")
def test_the_catalog_is_read_in_pages_without_the_warehouse(engine, warehouse, shop):
    engine.create("hidden.c", COLUMNS)
    engine.service.page_size, engine.service.hidden_schemas = 1, {"hidden"}
    engine.service.formats["shop.b"] = "PARQUET"
    a, b = warehouse.describe("LAKE", None)
    assert [column.native for column in a.columns] == ["bigint", "timestamp"]
    assert "not a Delta table" in b.version.why_unknown
    assert engine.statements == []


@only("databricks")
def test_a_secret_that_may_not_list_tables_is_told_which_scope_it_needs(engine, site, shop):
    engine.service.scopes = ["sql"]
    site.connect(scope="sql")
    assert "`unity-catalog`" in scheduled(site, 0, SUITE).messages[0]["text"]
