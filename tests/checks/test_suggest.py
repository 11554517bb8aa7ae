import pytest
import yaml

from tests.support import NOW, tablewatch

NIGHTS = """
    SELECT range AS id, 10.0 + range % 9 AS amount,
        TIMESTAMP '2026-03-10 03:00' - INTERVAL (range // 200) DAY AS loaded_at
    FROM range(7000)
"""
LAST_NIGHT = "WHERE loaded_at > '2026-03-10'"


@pytest.fixture
def shop(laptop):
    laptop.sql(f"""
        CREATE TABLE silver.orders AS SELECT
            range AS order_id,
            hash(range) % 500 AS customer_id,
            ['new', 'paid', 'no', '007', 'it''s # 1'][range % 5 + 1] AS status,
            CASE WHEN range % 10 > 0 THEN 'note ' || range % 900 END AS note,
            range % 70 + 0.5 AS "unit price",
            TIMESTAMP '2026-03-10 11:59:50' - INTERVAL (range * 20) SECOND AS loaded_at,
            CAST(loaded_at + INTERVAL 9 DAY AS DATE) AS due_on
        FROM range(9000);
        CREATE TABLE silver.nightly AS {NIGHTS};
        CREATE TABLE silver."odd [names]: *" AS
        SELECT range AS id, E'a\\nb' || range % 2 AS "x: y" FROM range(30);
        CREATE TABLE silver.empty (id INTEGER, created_at TIMESTAMP);
        CREATE TABLE bronze.other (id INTEGER)
    """)
    return laptop


def suggest(laptop, *arguments):
    return tablewatch("suggest", *arguments, "--duckdb", laptop.lake, "--now", NOW.isoformat())


def drafted(laptop, *arguments):
    return yaml.safe_load(suggest(laptop, *arguments).stdout)


def failed(ran):
    return {result["check_type"] for result in ran.results if result["status"] == "FAILED"}


def test_a_suggested_suite_passes_today_and_covers_later_tables(shop):
    text = suggest(shop, "silver").stdout
    shop.sql(f"CREATE TABLE silver.later AS {NIGHTS}")
    ran = shop.check(text)
    assert ran.status == 0
    assert {table for table, _ in ran.verdicts} == {
        f"silver.{name}" for name in ("orders", "nightly", "odd [names]: *", "empty", "later")
    }
    for kind in ("cadence", "volume", "drift", "schema"):
        assert ran.result(kind, "silver.later")["status"] == "PASSED"
    assert not {"anomaly", "row_count", "freshness"} & {kind for _, kind in ran.verdicts}


@pytest.mark.parametrize(
    ("fault", "kind"),
    [
        ("UPDATE silver.orders SET order_id = 8000 WHERE order_id = 1", "unique"),
        ("UPDATE silver.orders SET customer_id = NULL WHERE order_id = 1", "not_null"),
        ("UPDATE silver.orders SET status = 'lost' WHERE order_id = 1", "accepted_values"),
        ('UPDATE silver.orders SET "unit price" = -1 WHERE order_id = 1', "range"),
        (f"DELETE FROM silver.nightly {LAST_NIGHT}", "cadence"),
        (f"DELETE FROM silver.nightly {LAST_NIGHT} AND id % 2 = 0", "volume"),
        (f"UPDATE silver.nightly SET amount = amount * 100 {LAST_NIGHT}", "drift"),
    ],
)
def test_it_catches_a_fault_planted_afterwards(shop, fault, kind):
    text = suggest(shop, "silver", "--no-backtest").stdout
    shop.sql(fault)
    assert failed(shop.check(text)) == {kind}


def test_rules_that_hold_only_by_chance_are_left_out(laptop):
    laptop.sql(f"""
        CREATE TABLE silver.t AS SELECT *,
            id + 7 AS visit_no,
            CASE WHEN id % 700 = 0 THEN 'rare' ELSE 'common' END AS kind,
            CASE WHEN id < 1000 THEN 'v2' ELSE 'v1' END AS release,
            monthname(loaded_at) AS month_name,
            CAST(5 + id % 20 AS DOUBLE) AS reading,
            CAST(CASE WHEN id = 9 THEN 'NaN' ELSE '1' END AS DOUBLE) AS cost
        FROM ({NIGHTS});
        CREATE TABLE silver.few AS SELECT 'x' AS name, range AS customer_id FROM range(50)
    """)
    tables = drafted(laptop, "--no-backtest")["tables"]
    assert "silver.few" not in tables
    unique, never_null, *others = tables["silver.t"]["checks"]
    assert unique == {"unique": "id"}
    assert "reading" not in never_null["not_null"]
    assert others == [{"range": {"column": "amount", "min": 0}}]


