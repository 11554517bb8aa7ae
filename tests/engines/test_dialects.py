"""Every piece of SQL that a dialect spells means the same on every engine."""

import json
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from tablewatch.warehouses.catalog import Kind
from tests.engines.standins.engine import only

LATE = datetime(2026, 3, 8, 23, 59, 58, 123456)
AWKWARD = ["it's", "back\\slash", "end\\", "two\nlines", '"', "%s %(x)s ? :x", "${env:HOME}", "é😀"]


@pytest.fixture
def load(engine, warehouse):
    def load(columns, rows):
        engine.create("shop.things", columns, rows)
        (table,) = warehouse.describe("lake", "shop")
        return table

    return load


def count_if(condition):
    return f"COUNT(CASE WHEN {condition} THEN 1 END)"


def select(warehouse, table, *expressions):
    """Sorted by the first expression."""
    source = warehouse.dialect.source(table, [])
    listed = ", ".join(f"{sql} AS c{place}" for place, sql in enumerate(expressions))
    return sorted(map(tuple, warehouse.query(f"SELECT {listed} FROM {source}")))


def test_columns_have_their_kinds_and_values_their_python_types(warehouse, load):
    noon = datetime(2026, 3, 1, 12)
    columns = {
        "int": (Kind.INTEGER, 2**53 + 1),
        "text": (Kind.TEXT, "x"),
        "decimal": (Kind.DECIMAL, Decimal("1.25")),
        "float": (Kind.FLOAT, 0.1),
        "bool": (Kind.BOOLEAN, False),
        "date": (Kind.DATE, noon.date()),
        "timestamp": (Kind.TIMESTAMP, noon),
        "timestamptz": (Kind.INSTANT, noon.replace(tzinfo=UTC)),
        "bytes": (Kind.BINARY, b"\x00\xff"),
    }
    kinds, values = zip(*columns.values(), strict=True)
    table = load({f"a_{kind}": kind for kind in columns}, [values])
    assert tuple(column.kind for column in table.columns) == kinds
    assert select(warehouse, table, *(column.sql for column in table.columns)) == [values]


def test_a_query_names_its_columns(warehouse):
    names, rows = warehouse.query_with_names(f"SELECT 1 AS {warehouse.dialect.quote('Order id')}")
    assert (names, list(map(tuple, rows))) == (["Order id"], [(1,)])


def test_contains_has_no_wildcards(warehouse, load):
    table, dialect = load({"t": "text"}, [("5% a_b\\",), ("5x axb",), (None,)]), warehouse.dialect
    tests = (dialect.contains(table.column("t").sql, text) for text in ("5%", "a_b", "\\", "A"))
    assert select(warehouse, table, *map(count_if, tests)) == [(1, 1, 1, 0)]


def test_text_of_times_and_nested_values_can_be_read_back(warehouse, load):
    columns = {"a": "timestamp", "b": "timestamptz", "c": ["int"], "d": {"id": "int"}, "e": "json"}
    values = (LATE, LATE.replace(tzinfo=UTC), [1, 2], {"id": 7}, {"a": ["x", 1.5]})
    table = load(columns, [values])
    [texts] = select(warehouse, table, *map(warehouse.dialect.text, table.columns))
    assert (*map(datetime.fromisoformat, texts[:2]), *map(json.loads, texts[2:])) == values


@only("duckdb")
@pytest.mark.parametrize(
    "values",
    [
        "([]::INT[]), ([NULL]), (NULL)",
        "([[1], [2]]), ([[1, 2]])",
        "(-1::HUGEINT), (0)",
        "(-1::DECIMAL(20, 0)), (0)",
        "(INTERVAL '1 month 2 days'), (INTERVAL '2 months 1 day')",
    ],
)
def test_values_that_the_native_hash_confuses_differ(engine, warehouse, values):
    engine.create("shop.other", {"id": "int"})
    engine.sql(f"CREATE TABLE shop.things AS FROM (VALUES {values})")
    table = warehouse.describe(None, "shop")[1]
    hashes = select(warehouse, table, warehouse.dialect.hash(table.columns))
    assert len(set(hashes)) == len(hashes) > 1


def test_text_stays_as_it_is_in_a_constant(warehouse):
    constants = (f"{warehouse.dialect.literal(text)} AS c{i}" for i, text in enumerate(AWKWARD))
    assert list(warehouse.query(f"SELECT {', '.join(constants)}")[0]) == AWKWARD


DIFFERENT = {
    "text": ("", " "),
    "int": (2**53, 2**53 + 1),
    "decimal": (Decimal("1.10"), Decimal("1.11")),
    "float": (0.123456789012345, 0.123456789012346),
    "bool": (True, False),
    "date": (date(2026, 1, 1), date(2026, 1, 2)),
    "timestamp": (LATE, LATE.replace(microsecond=123457)),
    "timestamptz": (LATE, LATE.replace(microsecond=123457)),
    "bytes": (b"\xfe", b"\xff"),
    "json": ({"a": 1}, {"a": 2}),
    "array": ([1, 2], [2, 1]),
    "struct": ({"id": 1}, {"id": 2}),
}


