"""A suite gives the same verdicts and figures on every engine."""

import json
import re
import time
from datetime import date, timedelta
from decimal import Decimal
from functools import partial

import pytest

from tablewatch.checks.kinds import KINDS
from tests.engines.standins.engine import CLOUDS, only
from tests.support import NOW

AT = "silver_processed_timestamp"


def ago(minutes):
    return NOW - timedelta(minutes=minutes)


def suite(table, checks, **settings):
    return json.dumps({"catalog": "lake", "tables": {table: {"checks": checks, **settings}}})


def figures(ran):
    """By each check's name, or else its table and type."""
    return {
        json.loads(r["details"]).get("name") or (r["table_name"], r["check_type"]): (
            r["status"],
            r["metric_value"],
        )
        for r in ran.results
    }


ORDERS = {
    AT: "timestamptz",
    "placed": "timestamp",
    "id": "int",
    "customer": "int",
    "status": "text",
    "amount": "decimal",
    "weight": "float",
}
ORDER_ROWS = [
    (ago(at), ago(at + delay).replace(tzinfo=None), *rest)
    for at, delay, *rest in [
        (5, 1, 1, 10, "new", Decimal("10.50"), 1.5),
        (10, 2, 2, 10, "paid", Decimal("-1.00"), float("nan")),
        (15, 3, 2, 11, "lost", Decimal("3.25"), 2.5),
        (20, 40, 3, 99, None, None, None),
        (30, 0, 3, 98, "at the window's open end", Decimal(-5), -1.0),
        (-1, 0, 3, 97, "after now", Decimal(-5), -1.0),
    ]
]
# A check that passes, a check that fails, and the figure of the one that fails.
KIND_CASES = {
    "not_null": ({"column": "id"}, {"columns": ["id", "status"]}, 1),
    "unique": ({"columns": ["id", "customer"]}, {"column": "id"}, 2),
    "accepted_values": (
        {"column": "status", "values": ["new", "paid", "lost"]},
        {"column": "status", "values": ["new", "PAID"], "samples": ["id", "placed", "amount"]},
        2,
    ),
    "range": ({"column": "amount", "min": -1, "max": 10.5}, {"column": "weight", "min": 0}, 1),
    "pattern": ({"column": "status", "regex": "^[a-z]+$"}, {"column": "status", "regex": "w"}, 2),
    "length": ({"column": "status", "min": 3, "max": 4}, {"column": "status", "max": 3}, 2),
    "threshold": (
        {"metric": "avg", "column": "amount", "min": 4.25, "max": 4.25},
        {"metric": "sum", "column": "amount", "below": 12.75},
        12.75,
    ),
    "expression": ({"rule": "id < customer"}, {"rule": "amount > 0"}, 1),
    "references": (
        {"column": "id", "to": "bronze.orders"},
        {"column": "customer", "to": "silver.customers", "to_column": "id"},
        1,
    ),
    "sql": (
        {"query": "SELECT id FROM {rows} AS o WHERE id > 3"},
        {"query": "SELECT id FROM {table} GROUP BY id HAVING COUNT(*) > 1"},
        2,
    ),
    "row_count": ({"min": 4, "max": 4}, {"min": 5}, 4),
    "freshness": ({"max_minutes": 5}, {"max_minutes": 4}, 5),
    "latency": (
        {"from": "placed", "percentile": 75, "max_minutes": 3},
        {"from": "placed", "max_minutes": 39},
        40,
    ),
    "record_ratio": ({"to": "bronze", "min": 0.8}, {"to": "bronze"}, 0.8),
    "reconcile": (
        {"to": "bronze", "metric": "max", "column": "id"},
        {"to": "bronze", "metric": "sum", "column": "id"},
        1,
    ),
    "schema": (
        {"columns": {"id": "integer", "amount": "decimal", AT: "timestamp"}, "allow_added": True},
        {"columns": {"status": "integer"}, "allow_added": True},
        1,
    ),
}


