import pytest

from tests.support import tablewatch


@pytest.fixture
def shop(laptop):
    for name in ("bronze.events", "silver.orders", "silver.prices", "silver.old", "silver.Zones"):
        laptop.sql(f"CREATE TABLE {name} (id INTEGER)")
    laptop.write(
        "config/suites/shop.yml",
        """
        auto: silver.o*
        exclude: [silver.old]
        tables:
          silver.orders: {without: volume, checks: [unique: id]}
          silver.missing: {checks: [unique: id]}
          bronze.events: {time_column: null}
        """,
    )
    laptop.write("config/watches/zones.yml", "{table: SILVER.zones, key: id}")
    return laptop


def test_the_unmonitored_come_first(shop):
    ran = shop.run("coverage")
    assert ran.status == 0
    assert [
        (t["table"], t["monitored"], t["suites"], t["watches"]) for t in ran.json["tables"]
    ] == [
        ("bronze.events", False, {}, []),
        ("silver.old", False, {}, []),
        ("silver.prices", False, {}, []),
        ("silver.Zones", True, {}, ["zones"]),
        ("silver.orders", True, {"shop": ["cadence", "schema", "unique"]}, []),
    ]


def test_it_prints_a_line_for_each_table(shop):
    ran = tablewatch("coverage", "--table", "o*", "--duckdb", shop.lake)
    assert ran.stdout.splitlines() == [
        "TABLE          MONITORED BY",
        "silver.old     nothing",
        "silver.orders  suite shop (cadence, schema, unique)",
        "1 of 2 tables monitored",
    ]
    assert shop.run("coverage", "--table", "gold.*").status == 2


def test_named_files_take_the_place_of_the_folder(shop):
    tables = shop.run("coverage", "config/watches/zones.yml").json["tables"]
    assert [t["table"] for t in tables if t["monitored"]] == ["silver.Zones"]


def test_without_config_nothing_is_monitored(laptop):
    laptop.sql("CREATE TABLE silver.t (id INTEGER)")
    assert [t["monitored"] for t in laptop.run("coverage").json["tables"]] == [False]


def test_a_connection_that_fails_does_not_hide_the_others(laptop):
    laptop.sql("CREATE TABLE silver.t (id INTEGER)")
    laptop.write(
        "config/settings.yml",
        """
        connections:
          gone: {type: duckdb, path: gone.duckdb}
          lake: {type: duckdb, path: lake.duckdb}
        """,
    )
    laptop.write("config/suites/elsewhere.yml", "{connection: gone, auto: '*'}")
    ran = tablewatch("coverage", "--json")
    assert (ran.status, [error["connection"] for error in ran.json["errors"]]) == (3, ["gone"])
    assert [(t["connection"], t["monitored"]) for t in ran.json["tables"]] == [("lake", False)]
    assert tablewatch("coverage", "--connection", "lake").status == 0
    assert "did you mean" in tablewatch("coverage", "--connection", "lak").stderr
