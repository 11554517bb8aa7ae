"""With no state there is no last verdict, and no past."""

import pytest

OLD_BAD_ROW = """
    INSERT INTO silver.orders
    VALUES (1, 99, 'XX', NULL, -5, '2020-01-01', '2020-01-01')
"""


def run(laptop, *checks, suite=""):
    listed = "".join(f"\n      - {check}" for check in checks)
    return laptop.check(f"{suite}\ntables:\n  silver.orders:\n    checks:{listed}\n", "--no-state")


@pytest.mark.parametrize(
    "check",
    [
        "not_null: email",
        "not_null: {column: email, tolerance: 0.5%}",
        "unique: id",
        "range: {column: amount, min: 0}",
        "accepted_values: {column: region, values: [EU, US]}",
        "pattern: {column: region, regex: '^(EU|US)$'}",
        "expression: amount > 0",
        "references: {column: customer_id, to: silver.customers, to_column: id}",
        "sql: SELECT * FROM {rows} WHERE amount < 0",
    ],
)
def test_a_row_rule_judges_the_whole_table(laptop, orders, check):
    assert run(laptop, check).status == 0
    laptop.sql(OLD_BAD_ROW)
    ran = run(laptop, check)
    assert [(r["status"], r["metric_value"]) for r in ran.results] == [("FAILED", 1)]
    assert (ran.status, ran.messages) == (1, [])


def test_window_only_and_row_counts_keep_to_the_window(laptop, orders):
    laptop.sql(OLD_BAD_ROW)
    ran = run(laptop, "unique: {column: id, window_only: true}", "row_count")
    assert [(r["status"], r["metric_value"]) for r in ran.results] == [
        ("PASSED", 0),
        ("PASSED", 100),
    ]


@pytest.mark.parametrize("check", ["anomaly", "schema"])
def test_a_check_that_needs_a_past_is_skipped_and_says_so(laptop, orders, check):
    result = run(laptop, check).result(check)
    assert result["status"] == "SKIPPED"
    assert "needs a past" in result["details"]["summary"]


def test_a_declared_schema_needs_no_past(laptop, orders):
    assert run(laptop, "schema: [id]").result("schema")["status"] == "FAILED"


def test_nothing_is_stored(laptop, orders):
    before = sorted(laptop.folder.rglob("*")), laptop.lake.read_bytes()
    run(laptop, "unique: region", suite="results_table: true")
    (laptop.folder / "suite.yml").unlink()
    assert (sorted(laptop.folder.rglob("*")), laptop.lake.read_bytes()) == before


def test_stored_state_is_neither_read_nor_changed(laptop, orders):
    assert orders("unique: region").kinds == ["failure"]
    assert run(laptop, "unique: region").result("unique")["state_change"] == "NEW_FAILURE"
    assert run(laptop, "unique: id").status == 0
    assert orders("unique: region", minutes=1).result("unique")["state_change"] == "STILL_FAILING"
