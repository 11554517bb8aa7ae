"""Every check kind, segments, anomalies, backtest and suggest, through each engine's own SQL."""

import json
from datetime import datetime, timedelta

import pytest

NOON = datetime(2026, 3, 10, 12)
HOUR, MINUTE = timedelta(hours=1), timedelta(minutes=1)
ORDERS = {
    "id": "int",
    "customer": "int",
    "region": "text",
    "e mail": "text",
    "amount": "decimal",
    "placed": "timestamp",
    "ts": "timestamptz",
}


def order(number, **changes):
    row = {
        "id": number,
        "customer": number % 3,
        "region": ["EU", "it's"][number % 2],
        "e mail": f"user{number}@example.com",
        "amount": number + 0.25,
        "placed": NOON - (5 + number) * MINUTE,
        "ts": NOON - 5 * MINUTE,
    }
    return tuple((row | changes).values())


@pytest.fixture
def check(site, engine):
    """Bronze has ten sound orders. Silver has eight of them, a faulty one, and an old one."""
    faulty = order(9, customer=77, amount=-1, region=None, **{"e mail": "nobody"})
    old = order(1, customer=88, ts=NOON - 9 * HOUR)
    engine.create("bronze.orders", ORDERS, map(order, range(1, 11)))
    engine.create("silver.orders", ORDERS, [*map(order, range(1, 9)), faulty, old])
    engine.create("silver.customers", {"id": "int"}, [(0,), (1,), (2,), (2,), (None,)])

    def check(*checks):
        listed = "".join(f"\n      - {check}" for check in checks)
        return site.check(
            f"catalog: lake\ntime_column: ts\ntables:\n  silver.orders:\n    checks:{listed}"
        )

    return check


def outcomes(results):
    return [(result["status"], result["metric_value"]) for result in results]


def details(result):
    return json.loads(result["details"])


def test_each_kind_measures_what_is_wrong(engine, check):
    amount = engine.quote("amount")
    expected = {
        "not_null: [id, region]": ("FAILED", 1),
        "not_null: {column: region, tolerance: 12%}": ("PASSED", 1),
        r"pattern: {column: e mail, regex: '^user\d+@'}": ("FAILED", 1),
        "pattern: {column: e mail, regex: 'o'}": ("PASSED", 0),
        f"expression: '{amount} > 0'": ("FAILED", 1),
        "references: {column: customer, to: silver.customers, to_column: id}": ("FAILED", 1),
        "references: {columns: [id, amount], to: bronze}": ("FAILED", 1),
        f"sql: 'SELECT * FROM {{rows}} AS o WHERE {amount} < 2'": ("FAILED", 2),
        f"sql: 'SELECT * FROM {{table}} WHERE {amount} < 2'": ("FAILED", 3),
        "row_count: {min: 9, max: 9}": ("PASSED", 9),
        "unique: {column: id, whole_table: true}": ("FAILED", 1),
        "latency: {from: placed, percentile: 50, max_minutes: 5}": ("PASSED", 5),
        "latency: {from: placed, percentile: 100, max_minutes: 5}": ("FAILED", 9),
        "record_ratio: {min: 0.95}": ("FAILED", 0.9),
        "reconcile: {to: bronze, metric: sum, column: amount}": ("FAILED", 20.5),
        "reconcile: {to: bronze, metric: distinct_count, column: region}": ("PASSED", 0),
        "schema: {columns: {id: number, region: text, ts: timestamp}, allow_added: true}": (
            "PASSED",
            0,
        ),
    }
    assert dict(zip(expected, outcomes(check(*expected).results), strict=True)) == expected


def test_failing_rows_can_be_listed_and_sampled(engine, check):
    ran = check(
        "range: {column: amount, min: 0, samples: [id, e mail]}",
        "unique: {column: id, whole_table: true, samples: customer}",
        "references: {column: customer, to: silver.customers, to_column: id, samples: customer}",
    )
    found = [details(result) for result in ran.results]
    assert [len(engine.sql(d["failing_rows_sql"])) for d in found] == [1, 2, 1]
    assert [d["private"] for d in found] == [
        ["id: 9, e mail: nobody"],
        ["customer: 1", "customer: 88"],
        ["customer: 77"],
    ]


def test_segments_are_judged_apart(check):
    ran = check("row_count: {min: 2, by: region}", "freshness: {max_minutes: 60, by: customer}")
    assert {details(r)["segment"]: (r["status"], r["metric_value"]) for r in ran.results} == {
        "(null)": ("FAILED", 1),
        "EU": ("PASSED", 4),
        "it's": ("PASSED", 4),
        **dict.fromkeys(("0", "1", "2", "77"), ("PASSED", 5)),
        "88": ("FAILED", 540),
    }