def test_every_kind_passes_and_fails_alike(engine, site):
    assert {*KIND_CASES, "anomaly", "cadence", "volume", "drift"} == set(KINDS.classes)
    engine.create("silver.orders", ORDERS, ORDER_ROWS)
    engine.create("silver.customers", {"id": "int"}, [(10,), (11,), (11,), (None,)])
    raw = {"bronze_processed_timestamp": "timestamptz", "id": "int"}
    engine.create("bronze.orders", raw, [(ago(9), n) for n in (1, 1, 2, 2, 3)])
    checks = [
        {kind: options | {"name": f"{kind} {outcome}"}}
        for kind, (passing, failing, _) in KIND_CASES.items()
        for outcome, options in (("passes", passing), ("fails", failing))
    ]
    found = figures(site.check(suite("silver.orders", checks)))
    assert {kind: (found[f"{kind} passes"][0], *found[f"{kind} fails"]) for kind in KIND_CASES} == {
        kind: ("PASSED", "FAILED", pytest.approx(case[2])) for kind, case in KIND_CASES.items()
    }


MISSING = {"column": "status", "missing": ["lost", "it's\\"], "missing_regex": "^p"}
RULES = [{"not_null": "status"}, {"range": {"column": "amount", "above": -1}}]
OTHER_TABLE = "SELECT COUNT(*) FROM {rows} AS o JOIN {schema}.customers AS c ON c.id = o.customer"
OPTION_CASES = [
    ("threshold", {"aggregate": "MAX(LENGTH(status)) * 2", "max": 8}, "OK", 8),
    ("threshold", {"aggregate": "COUNT(*)", "whole_table": True, "max": 5}, "WARNING", 6),
    ("threshold", {"aggregate": "SUM(amount)", "rules": RULES, "min": 13.75}, "OK", 13.75),
    ("threshold", {"query": OTHER_TABLE, "above": 4}, "WARNING", 4),
    ("threshold", {"query": "SELECT MIN(id) > 0 FROM {table}", "min": 1}, "OK", 1),
    ("threshold", {"metric": "percentile", "column": "customer", "max": 10}, "OK", 10),
    (
        "threshold",
        {"metric": "bad_pct", "rules": RULES, "max": 5, "critical": {"max": 49}},
        "CRITICAL",
        50,
    ),
    ("threshold", {"metric": "min", "column": "amount", "rules": RULES, "min": 0}, "OK", 3.25),
    ("not_null", MISSING | {"critical": 3}, "WARNING", 3),
    ("not_null", MISSING | {"critical": "below 75%"}, "CRITICAL", 3),
    ("unique", {"column": "customer", "missing": [10]}, "OK", 0),
    ("unique", {"column": "id", "where": "customer < 90"}, "WARNING", 1),
    ("length", MISSING | {"min": 4}, "WARNING", 1),
    ("pattern", {"column": "status", "regex": "^p", "invert": True}, "WARNING", 1),
    ("accepted_values", {"column": "id", "values": [2], "invert": True}, "WARNING", 2),
    (
        "references",
        {"column": "customer", "to": "{schema}.customers", "to_column": "id", "invert": True},
        "WARNING",
        3,
    ),
    ("row_count", {"where": "amount > 0", "min": 3, "critical": {"min": 1}}, "WARNING", 2),
    ("freshness", {"max_minutes": 1, "allow_future": True}, "OK", 0),
    (
        "schema",
        {
            "columns": {"status": ["int", "varchar", "text"]},
            "forbidden": ["AMOUN*"],
            "allow_added": True,
            "exact_types": True,
        },
        "WARNING",
        1,
    ),
]


def test_the_options_of_checks_work_alike(engine, site):
    engine.create("silver.orders", ORDERS, ORDER_ROWS)
    engine.create("silver.customers", {"id": "int"}, [(10,), (11,), (11,), (None,)])
    checks = [{kind: given | {"name": str(n)}} for n, (kind, given, *_) in enumerate(OPTION_CASES)]
    results = site.check(suite("silver.orders", checks)).results
    assert [r["details"] for r in results if r["status"] not in ("PASSED", "FAILED")] == []
    assert [(r["severity"], r["metric_value"]) for r in results] == [c[2:] for c in OPTION_CASES]


