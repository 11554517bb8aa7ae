"""`where`, missing values, inverted rules, open bounds, lengths and declared schemas."""

import pytest

from tablewatch.checks.kinds import decode_check
from tablewatch.config import nodes

BLANKS = """
    UPDATE silver.orders SET email = ['', 'N/A', '  ', NULL, 'N/A'][id + 1], customer_id = -1
    WHERE id < 5
"""


@pytest.mark.parametrize("rows", ["", "time_column: null"])
def test_each_option_changes_which_rows_are_bad(laptop, orders, rows):
    laptop.sql(BLANKS)
    expected = {
        "not_null: {column: email, missing: ['', N/A, null]}": 4,
        r"not_null: {column: email, missing_regex: '^\s*$'}": 3,
        "not_null: {columns: [email, customer_id], missing: [N/A, -1]}": 5,
        "not_null: {column: email, missing: [N/A], where: id > 2}": 2,
        "unique: {column: email, missing: [N/A]}": 0,
        "unique: {column: customer_id, where: id < 3}": 2,
        "pattern: {column: email, regex: '@', missing: [N/A]}": 2,
        "pattern: {column: email, regex: ^user9, invert: true}": 11,
        "length: {column: email, min: 1, max: 17}": 91,
        "length: {column: id, max: 1}": 90,
        "range: {column: customer_id, min: 0, missing: [-1]}": 0,
        "range: {column: id, above: 0, below: 99}": 2,
        "range: {column: placed_at, above: 2026-03-10}": 100,
        "range: {column: placed_at, above: 2026-03-09, below: 2026-03-11}": 0,
        "accepted_values: {column: region, values: [US], invert: true}": 50,
        "references: {column: customer_id, to: silver.customers, to_column: id, missing: [-1]}": 0,
        "references: {column: id, to: '{schema}.customers', invert: true}": 10,
        "expression: {rule: CAST(email AS INT) > 0, where: email IS NULL}": 0,
        "sql: {query: 'SELECT 1 FROM {rows} AS o', where: id < 7}": 7,
        "row_count: {where: region = 'EU' OR id = 1}": 51,
    }
    results = orders(*expected, table=rows).results
    assert dict(zip(expected, (r["metric_value"] for r in results), strict=True)) == expected


def test_a_percentage_is_of_the_rows_that_meet_both_filters(laptop, orders):
    laptop.sql(BLANKS)
    check = "not_null: {column: email, where: id < 10 OR id > 50, tolerance: 9%}"
    result = orders(check, table="where: id < 20 OR id = 30").result("not_null")
    assert result["details"]["summary"].startswith("where id < 10 OR id > 50, 1 of 10 rows")


@pytest.mark.parametrize("rows", ["", "time_column: null"])
def test_rows_that_no_longer_meet_the_filter_are_fixed(laptop, orders, rows):
    check = "not_null: {column: email, where: region = 'XX'}"
    orders(check, table=rows)
    laptop.sql("UPDATE silver.orders SET region = 'XX', email = NULL WHERE id = 1")
    assert orders(check, table=rows, minutes=1).kinds == ["failure"]
    laptop.sql("ALTER TABLE silver.orders RENAME TO kept")
    laptop.sql("CREATE TABLE silver.orders AS FROM silver.kept LIMIT 0")
    assert orders(check, table=rows, minutes=2).kinds == []
    laptop.sql("INSERT INTO silver.orders SELECT * REPLACE ('EU' AS region) FROM silver.kept")
    assert orders(check, table=rows, minutes=3).kinds == ["resolved"]


def test_a_filter_that_reads_the_clock_is_never_skipped(laptop, orders):
    orders("not_null: {column: email, where: placed_at < now()}")
    (plan,) = laptop.run("plan", "suite.yml", minutes=1).json["plans"]
    assert plan["never_skipped"] == {"silver.orders": "its SQL reads the clock"}


@pytest.mark.parametrize(("skips", "status"), [("true", "SKIPPED"), ("false", "PASSED")])
def test_an_empty_table_can_be_judged(laptop, orders, skips, status):
    laptop.sql("DELETE FROM silver.orders; DELETE FROM bronze.orders")
    checks = "not_null: id", "unique: {column: id, tolerance: below 1%}", "reconcile: bronze"
    ran = orders(*checks, suite=f"skip_empty: {skips}\ntime_column: null")
    assert [result["status"] for result in ran.results] == [status] * 3


@pytest.mark.parametrize(("allows", "status"), [("true", "PASSED"), ("false", "FAILED")])
def test_a_row_in_the_future_can_count_as_fresh(laptop, orders, allows, status):
    laptop.sql("UPDATE silver.orders SET placed_at = '2031-01-01' WHERE id = 1")
    ran = orders(f"freshness: {{column: placed_at, max_minutes: 1, allow_future: {allows}}}")
    assert ran.result("freshness")["status"] == status


@pytest.mark.parametrize(
    ("options", "summary"),
    [
        ("forbidden: ['E*', ssn]", "forbidden email"),
        ("forbidden: ['E*'], exact_names: true", "7 columns, as declared"),
        ("columns: [ID], exact_names: true", "dropped ID"),
        ("columns: {id: integer, region: string, email: varchar(18)}", "7 columns, as declared"),
        ("columns: {id: integer}, exact_types: true", "retyped id from integer to BIGINT"),
        ("columns: {id: int8, amount: numeric}, exact_types: true", "7 columns, as declared"),
        ("columns: {amount: numeric(9)}", "retyped amount from numeric(9) to DECIMAL(10,2)"),
        ("columns: {placed_at: [date, timestamp]}", "7 columns, as declared"),
    ],
)
def test_a_schema_is_as_strict_as_it_is_declared(orders, options, summary):
    ran = orders(f"schema: {{{options}, allow_added: true}}")
    assert ran.result("schema")["details"]["summary"] == summary


def test_a_digest_depends_on_neither_defaults_nor_lines():
    def digest(text):
        return decode_check(nodes.parse(text.encode(), "suite.yml")).options_digest

    plain = "pattern: {column: a, regex: b%s}"
    assert digest(plain % "") == digest(plain % ", invert: false, where: null, missing: null")
    nested = "threshold: {metric: bad_rows, rules: [not_null: a], max: 1, critical: {max: 2}}"
    assert digest(nested) == digest(f"\n\n{nested}") != digest(nested.replace(": a", ": b"))