def test_a_changed_schema_fails_until_it_is_accepted(site, engine, check):
    assert check("schema").status == 0
    engine.create("silver.orders", ORDERS | {"id": "text", "note": "text"})
    changed = site.check(minutes=1).result("schema")["details"]
    assert ([name.lower() for name in changed["added"]], len(changed["retyped"])) == (["note"], 1)
    site.run("accept", "suite.yml")
    assert site.check(minutes=2).kinds == ["resolved"]


@pytest.mark.parametrize("kind", ["timestamptz", "timestamp"])
def test_an_anomaly_is_found_on_the_first_run(site, engine, kind):
    values = [(NOON - (6 * i + 1) * HOUR, 100 if i else 125) for i in range(60)]
    engine.create("silver.t", {"ts": kind, "v": "int"}, values)
    ran = site.check("""
        catalog: lake
        every: 6h
        thresholds: {window_minutes: 360}
        tables:
          silver.t:
            time_column: ts
            checks: [anomaly, anomaly: {metric: avg, column: v}]
    """)
    assert outcomes(ran.results) == [("PASSED", 1), ("FAILED", 125)]
    assert details(ran.results[1])["expected"] == 100


@pytest.mark.parametrize(
    ("kind", "rows", "values"),
    [
        ("timestamptz", [2, 3, 1, 0], [2, 2, 1, 0]),
        ("timestamp", [0, 1, 2, 3], [0, 1, 2, 2]),  # its readings are two hours behind UTC
        ("date", [4, 4, 4, 4], [2, 2, 2, 2]),
    ],
)
def test_a_backtest_puts_rows_in_their_overlapping_windows(site, engine, kind, rows, values):
    times = [NOON + minutes * MINUTE for minutes in (-90, -20, 0, 60)]
    times = [time.date() for time in times] if kind == "date" else times
    engine.create("silver.t", {"ts": kind, "v": "int"}, zip(times, (1, 1, 2, 2), strict=True))
    site.write(
        "suite.yml",
        """
        catalog: lake
        thresholds: {window_minutes: 90}
        tables:
          silver.t:
            time_column: ts
            timezone: Etc/GMT+2
            checks: [row_count, unique: {column: v, window_only: true}, freshness: 60]
        """,
    )
    span = "--from", NOON.isoformat(), "--to", (NOON + 3 * HOUR).isoformat(), "--every", "1h"
    results = site.run("backtest", "suite.yml", *span).results
    counted, surplus, ages = ([r["metric_value"] for r in results[i::3]] for i in range(3))
    assert counted == rows
    assert [n - (extra or 0) for n, extra in zip(counted, surplus, strict=True)] == values
    assert ages == {"timestamptz": [0, 0, 60, 120], "timestamp": [None, 30, 0, 0]}.get(
        kind, [0] * 4
    )


def test_a_suggested_suite_passes_and_then_catches_faults(site, engine):
    columns = {"order_id": "int", "status": "text", "loaded_at": "timestamptz"}
    rows = [(i, ["new", "paid"][i % 2], NOON - (20 * i + 1) * MINUTE) for i in range(60)]
    engine.create("silver.orders", columns, rows)
    suite = site.run("suggest", "silver", "--connection", "lake", "--catalog", "lake").json["suite"]
    assert site.check(suite).status == 0
    engine.insert("silver.orders", columns, [(50, "lost", NOON), (None, "new", NOON)])
    failed = {r["check_type"] for r in site.check(minutes=1).results if r["status"] == "FAILED"}
    assert failed == {"unique", "accepted_values", "not_null"}


def test_coverage_lists_the_unmonitored_first(site, engine):
    for name in ("silver.a", "silver.b"):
        engine.create(name, {"id": "int"}, [(1,)])
    site.write("config/suites/one.yml", "{catalog: lake, auto: silver.a}")
    tables = site.run("coverage", "--table", "silver.*").json["tables"]
    assert [(t["table"].lower(), t["suites"]) for t in tables] == [
        ("silver.b", {}),
        ("silver.a", {"one": ["cadence", "schema", "volume"]}),
    ]


def test_duplicates_in_a_column_of_floats_can_be_listed(site, engine):
    """BigQuery will not partition by one."""
    engine.create("silver.t", {"id": "int", "v": "float"}, [(1, 0.5), (2, 0.5), (3, 1.5)])
    checks = [{"unique": {"column": "v", "samples": "id"}}]
    tables = {"silver.t": {"time_column": None, "checks": checks}}
    (result,) = site.check(json.dumps({"catalog": "lake", "tables": tables})).results
    assert details(result)["private"] == ["id: 1", "id: 2"]
