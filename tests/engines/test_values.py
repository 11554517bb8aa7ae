"""Numbers, times and keys are compared by their values, on every engine."""

import json
from datetime import date, datetime, timedelta
from decimal import Decimal

import pytest

from tests.engines.standins.engine import only
from tests.support import NOW

NAN, INFINITY = float("nan"), float("inf")
ID = "0f8fad5b-d9cb-469f-a165-70867728950e"


def run(site, tables, **when):
    """`tables` gives each table's checks, or its whole entry."""
    entries = {t: e if isinstance(e, dict) else {"checks": e} for t, e in tables.items()}
    return site.check(json.dumps({"catalog": "lake", "tables": entries}), **when)


def outcomes(ran):
    return [(result["status"], result["metric_value"]) for result in ran.results]


def decimals(text):
    return [Decimal(word) for word in text.split()]


def create(engine, table, cases):
    """One column for each case, from its type and its values."""
    columns = {name: kind for name, (kind, _) in cases.items()}
    size = max(len(values) for _, values in cases.values())
    padded = ([*values, *[None] * size][:size] for _, values in cases.values())
    engine.create(table, columns, zip(*padded, strict=True))


def test_reconcile_is_exact_for_exact_types_and_allows_floats_their_rounding(site, engine):
    big = 1_800_000_000_000_000_000
    cases = {
        "reordered": ("sum", "decimal", decimals(".1 .2 -.3"), decimals("-.3 .2 .1"), "PASSED"),
        "cent": ("sum", "decimal", decimals("20000000000 .01"), decimals("20000000000"), "FAILED"),
        "behind": ("max", "int", [big + 6], [big], "FAILED"),
        "level": ("max", "int", [big + 6], [big + 6], "PASSED"),
        "overflowing": ("sum", "int", [big * 5, big * 5, 1], [big * 5, big * 5], "FAILED"),
        "thirds": ("avg", "int", [1, 1, 2], [2, 1, 1], "PASSED"),
        "floats": ("sum", "float", [0.1, 0.2, -0.3], [-0.3, 0.2, 0.1], "PASSED"),
        "float_cent": ("sum", "float", [2e10, 0.01], [2e10], "FAILED"),
        "nans": ("sum", "float", [NAN, 1.0], [NAN], "PASSED"),
        "one_nan": ("sum", "float", [NAN], [1.0], "FAILED"),
        "infinities": ("max", "float", [INFINITY], [INFINITY], "PASSED"),
    }
    for table, side in (("silver.t", 2), ("bronze.t", 3)):
        mixed = ("decimal", decimals(".1 .2")) if side == 2 else ("float", [0.1, 0.2])
        create(engine, table, {n: (c[1], c[side]) for n, c in cases.items()} | {"mixed": mixed})
    cases["mixed"] = ("sum", "PASSED")
    checks = [
        {"reconcile": {"to": "bronze", "metric": case[0], "column": name}}
        for name, case in cases.items()
    ]
    ran = run(site, {"silver.t": checks})
    found = dict(zip(cases, outcomes(ran), strict=True))
    assert {n: status for n, (status, _) in found.items()} == {n: c[-1] for n, c in cases.items()}
    assert [found[name][1] for name in ("cent", "behind", "overflowing")] == [0.01, 6, 1]


def test_references_compare_values_and_not_their_spelling(site, engine):
    midnight, day = datetime(2026, 3, 1), date(2026, 3, 1)
    cases = {
        "day": (("timestamp", [midnight, midnight + timedelta(hours=1)]), ("date", [day])),
        "instant": (("timestamptz", [midnight, NOW]), ("timestamp", [midnight])),
        "number": (("decimal", decimals("7.00 7.50")), ("int", [7])),
        "digits": (("text", ["007", "seven"]), ("int", [7])),
        "iso": (("text", ["2026-03-01", "2026-03-02"]), ("date", [day])),
    }
    if engine.name in ("duckdb", "postgres"):
        cases["uuid"] = ("text", [ID.upper(), "nobody"]), ("UUID", [ID])
    for side, table in enumerate(("silver.t", "bronze.t")):
        create(engine, table, {name: case[side] for name, case in cases.items()})
    checks = [{"references": {"column": name, "to": "bronze"}} for name in cases]
    found = dict(zip(cases, outcomes(run(site, {"silver.t": checks})), strict=True))
    assert found == dict.fromkeys(cases, ("FAILED", 1))