def test_an_anomaly_is_found_from_the_tables_own_past_in_each_segment(engine, site):
    columns = {AT: "timestamptz", "region": "text", "amount": "int"}
    rows = [
        (ago(60 * hour + 5), region, 125 if (hour, region) == (0, "EU") else 100)
        for hour in range(24 * 15)
        for region in ("EU", None)
    ]
    engine.create("silver.sales", columns, rows)
    check = {"anomaly": {"metric": "avg", "column": "amount", "by": "region"}}
    entry = json.loads(suite("silver.sales", [check], thresholds={"window_minutes": 60}))
    ran = site.check(json.dumps(entry | {"every": "1h"}))
    found = {
        json.loads(r["details"])["segment"]: (r["status"], r["metric_value"]) for r in ran.results
    }
    assert found == {"EU": ("FAILED", 125), "(null)": ("PASSED", 100)}


def test_the_standard_checks_are_exact_at_their_limits(engine, site):
    columns = {"bronze_processed_timestamp": "timestamptz", "id": "int", "_rescued_data": "text"}
    for table, good, bad in [("big", 1_999_997, 3), ("edge", 99, 1), ("empty", 0, 0)]:
        engine.create(f"bronze.{table}", columns, [(ago(1), None, "{}")] * bad)
        engine.repeat(f"bronze.{table}", columns, (ago(1), 1, None), good)
    ran = site.check("""
        catalog: lake
        bronze_tables: [big, edge, empty, "nothing_*"]
        bronze_null_columns: [id]
        thresholds: {null_pct: 1, corrupt_pct: 0.5}
        tables:
          bronze.big: {thresholds: {null_pct: 0}}
    """)
    assert figures(ran) == {
        ("bronze.big", "bronze_row_count"): ("PASSED", 2_000_000),
        ("bronze.big", "null_values_bronze"): ("FAILED", 0.00015),
        ("bronze.big", "corrupt_records"): ("PASSED", 0.00015),
        ("bronze.edge", "bronze_row_count"): ("PASSED", 100),
        ("bronze.edge", "null_values_bronze"): ("PASSED", 1),
        ("bronze.edge", "corrupt_records"): ("FAILED", 1),
        ("bronze.empty", "bronze_row_count"): ("FAILED", 0),
        ("bronze.empty", "null_values_bronze"): ("SKIPPED", None),
        ("bronze.empty", "corrupt_records"): ("SKIPPED", None),
        ("bronze.nothing_*", "tables"): ("ERROR", None),
    }


def test_names_and_values_are_taken_as_people_type_them(engine, site):
    columns = {"values": "text", "unit price": "decimal", "Größe": "float", "select": "text"}
    texts = ["no", "on", "007", "1.10", "it's", "a\\b", "7"]
    rows = [(text, Decimal(1), float("inf") if text == "7" else 1.0, None) for text in texts]
    engine.create("Shop.select", columns, rows)
    ran = site.check(
        r"""
        catalog: lake
        tables:
          shop.SELECT:
            time_column: null
            checks:
              - accepted_values: {column: values, values: [no, on, 007, 1.10, "it's", 'a\b']}
                name: a
              - range: {column: Unit Price, min: 1, name: b}
              - range: {column: Größe, max: 1, name: c, samples: [Größe, unit price]}
              - not_null: {column: select, name: d}
    """
    )
    assert figures(ran) == {
        "a": ("FAILED", 1),
        "b": ("PASSED", 0),
        "c": ("FAILED", 1),
        "d": ("FAILED", 7),
    }


def test_a_metric_or_sample_of_any_type_is_valid_json(engine, site):
    columns = {"size": "float", "price": "decimal", "day": "date", "raw": "bytes"}
    engine.create("silver.odd", columns, [(float("inf"), Decimal("1.25"), NOW.date(), b"\xff")])
    checks = [
        {"range": {"column": "size", "max": 1, "samples": list(columns)}},
        {"reconcile": {"to": "silver.odd", "metric": "max", "column": "size"}},
    ]
    ran = site.check(suite("silver.odd", checks, time_column=None))
    strictly = partial(json.loads, parse_constant=pytest.fail)
    sampled, _ = (strictly(result["details"]) for result in strictly(ran.stdout)["results"])
    sample = r"size: inf\w*, price: 1\.250*, day: 2026-03-10, raw: ff"
    assert re.fullmatch(sample, sampled["private"][0], re.I)


