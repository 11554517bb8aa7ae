import json

import pytest

NO_NULLS = "not_null: email"
EMPTY = "DELETE FROM silver.orders"


def verdict(ran):
    (result,) = ran.results
    return result["status"], result["metric_value"]


@pytest.mark.parametrize(
    ("options", "status", "value"),
    [
        ("metric: avg, column: amount, min: 49.75, max: 49.75", "PASSED", 49.75),
        ("metric: avg, column: amount, above: 49.75", "FAILED", 49.75),
        ("metric: max, column: id, below: 99", "FAILED", 99),
        ("metric: distinct_count, column: region, min: 2, max: 2, invert: true", "FAILED", 2),
        ("metric: row_count, min: 1, max: 99, invert: true", "PASSED", 100),
        ("metric: null_pct, column: email, max: 0%", "PASSED", 0),
        ("metric: percentile, column: id, percentile: 95, max: 94", "PASSED", 94),
        ("aggregate: 'SUM(amount) / COUNT(*)', max: 49", "FAILED", 49.75),
        ("aggregate: COUNT(*) FILTER (WHERE id < 3) -- three, min: 3", "PASSED", 3),
        ("aggregate: 'AVG(CAST(''NaN'' AS DOUBLE))', min: 0, invert: true", "FAILED", None),
        ("query: 'SELECT COUNT(*) FROM {schema}.customers;', min: 10", "PASSED", 10),
        ("query: 'SELECT COUNT(*) FROM {rows} AS o', where: id < 5, min: 6", "FAILED", 5),
        ("query: 'SELECT MAX(id) = 99 FROM {table}', min: 1", "PASSED", 1),
        ("query: 'SELECT id FROM {table} WHERE id < 0', min: 1", "SKIPPED", None),
        ("query: 'SELECT id FROM {table}', min: 1", "ERROR", None),
        ("query: 'SELECT MAX(email) FROM {table}', min: 1", "ERROR", None),
    ],
)
def test_a_number_is_compared_with_its_bounds(orders, options, status, value):
    assert verdict(orders(f"threshold: {{{options}}}")) == (status, value)


@pytest.mark.parametrize("number", ["metric: sum, column: n", "aggregate: SUM(n)"])
def test_large_integers_are_compared_exactly(laptop, number):
    laptop.sql("CREATE TABLE silver.t AS SELECT 9007199254740993 AS n")
    suite = f"tables: {{silver.t: {{checks: [threshold: {{{number}, max: 9007199254740992}}]}}}}"
    assert laptop.check(suite).status == 1


@pytest.mark.parametrize("number", ["metric: sum, column: id", "aggregate: SUM(id)"])
def test_it_judges_the_window_of_each_segment(laptop, orders, number):
    laptop.sql("UPDATE silver.orders SET silver_processed_timestamp = '2020-01-01' WHERE id > 3")
    ran = orders(f"threshold: {{{number}, by: region, max: 3}}")
    found = {json.loads(r["details"])["segment"]: r["metric_value"] for r in ran.results}
    assert (found, ran.status) == ({"EU": 2, "US": 4}, 1)


def test_a_row_that_breaks_several_rules_counts_once_and_can_be_listed(laptop, orders):
    rules = "[range: {column: id, min: 10}, length: {column: email, min: 18}, expression: id < 99]"
    result = orders(f"threshold: {{metric: bad_pct, rules: {rules}, max: 10}}").result("threshold")
    assert (result["status"], result["metric_value"]) == ("FAILED", 11)
    assert len(laptop.sql(result["details"]["failing_rows_sql"])) == 11


@pytest.mark.parametrize(
    ("options", "usually", "when_judged"),
    [
        ("metric: row_count, min: 1", "FAILED", "FAILED"),
        ("metric: sum, column: id, min: 1", "SKIPPED", "SKIPPED"),
        ("aggregate: COUNT(id), min: 1", "FAILED", "FAILED"),
        ("query: 'SELECT SUM(id) FROM {table}', min: 1", "SKIPPED", "ERROR"),
        ("metric: null_pct, column: id, max: 1", "SKIPPED", "PASSED"),
        (f"metric: bad_pct, rules: [{NO_NULLS}], above: 0", "SKIPPED", "FAILED"),
    ],
)
def test_no_rows_give_a_verdict_only_where_there_is_a_value(
    laptop, orders, options, usually, when_judged
):
    laptop.sql(EMPTY)
    check = f"threshold: {{{options}}}"
    assert verdict(orders(check))[0] == usually
    assert verdict(orders(check, suite="skip_empty: false", minutes=1))[0] == when_judged


def test_a_value_that_may_be_a_rows_own_stays_out_of_the_summary(orders):
    ran = orders("threshold: {metric: max, column: amount, max: 5}")
    assert "99.25" not in ran.result("threshold")["details"]["summary"]
    assert "max of amount is 99.25" in ran.messages[0]["text"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("max: 1", "give one of `metric`, `aggregate` and `query`"),
        ("metric: avg, max: 1", "`avg` needs a `column`"),
        ("metric: row_count", "give `min`, `max` or both"),
        ("metric: row_count, min: 1, above: 1", "give `min` or `above`, not both"),
        ("metric: row_count, above: 1, max: 1", "nothing lies between"),
        ("metric: row_count, max: many", "`max` must be a number, not `many`"),
        ("metric: bad_rows, max: 1", "`bad_rows` needs `rules`"),
        ("metric: bad_rows, rules: [unique: id], max: 1", "`rules` takes not_null"),
        ("metric: bad_rows, rules: [not_null: {column: id, for: 2}], max: 1", "takes no option"),
        ("aggregate: '1); DROP TABLE t; SELECT (1', max: 1", "one read-only expression"),
        ("query: DELETE FROM t, max: 1", "one read-only query"),
        ("query: SELECT 1, where: id > 1, max: 1", "`where` applies to `{rows}`"),
    ],
)
def test_a_mistake_is_named(orders, options, cause):
    ran = orders(f"threshold: {{{options}}}")
    assert (ran.status, cause in ran.stderr, "suite.yml:5" in ran.stderr) == (2, True, True)


def test_an_unchanged_table_gives_the_verdicts_that_reading_it_would(laptop, orders):
    rules = "rules: [range: {column: id, min: 10}]"
    numbers = [
        "metric: avg, column: amount",
        "metric: percentile, column: id",
        f"metric: bad_pct, {rules}",
        f"aggregate: SUM(amount), {rules}, whole_table: true",
        "aggregate: SUM(amount), where: id < 9",
        "query: 'SELECT MAX(id) FROM {table}'",
    ]
    orders(*(f"threshold: {{{number}, max: 20, critical: {{max: 50}}}}" for number in numbers))
    for minutes in (1, 15, 30, 45):
        runs = [
            laptop.check(None, *arguments, minutes=minutes).results
            for arguments in (["--if-changed"], ["--state", f"fresh{minutes}"])
        ]
        skipped, read = ([(r["status"], r["metric_value"]) for r in run] for run in runs)
        assert skipped == read


def test_a_backtest_replays_a_metric(laptop, orders):
    rules = "[range: {column: id, min: 10}]"
    orders(f"threshold: {{metric: bad_rows, rules: {rules}, where: id > 2, max: 5}}")
    span = "--from", "2026-03-10T11:45", "--to", "2026-03-10T12:30", "--every", "15m"
    results = laptop.run("backtest", "suite.yml", *span).results
    assert [result["metric_value"] for result in results] == [0, 7, 7, 0]