@only("postgres")
def test_accepted_values_of_postgres_own_types_are_compared_by_value(site, engine):
    cases = {
        "address": ("inet", ["10.0.0.1", "10.0.0.2"], "10.0.0.1"),
        "price": ("money", ["5", "6"], "5"),
        "wait": ("interval", ["60 minutes", "2 hours"], "1 hour"),
        "card": ("macaddr", ["08:00:2b:01:02:03", "08:00:2b:01:02:04"], "08-00-2B-01-02-03"),
    }
    create(engine, "silver.t", {name: case[:2] for name, case in cases.items()})
    checks = [{"accepted_values": {"column": n, "values": [c[2]]}} for n, c in cases.items()]
    checks += [{"not_null": {"column": n, "missing": ["", "N/A", c[2]]}} for n, c in cases.items()]
    checks.append({"pattern": {"column": "address", "regex": "^10.0.0.1$"}})
    assert outcomes(run(site, {"silver.t": checks})) == [("FAILED", 1)] * len(checks)


@pytest.mark.parametrize("kind", ["timestamp", "timestamptz", "date"])
def test_a_date_lasts_all_day_and_bounds_can_follow_the_clock(site, engine, kind):
    times = [datetime(2026, 2, 28, 15), datetime(2026, 3, 1), datetime(2026, 3, 10, 13)]
    values = [time.date() for time in times] if kind == "date" else times
    create(engine, "silver.t", {"v": (kind, values)})
    bad_rows = [
        ({"max": "2026-02-28"}, 2),
        ({"min": "2026-03-01"}, 1),
        ({"max": "now"}, 0 if kind == "date" else 1),
        ({"max": "now + 2h"}, 0),
        ({"max": "today"}, 0),
        ({"min": "today - 9d", "max": "today - 1d"}, 2),
    ]
    ran = run(site, {"silver.t": [{"range": {"column": "v", **b}} for b, _ in bad_rows]})
    assert [result["metric_value"] for result in ran.results] == [bad for _, bad in bad_rows]


def test_a_missing_column_does_not_hide_a_null_in_another(site, engine):
    engine.create("silver.t", {"id": "int", "destination": "text"}, [(None, "a"), (1, "b")])
    ran = run(site, {"silver.t": [{"not_null": ["id", "dest"]}]})
    assert outcomes(ran) == [("FAILED", 1), ("ERROR", None)]
    assert sorted(ran.kinds) == ["error", "failure"]


def test_times_kept_as_text_or_numbers_or_in_parts_select_the_same_rows(site, engine):
    """Of each table's three rows, one is old, one is new and one is in the future."""
    times = [NOW + timedelta(days=days, minutes=-5) for days in (-3, 0, 3)]
    seconds = [int(time.timestamp()) for time in times]
    forms = {
        "iso": ("text", [f"{time:%Y-%m-%d %H:%M:%S}" for time in times]),
        "zulu": ("text", [f"{time:%Y-%m-%dT%H:%M:%S}.000Z" for time in times]),
        "east": ("text", [f"{t + timedelta(hours=14):%Y-%m-%dT%H:%M:%S}+14:00" for t in times]),
        "iso_day": ("text", [f"{time:%Y-%m-%d}" for time in times]),
        "day": ("int", [int(f"{time:%Y%m%d}") for time in times]),
        "text_day": ("text", [f"{time:%Y%m%d}" for time in times]),
        "seconds": ("int", seconds),
        "fractions": ("float", [each + 0.5 for each in seconds]),
        "millis": ("int", [each * 10**3 for each in seconds]),
        "micros": ("int", [each * 10**6 for each in seconds]),
        "nanos": ("int", [each * 10**9 + 1 for each in seconds]),
        "text_seconds": ("text", list(map(str, seconds))),
    }
    checks = ["row_count", {"range": {"column": "v", "min": 0}}]
    tables = {}
    for name, form in forms.items():
        create(engine, f"silver.{name}", {"t": form, "v": ("int", [-1] * 3)})
        tables[f"silver.{name}"] = {"time_column": "t", "checks": checks}
    parts = {"y": ("int", [2026] * 3), "m": ("int", [3] * 3), "d": ("int", [7, 10, 13])}
    create(engine, "silver.parts", parts | {"v": ("int", [-1] * 3)})
    function = {"snowflake": "date_from_parts", "bigquery": "date"}.get(engine.name, "make_date")
    whole = "INT64" if engine.name == "bigquery" else "INT"
    expression = f"{function}({', '.join(f'CAST({engine.quote(p)} AS {whole})' for p in parts)})"
    tables["silver.parts"] = {"time_column": expression, "checks": checks}
    found = outcomes(run(site, tables))
    by_table = {table: found[2 * place : 2 * place + 2] for place, table in enumerate(tables)}
    assert by_table == {table: [("PASSED", 1), ("FAILED", 1)] for table in tables}