def test_what_would_have_kept_alerting_is_left_out(laptop):
    laptop.sql(f"""
        CREATE TABLE silver.t AS SELECT *, amount AS fee FROM ({NIGHTS});
        UPDATE silver.t SET fee = fee * 100 WHERE id // 200 IN (3, 8);
        DELETE FROM silver.t WHERE id // 200 IN (5, 10) AND id % 4 > 0;
        DELETE FROM silver.t WHERE id // 200 = 12
    """)
    text = suggest(laptop).stdout
    entry = yaml.safe_load(text)["tables"]["silver.t"]
    assert sorted(entry["without"]) == ["drift", "volume"]
    assert entry["checks"][-1] == {"drift": {"exclude": ["fee"]}}
    assert "# `cadence` would have alerted once, on 26 Feb" in text
    ran = laptop.check(text)
    assert ran.result("drift")["details"]["summary"].startswith("3 columns as usual")
    assert {"cadence", "volume"} & {kind for _, kind in ran.verdicts} == {"cadence"}


def test_it_runs_daily_only_where_looking_costs_and_all_loads_are_nightly(shop):
    assert drafted(shop, "silver.nightly", "--no-backtest")["every"] == "1h"
    shop.sql("CREATE VIEW bronze.nights AS FROM silver.nightly")
    suite = drafted(shop, "bronze", "--no-backtest")
    assert (suite.get("every"), suite["at"]) == (None, "06:00")
    assert shop.check(suggest(shop, "bronze", "--no-backtest").stdout).status == 0
    assert failed(shop.check(minutes=18 * 60)) == {"cadence"}
    assert drafted(shop, "bronze", "silver.orders", "--no-backtest")["every"] == "1h"


def test_a_temporary_table_of_dbt_gets_no_drift(shop):
    shop.sql("CREATE TABLE bronze.other__dbt_tmp (id INTEGER)")
    ran = shop.check(suggest(shop, "bronze").stdout)
    assert {table for table, _ in ran.verdicts} == {"bronze.other"}


@pytest.mark.parametrize(
    ("change", "kinds"),
    [
        ("* FROM silver.orders", set()),
        ("* REPLACE (order_id // 2 AS order_id) FROM silver.orders", {"unique"}),
        ("* REPLACE (if(order_id % 2, note, NULL) AS note) FROM silver.orders", {"not_null"}),
        ("* FROM silver.orders LIMIT 2000", {"row_count"}),
        ("*, 1 AS extra FROM silver.orders", {"schema"}),
    ],
)
def test_a_file_gets_a_verdict_on_all_its_rows_with_no_state(shop, change, kinds):
    shop.sql("COPY silver.orders TO 'orders.csv'")
    assert tablewatch("suggest", "--file", "orders.csv", "-o", "orders.yml").status == 0
    shop.sql(f"COPY (SELECT {change}) TO 'orders.csv'")
    assert failed(tablewatch("check", "orders.yml", "--file", "orders.csv", "--json")) == kinds


def test_a_table_that_cannot_be_read_does_not_stop_the_others(shop):
    shop.sql("CREATE VIEW silver.broken AS FROM bronze.other; DROP TABLE bronze.other")
    text = suggest(shop, "silver", "--no-backtest").stdout
    assert "# silver.broken: could not be profiled" in text
    assert "silver.orders:" in text


def test_tables_are_profiled_some_at_a_time(shop, monkeypatch):
    whole = suggest(shop, "--no-backtest").stdout
    monkeypatch.setattr("tablewatch.checks.tools.suggest._TABLES_AT_ONCE", 2)
    assert suggest(shop, "--no-backtest").stdout == whole


def test_it_never_overwrites_a_file(shop):
    assert suggest(shop, "bronze", "-o", "new/suite.yml").status == 0
    written = (shop.folder / "new/suite.yml").read_text()
    assert suggest(shop, "silver", "-o", "new/suite.yml").status == 2
    assert (shop.folder / "new/suite.yml").read_text() == written


def test_a_pattern_that_matches_nothing_is_refused(shop):
    ran = suggest(shop, "gold")
    assert (ran.status, "`gold.*` matches no table" in ran.stderr) == (2, True)
