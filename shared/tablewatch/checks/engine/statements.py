"""Writes scans and aggregates as SQL, and reads the values that come back."""

from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal
from typing import Any

from msgspec.structs import replace

from tablewatch.checks.engine.scans import ROWS, Aggregate, Function, Scan, ValueType
from tablewatch.checks.engine.unions import TableUnion, unions
from tablewatch.checks.time.column import Period, from_seconds, merged
from tablewatch.warehouses import batching
from tablewatch.warehouses.base import Row
from tablewatch.warehouses.catalog import Kind
from tablewatch.warehouses.dialect import Dialect

Item = tuple[Period | None, Aggregate]
"""An aggregate, and the part of a query's rows that it is about."""
Query = batching.Query[Scan, Item]

_PLACE = "tablewatch_place"
_AS_TEXT = (ValueType.EXACT, ValueType.TEXT)
_READERS: dict[ValueType, Callable[[Any], Any]] = {
    ValueType.COUNT: int,
    ValueType.FLOAT: float,
    ValueType.EXACT: Decimal,
    ValueType.POSITION: lambda seconds: from_seconds(float(seconds)),
    ValueType.TEXT: str,
}


def from_clause(scan: Scan) -> str:
    """What follows FROM, to read the scan's rows."""
    conditions = (scan.period.condition, *scan.filters) if scan.period else scan.filters
    source = " ".join((scan.source.sql, *scan.joins))
    return f"{source} WHERE {' AND '.join(conditions)}" if conditions else source


def statement(queries: Sequence[Query], dialect: Dialect) -> str:
    """Each row has its query's place, then its numbers, and last its texts in reverse.

    The columns of a union need one type each, so nulls fill the middle. Exact numbers travel as
    text. Reversing the texts lets a row be read without knowing how wide the other queries were.
    """
    selects = [_Select(union, dialect) for union in unions(queries)]
    numbers, texts = max(len(s.numbers) for s in selects), max(len(s.texts) for s in selects)
    return "\nUNION ALL\n".join(select.sql(numbers, texts) for select in selects)


def read_row(query: Query, row: Row) -> tuple[tuple[Any, ...], list[Any]]:
    """The row's keys, and the value of each of the query's items."""
    numbers, texts = iter(row), reversed(row)
    keys = tuple(next(texts) if k.is_text else _number(next(numbers)) for k in query.source.keys)
    values = []
    for _, aggregate in query.items:
        value = next(texts if aggregate.type in _AS_TEXT else numbers)
        values.append(value if value is None else _READERS[aggregate.type](value))
    return keys, values


def _number(key: Any) -> float | None:
    return None if key is None else float(key)


class _Select:
    def __init__(self, union: TableUnion, dialect: Dialect) -> None:
        self._union, self._dialect, query = union, dialect, union.first
        self._scan = scan = query.source
        if periods := {period for period, _ in query.items}:
            self._scan = scan = replace(scan, period=_covering(periods))
        self.numbers = [key.sql for key in scan.keys if not key.is_text]
        self.texts = [key.sql for key in scan.keys if key.is_text]
        self._key_counts = len(self.numbers), len(self.texts)
        self._needs_scan = False
        few = _few_values(scan)
        for period, aggregate in query.items or [(scan.period, ROWS)]:
            within = period.condition if period and period != scan.period else None
            slots = self.texts if aggregate.type in _AS_TEXT else self.numbers
            shortcut = None if within else _shortcut(scan, aggregate)
            slots.append(shortcut or _aggregate(aggregate, within, few, dialect))
            self._needs_scan |= not shortcut

    def sql(self, numbers: int, texts: int) -> str:
        scan, dialect = self._scan, self._dialect
        columns = [
            *self.numbers,
            *[dialect.null(dialect.double_type)] * (numbers - len(self.numbers)),
            *[dialect.null(dialect.text_type)] * (texts - len(self.texts)),
            *reversed(self.texts),
        ]
        listed = ",\n  ".join(f"{column} AS v{n}" for n, column in enumerate(columns))
        place, *others = self._union.queries
        if others:
            rows = from_clause(replace(scan, source=scan.source.derived(_union_of(self._union))))
            return f"SELECT {dialect.byte(_PLACE)} AS place,\n  {listed}\nFROM {rows}\nGROUP BY 1"
        sql = f"SELECT {place} AS place,\n  {listed}"
        sql += f"\nFROM {from_clause(scan)}" * self._needs_scan
        if not scan.keys:
            return sql
        first, last = self._key_counts
        places = [*range(2, first + 2), *range(len(columns) + 2 - last, len(columns) + 2)]
        sql += f"\nGROUP BY {', '.join(map(str, places))}"
        return f"SELECT * FROM ({sql}\nLIMIT {scan.limit}) AS limited" if scan.limit else sql


def _union_of(union: TableUnion) -> str:
    shared, parts = union.shared_columns, []
    listed = "".join(f", {column.sql}" for column in shared)
    for place, query in union.queries.items():
        table = query.source.source
        columns = ", *" if list(table.columns) == shared else listed
        parts.append(f"SELECT {place} AS {_PLACE}{columns} FROM {table.sql}")
    return "(\n  " + "\n  UNION ALL ".join(parts) + "\n) AS tablewatch_rows"


def _few_values(scan: Scan) -> set[str]:
    """The columns that suit `Dialect.count_distinct_of_few`: those of a tiny table's window."""
    columns = scan.source.columns if scan.period and not scan.joins else ()
    return {c.sql for c in columns if c.kind in (Kind.TEXT, Kind.INTEGER) or c.native == "UUID"}


def _covering(periods: Iterable[Period | None]) -> Period | None:
    """One period that holds all of these. None stands for every row."""
    given = [period for period in periods if period]
    if len(given) != len(list(periods)) or len({period.time for period in given}) > 1:
        return None
    if len(given) == 1:
        return given[0]
    intervals = merged(interval for period in given for interval in period.intervals)
    return Period(given[0].time, intervals, any(period.nulls for period in given))


def _shortcut(scan: Scan, aggregate: Aggregate) -> str | None:
    if not (shortcuts := scan.source.shortcuts) or scan != Scan(scan.source):
        return None
    function, arguments, condition = aggregate.function, aggregate.arguments, aggregate.condition
    if function is Function.COUNT and condition and not arguments:
        return shortcuts.count(condition, aggregate.only_column)
    if function is Function.COUNT_DISTINCT and not condition and len(arguments) == 1:
        return shortcuts.count_distinct(arguments[0])
    return None


def _aggregate(aggregate: Aggregate, within: str | None, few: set[str], dialect: Dialect) -> str:
    function, arguments = aggregate.function, aggregate.arguments
    first, *rest = arguments or ("1",)
    # Nested, so that a user's condition is not tried on rows that it is not about.
    for only in (aggregate.condition, within):
        first = f"CASE WHEN {only} THEN {first} END" if only else first
    if function is Function.COUNT:
        return f"COUNT({'*' if first == '1' else first})"
    if function is Function.COUNT_DISTINCT and not rest and arguments[0] in few:
        return dialect.count_distinct_of_few(first)
    if function is Function.COUNT_DISTINCT:
        return dialect.count_distinct([first, *rest])
    if function is Function.PERCENTILE:
        return dialect.double(dialect.percentile(first, aggregate.fraction))
    sql = first if function is Function.WRITTEN else f"{function}({first})"
    if aggregate.time:
        return dialect.double(aggregate.time.seconds(sql))
    if aggregate.type in _AS_TEXT:
        return f"CAST({sql} AS {dialect.text_type})"
    return dialect.double(sql)
