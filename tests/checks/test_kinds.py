import pytest

from tests.support import NOW, tablewatch

SOME = "WHERE id < 3"


@pytest.mark.parametrize(
    ("check", "fault", "value"),
    [
        ("not_null: email", f"UPDATE silver.orders SET email = NULL {SOME}", 3),
        ("not_null: [id, email]", f"UPDATE silver.orders SET email = NULL, id = NULL {SOME}", 3),
        (
            r"pattern: {column: email, regex: '^\w+@example\.com$'}",
            f"UPDATE silver.orders SET email = email || 'x' {SOME}",
            3,
        ),
        ("expression: amount > id", f"UPDATE silver.orders SET amount = -1 {SOME}", 3),
        (
            "references: {column: customer_id, to: silver.customers, to_column: id}",
            "DELETE FROM silver.customers WHERE id = 4; INSERT INTO silver.customers "
            "VALUES (NULL, 'nobody'), (5, 'twice')",
            10,
        ),
        (
            "references: {columns: [id, region], to: bronze}",
            f"UPDATE bronze.orders SET region = 'UK' {SOME}",
            3,
        ),
        (
            "sql: SELECT id FROM {table} WHERE amount < 0; -- refunds",
            f"UPDATE silver.orders SET amount = -1 {SOME}",
            3,
        ),
        ("row_count: {min: 98, max: 100}", f"DELETE FROM silver.orders {SOME}", 97),
        ("row_count: {max: 100}", f"INSERT INTO silver.orders FROM silver.orders {SOME}", 103),
        ("row_count", "DELETE FROM silver.orders", 0),
        ("record_ratio: {min: 0.98}", f"DELETE FROM silver.orders {SOME}", 0.97),
        ("record_ratio", "INSERT INTO silver.orders FROM silver.orders", 2),
        ("reconcile: bronze.orders", f"DELETE FROM bronze.orders {SOME}", 3),
        (
            "reconcile: {to: bronze, metric: sum, column: amount}",
            "UPDATE bronze.orders SET amount = amount + 0.01 WHERE id = 7",
            0.01,
        ),
        (
            "latency: {from: placed_at, max_minutes: 95}",
            "UPDATE silver.orders SET placed_at = placed_at - INTERVAL 30 SECOND",
            95.5,
        ),
    ],
)
def test_a_check_passes_on_good_data_and_measures_its_fault(laptop, orders, check, fault, value):
    kind = check.partition(":")[0]
    assert orders(check).result(kind)["status"] == "PASSED"
    laptop.sql(fault)
    ran = laptop.check(minutes=1)
    assert ran.result(kind)["status"] == "FAILED"
    assert ran.result(kind)["metric_value"] == pytest.approx(value)
    assert ran.kinds == ["failure"]


def test_rules_about_values_ignore_nulls(laptop, orders):
    laptop.sql("UPDATE silver.orders SET email = NULL, customer_id = NULL, amount = NULL")
    ran = orders(
        "pattern: {column: email, regex: '@'}",
        "expression: amount > 0",
        "references: {column: customer_id, to: silver.customers, to_column: id}",
    )
    assert set(ran.verdicts.values()) == {"PASSED"}


def test_an_empty_window_gives_no_verdict(orders):
    ran = orders(
        "not_null: id",
        "record_ratio",
        "reconcile: bronze",
        "latency: {from: placed_at, max_minutes: 1}",
        minutes=600,
    )
    assert [result["status"] for result in ran.results] == ["SKIPPED"] * 4


def test_not_null_names_the_columns_at_fault(laptop, orders):
    laptop.sql(f"UPDATE silver.orders SET email = NULL {SOME}")
    details = orders("not_null: [id, email]").result("not_null")["details"]
    assert details["failing_columns"] == ["email"]


def test_references_compares_a_number_with_text(laptop, orders):
    laptop.sql("ALTER TABLE silver.customers ALTER id TYPE VARCHAR")
    laptop.sql("UPDATE silver.customers SET id = 'three' WHERE id = '3'")
    ran = orders("references: {column: customer_id, to: silver.customers, to_column: id}")
    assert ran.result("references")["metric_value"] == 10


@pytest.mark.parametrize(("options", "later"), [("", "FAILED"), ("window_only: true", "SKIPPED")])
def test_a_query_does_not_recover_when_its_rows_leave_the_window(orders, options, later):
    check = f"sql: {{query: 'SELECT * FROM {{rows}} AS recent WHERE id < 3', {options}}}"
    assert orders(check).result("sql")["metric_value"] == 3
    ran = orders(check, minutes=100)
    assert (ran.result("sql")["status"], ran.kinds) == (later, [])


def test_a_ratio_leaves_out_what_the_other_table_got_before_the_window(laptop, orders):
    laptop.sql("INSERT INTO bronze.orders SELECT 1, 'EU', 1, '2026-03-10 11:30' FROM range(50)")
    assert orders("record_ratio").result("record_ratio")["metric_value"] == 1