def test_text_hashes_and_counts_tell_values_of_every_type_apart(warehouse, load):
    dialect, shapes = warehouse.dialect, {"array": ["int"], "struct": {"id": "int"}}
    one, other = zip(*DIFFERENT.values(), strict=True)
    columns = {"place": "int"} | {f"a_{name}": shapes.get(name, name) for name in DIFFERENT}
    table = load(columns, [(0, *one), (1, *one), (2, *other), (3, *[None] * len(one))])
    place, *typed = table.columns
    texts = select(warehouse, table, place.sql, *map(dialect.text, typed))
    hashes = select(warehouse, table, place.sql, *(dialect.hash([c]) for c in typed))
    [counts] = select(warehouse, table, *(dialect.count_distinct([dialect.key(c)]) for c in typed))
    for index, name in enumerate(DIFFERENT, 1):
        first, same, different, null = (row[index] for row in texts)
        assert isinstance(first, str), name
        assert first == same != different, name
        first, same, different, of_null = (row[index] for row in hashes)
        assert first == same != different != of_null, name
        assert all(0 <= value < 2**62 for value in (first, different, of_null)), name
        if (name, dialect.name) != ("array", "bigquery"):  # which stores a null array as empty
            assert (null, counts[index - 1]) == (None, 2), name


def test_rows_differ_when_a_null_moves_or_becomes_empty(warehouse, load):
    rows = [("a", None), (None, "a"), ("a", ""), ("", "a"), ("a,", "b"), ("a", ",b"), (None, None)]
    table = load({"x": "text", "y": "text"}, [*rows, ("a", "")])
    dialect = warehouse.dialect
    assert len(set(select(warehouse, table, dialect.hash(table.columns)))) == len(rows)
    assert select(warehouse, table, dialect.count_distinct([*map(dialect.key, table.columns)])) == [
        (4,)
    ]


def test_times_become_seconds_and_constants_match_them(warehouse, load):
    instant, dialect = LATE.replace(tzinfo=UTC), warehouse.dialect
    values = (LATE.date(), LATE, instant)
    table = load({"a": "date", "b": "timestamp", "c": "timestamptz"}, [values])
    seconds = select(warehouse, table, *(dialect.epoch(c.sql, c) for c in table.columns))
    exact = instant.timestamp()
    assert seconds == [pytest.approx((exact // 86400 * 86400, exact, exact), abs=1e-6, rel=0)]
    pairs = zip(table.columns, values, strict=True)
    equal = (count_if(f"{c.sql} = {dialect.moment(v, c)}") for c, v in pairs)
    assert select(warehouse, table, *equal) == [(1, 1, 1)]


def test_numbers_compare_as_they_were_typed(engine, warehouse, load):
    single = {"postgres": "REAL", "duckdb": "FLOAT", "databricks": "FLOAT"}.get(
        engine.name, "float"
    )
    columns = {"a": "int", "b": "decimal", "c": "float", "d": single}
    table, dialect = load(columns, [(2**53 + 1, "1.10", 0.1, 1.1)]), warehouse.dialect
    a, b, c, d = table.columns
    comparisons = [(a, "=", 2**53 + 1), (a, ">", 2**53), (a, "<", 10**20), (a, ">", 0.5)]
    comparisons += [
        (b, "=", 1.1),
        (b, "<", "1.101"),
        (c, "<", "1e40"),
        (c, "=", "0.1"),
        (c, "<", 10**20),
    ]
    comparisons += [(d, "=", 1.1), (d, "<", "1e100"), (d, ">", -1)]
    holds = (count_if(f"{x.sql} {op} {dialect.value(str(v), x)}") for x, op, v in comparisons)
    assert select(warehouse, table, *holds) == [(1,) * len(comparisons)]


def test_aggregates_ignore_nulls(warehouse, load):
    rows = [(n, None, f"k{n}" if n < 3 else None, 1.0) for n in range(1, 11)]
    columns = {"n": "int", "absent": "float", "label": "text", "f": "float"}
    table, dialect = load(columns, [*rows, (None, None, None, float("nan"))]), warehouse.dialect
    n, absent, label, f = (column.sql for column in table.columns)
    [(*figures, joined)] = select(
        warehouse,
        table,
        *(dialect.percentile(n, fraction) for fraction in (0.01, 0.5, 0.55, 0.9, 1.0)),
        dialect.percentile(absent, 0.5),
        count_if(f"{absent} > 0"),
        count_if(dialect.is_nan(f)),
        dialect.joined(dialect.text(table.column("absent"))),
        dialect.joined(label),
    )
    assert figures == [1, 5, 6, 9, 10, None, 0, 1, None]
    assert sorted(joined.split(",")) == ["k1", "k2"]


@pytest.mark.parametrize(
    "shape", ["json", {"id": "int", "buyer": {"name": "text"}}], ids=["json", "struct"]
)
def test_fields_are_found_by_their_path(warehouse, load, shape):
    rows = [(1, {"id": 7, "buyer": {"name": "Ada"}}), (2, {"id": None, "buyer": None}), (3, None)]
    table = load({"n": "int", "payload": shape}, rows)
    fields = map(warehouse.dialect.text, map(table.column, ["payload.id", "payload.buyer.name"]))
    expected = [(1, "7", "Ada"), (2, None, None), (3, None, None)]
    assert select(warehouse, table, table.column("n").sql, *fields) == expected
    assert table.find("n.id") is None