def test_a_broken_check_costs_no_other_check_its_verdict(engine, site):
    for table in ("a", "b"):
        engine.create(f"silver.{table}", {AT: "timestamptz", "id": "int"}, [(ago(1), 1)])
    ran = site.check("""
        catalog: lake
        silver_tables: [a, b, gone]
        tables:
          absent.table: {checks: [row_count]}
          silver.a:
            checks:
              - unique: {column: gone, name: column}
              - expression: {rule: nonesuch > 0, name: rule}
              - unique: {column: id, name: sound}
    """)
    assert {key: status for key, (status, _) in figures(ran).items()} == {
        ("silver.a", "silver_row_count"): "PASSED",
        ("silver.b", "silver_row_count"): "PASSED",
        ("silver.gone", "silver_row_count"): "ERROR",
        ("absent.table", "row_count"): "ERROR",
        "column": "ERROR",
        "rule": "ERROR",
        "sound": "PASSED",
    }


@pytest.fixture
def host_in_los_angeles():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "America/Los_Angeles")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.usefixtures("host_in_los_angeles")
def test_each_kind_of_time_column_gives_the_same_window_in_any_zone(engine, site):
    minutes = (-1, 7, 29, 30, 600)
    in_tokyo = [((ago(m) + timedelta(hours=9)).replace(tzinfo=None),) for m in minutes]
    engine.create("silver.instant", {AT: "timestamptz"}, [(ago(m),) for m in minutes])
    engine.create("silver.reading", {AT: "timestamp"}, in_tokyo)
    engine.create("silver.day", {AT: "date"}, [(date(2026, 3, d),) for d in (9, 10, 10, 11)])
    engine.create("silver.stale", {AT: "timestamp"}, in_tokyo[-1:])
    ran = site.check(suite("silver.*", ["row_count", {"freshness": 60}], timezone="Asia/Tokyo"))
    found = {(table.lower(), kind): value for (table, kind), (_, value) in figures(ran).items()}
    expected = {"instant": (2, 7), "reading": (2, 7), "day": (2, 0), "stale": (0, 600)}
    for table, values in expected.items():
        assert (
            tuple(found[f"silver.{table}", kind] for kind in ("row_count", "freshness")) == values
        )


def test_fields_within_a_column_are_checked(engine, site):
    rows = [({"id": 1},), ({"id": 1},), ({"id": None},), ({"id": 5},)]
    engine.create("silver.events", {"payload": {"id": "int"}}, rows)
    checks = [
        {"unique": {"column": "payload.id", "name": "unique"}},
        {"not_null": {"column": "payload.id", "name": "null"}},
        {"accepted_values": {"column": "payload.id", "values": [1], "name": "values"}},
    ]
    found = figures(site.check(suite("silver.events", checks, time_column=None)))
    assert found == dict.fromkeys(("unique", "null", "values"), ("FAILED", 1))


def test_a_column_named_like_its_table_is_the_column(engine, site):
    engine.create("silver.status", {"status": "text"}, [("a",), (None,)])
    ran = site.check(suite("silver.status", [{"not_null": "status"}], time_column=None))
    assert list(figures(ran).values()) == [("FAILED", 1)]


@pytest.mark.parametrize("rule", ["1 = 1; DROP TABLE silver.a", "1 = 1) OR (1 = 1"])
def test_sql_that_is_not_one_expression_is_refused_before_anything_runs(site, rule):
    ran = site.check(suite("silver.a", ["row_count"], where=rule))
    assert ran.status == 2
    assert "one read-only expression" in ran.stderr


@only(*CLOUDS)
def test_500_tables_take_at_most_40_statements(engine, site):
    """With every window empty, which makes freshness look further back too."""
    engine.create_many([f"silver.t{n}" for n in range(500)], {AT: "timestamptz", "id": "int"})
    ran = site.check("""
        catalog: lake
        silver_tables: ["*"]
        silver_null_columns: [id]
        tables: {"silver.*": {checks: [{freshness: 5}]}}
    """)
    assert sorted(ran.verdicts.values()) == ["FAILED"] * 1000 + ["SKIPPED"] * 500
    assert len(engine.statements) <= 40