def test_latency_reads_a_local_time_against_an_instant(laptop):
    laptop.sql("""CREATE TABLE silver.t AS SELECT
        TIMESTAMP '2026-03-10 07:45' AS sent, TIMESTAMPTZ '2026-03-10 11:55Z' AS got""")
    ran = laptop.check("""
        tables:
          silver.t:
            time_column: got
            timezone: America/New_York
            checks: [latency: {from: sent, max_minutes: 10}]
    """)
    assert (ran.result("latency")["status"], ran.result("latency")["metric_value"]) == (
        "PASSED",
        10,
    )


@pytest.mark.parametrize(
    ("check", "cause"),
    [
        ("reconcile: gold.orders", "table `gold.orders` does not exist"),
        ("references: {column: email, to: silver.customers}", "in `silver.customers`, column"),
        ("record_ratio: silver.customers", "set `to_time_column`"),
        ("anomaly: {metric: avg, column: email}", "not a number"),
        ("latency: {from: email, max_minutes: 1}", "not a timestamp"),
        ("pattern: {column: email, regex: '('}", "the query failed"),
        ("sql: SELECT missing FROM {table}", "the query failed"),
        ("not_null: {column: id, by: missing}", "column `missing` does not exist"),
    ],
)
def test_a_check_that_cannot_run_is_the_only_error(orders, check, cause):
    broken, sound = orders(check, "unique: id").results
    assert (broken["status"], sound["status"]) == ("ERROR", "PASSED")
    assert cause in broken["details"]


@pytest.mark.parametrize(
    ("check", "cause"),
    [
        ("sql: DELETE FROM {table}", "one read-only query"),
        ("sql: SELECT 1; DROP TABLE silver.orders", "one read-only query"),
        ("expression: 1 = 1) OR (1 = 1", "read-only expression"),
        ("row_count: {min: 5, max: 1}", "nothing lies between"),
        ("anomaly: avg", "`avg` needs a `column`"),
        ("anomaly: {column: amount}", "`row_count` takes no `column`"),
        ("anomaly: {sensitivity: hihg}", "did you mean `high`"),
        ("latency: {from: a, percentile: 0.95, max_minutes: 1}", "out of 100"),
        ("references: {columns: [a, b], to: s.t, to_column: a}", "as many columns"),
        ("unique: {column: id, tolerance: 0.5}", "write a percentage"),
        ("unique: {column: id, tolerance: 120%}", "a number or a percentage"),
        ("schema: {by: region}", "takes no `by`"),
        ("row_count: {active_days: [mon, fry]}", "not `fry`"),
        ("row_count: {active_hours: 9am-5pm}", "such as 08:00-18:00"),
        ("row_count: {for: 0}", "at least 1"),
    ],
)
def test_a_mistake_in_a_check_is_refused_with_its_line(orders, check, cause):
    ran = orders(check)
    assert ran.status == 2
    assert "suite.yml:5" in ran.stderr
    assert cause in ran.stderr


class TestAnotherConnection:
    @pytest.fixture
    def check(self, laptop, orders):
        laptop.sql("""ATTACH 'shop.duckdb'; CREATE TABLE shop.main.sales AS
            SELECT amount AS total, silver_processed_timestamp AS sold_at FROM silver.orders""")
        laptop.write(
            "config/settings.yml",
            """
            connections:
              lake: {type: duckdb, path: lake.duckdb}
              shop: {type: duckdb, path: shop.duckdb}
            """,
        )
        laptop.write(
            "config/suites/orders.yml",
            """
            connection: lake
            tables:
              silver.orders:
                checks:
                  - unique: id
                  - reconcile: {connection: shop, to: main.sales, to_time_column: sold_at,
                                metric: sum, column: amount, to_column: total, tolerance: 1%}
            """,
        )
        return lambda: tablewatch("check", "--json", "--now", NOW.isoformat())

    @pytest.mark.parametrize(("lost", "status"), [(40, "PASSED"), (60, "FAILED")])
    def test_it_is_reconciled_within_the_tolerance(self, laptop, check, lost, status):
        laptop.sql(f"DELETE FROM silver.orders WHERE id = {lost}")
        result = check().result("reconcile")
        assert (result["status"], result["metric_value"]) == (status, lost + 0.25)

    def test_losing_it_leaves_the_other_checks_their_verdicts(self, laptop, check):
        (laptop.folder / "shop.duckdb").unlink()
        assert [result["status"] for result in check().results] == ["PASSED", "ERROR"]

    def test_an_unknown_one_is_a_config_error(self, laptop, check):
        suite = laptop.folder / "config/suites/orders.yml"
        suite.write_text(suite.read_text().replace("shop", "shopp"))
        assert "did you mean `shop`" in check().stderr
