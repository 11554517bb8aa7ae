"""The pieces of SQL that engines spell differently. The defaults are standard SQL.

Statements are put together as text: importing a SQL library would take a quarter of a small run.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Sequence
from datetime import UTC, date, datetime, tzinfo
from decimal import Decimal, InvalidOperation
from functools import lru_cache
from itertools import groupby
from typing import Any, ClassVar

from tablewatch.model.errors import Failure
from tablewatch.warehouses.catalog import NUMBERS, TIMES, Column, Kind, Names, Table, Version
from tablewatch.warehouses.sql.syntax import struct_fields

HASH_MASK = 2**62 - 1

_TRUTH = {
    **dict.fromkeys(("true", "yes", "on", "1"), "TRUE"),
    **dict.fromkeys(("false", "no", "off", "0"), "FALSE"),
}


class Dialect(ABC):
    name: ClassVar[str]
    """sqlglot's name for it."""
    double_type = "DOUBLE PRECISION"
    decimal_type = "DECIMAL(38, 9)"
    text_type = "VARCHAR"
    timestamp_type = "TIMESTAMP"
    instant_type = "TIMESTAMP WITH TIME ZONE"
    single_types: tuple[str, ...] = ("REAL",)
    json_types: tuple[str, ...] = ("JSON",)
    value_types = "$^"
    """A pattern for the names of its other types whose values can be spelt in several ways."""
    try_cast = "TRY_CAST"
    reads_whole_rows = False
    """Whether asking for more columns of the same rows costs no more reading."""
    kinds: ClassVar[dict[Kind, str]]
    """How the engine's names for each kind of type begin. The first match counts."""
    results_table_key = ""
    results_table_options = ""

    def __init__(self) -> None:
        self._known_kinds: dict[str, Kind] = {}
        self._shared_column = lru_cache(4096)(self.column)  # many tables have the same columns

    def kind(self, native: str) -> Kind:
        if native not in self._known_kinds:
            fitting = (kind for kind, start in self.kinds.items() if re.match(start, native, re.I))
            self._known_kinds[native] = next(fitting, Kind.OTHER)
        return self._known_kinds[native]

    def tables(
        self,
        rows: Iterable[Sequence[Any]],
        version: Callable[[Sequence[Any]], Version] = lambda row: Version(),
        can_be_in_union: Callable[[Sequence[Any]], bool] = lambda row: False,
    ) -> list[Table]:
        """From ordered rows of catalog, schema, table, column, type and what the callables need."""
        groups = ((path, list(some)) for path, some in groupby(rows, key=lambda row: row[:3]))
        return [
            Table(
                schema=path[1],
                name=path[2],
                sql=self.path(*path),
                columns=tuple([self._shared_column(row[3], row[4]) for row in columns]),
                descend=self.field,
                version=version(columns[0]),
                can_be_in_union=can_be_in_union(columns[0]),
            )
            for path, columns in groups
        ]

    def column(self, name: str, native: str) -> Column:
        return Column(name, self.kind(native), native, self.quote(name))

    def field(self, column: Column, path: str) -> Column | None:
        """A struct's field has its own type. JSON declares none, so its fields are read as text."""
        if column.native.upper() in self.json_types:
            sql = self.json_text(column.sql, path.split("."))
            return Column(f"{column.name}.{path}", Kind.TEXT, "JSON text", sql)
        name, _, rest = path.partition(".")
        if not (
            found := Names("field", ((f[0], f) for f in struct_fields(column.native))).get(name)
        ):
            return None
        name, native = found
        sql = f"{column.sql}.{self.quote(name)}"
        inner = Column(f"{column.name}.{name}", self.kind(native), native, sql)
        return self.field(inner, rest) if rest else inner

    def path(self, *names: str | None) -> str:
        return ".".join(self.quote(name) for name in names if name)

    def quote(self, name: str) -> str:
        return '"' + name.replace('"', '""') + '"'

    def literal(self, text: str) -> str:
        return "'" + text.replace("'", "''") + "'"

    def double(self, sql: str) -> str:
        return f"CAST({sql} AS {self.double_type})"

    def byte(self, sql: str) -> str:
        """A whole number under 256, in the form that is quickest to group by."""
        return sql

    def null(self, native: str) -> str:
        """A null that can stand in a union's column of that type."""
        return f"CAST(NULL AS {native})"

    def cast(self, sql: str, kind: Kind) -> str:
        return f"CAST({sql} AS {self._type_of(kind)})"

    def parsed(self, text: str, kind: Kind) -> str:
        """Text as a number or a time, and null where it is none."""
        return f"{self.try_cast}({text} AS {self._type_of(kind)})"

    def computed(self, sql: str, kind: Kind) -> Column:
        """What `cast` or `parsed` gave, as a column."""
        return Column(sql, kind, self._type_of(kind), sql)

    def _type_of(self, kind: Kind) -> str:
        return {
            Kind.DATE: "DATE",
            Kind.TIMESTAMP: self.timestamp_type,
            Kind.INSTANT: self.instant_type,
            Kind.FLOAT: self.double_type,
        }.get(kind, self.decimal_type)

    def summable(self, column: Column) -> str:
        """An exact number in a type whose sum does not overflow."""
        return column.sql

    def digest(self, text: str) -> str:
        """Some characters that differ for different texts, and are the same on every engine."""
        return f"MD5({text})"

    def has_nanoseconds(self, column: Column) -> bool:
        return False

    def source(self, table: Table, conditions: Sequence[str]) -> str:
        """What follows FROM, to read the rows that meet every condition."""
        conditions = [*conditions, table.required] if table.required else conditions
        return f"{table.sql} WHERE {' AND '.join(conditions)}" if conditions else table.sql

    def moment(self, value: date, column: Column) -> str:
        """A constant of the time column's own type, so that comparing with it prunes partitions.

        `value` is a date, a naive datetime or an aware one, to suit the column's kind.
        """
        if not isinstance(value, datetime):
            return f"DATE '{value}'"
        return f"CAST('{value}' AS {self.instant_type if value.tzinfo else self.timestamp_type})"

    def value(self, text: str, column: Column, zone: tzinfo = UTC) -> str:
        """A user's value as a constant to compare with `comparable(column)`.

        `zone` is that of times which carry none, in the text or in the column.
        """
        try:
            if column.kind in NUMBERS:
                return self.number(Decimal(text), column)
            if column.kind is Kind.BOOLEAN:
                return _TRUTH[text.lower()]
            if column.kind in TIMES:
                return self.moment(_time(text, column.kind, zone), column)
            if self._is_value_type(column):
                return f"CAST({self.literal(_plausible(text, column))} AS {column.native})"
        except (InvalidOperation, KeyError, OverflowError, ValueError):
            cause = f"column `{column.name}` is {column.native}, which the given value is not"
            raise Failure(cause, f"the value is `{text}`") from None
        return self.literal(_as_printed(text, column.native.upper()))

    def _is_value_type(self, column: Column) -> bool:
        return bool(re.fullmatch(self.value_types, column.native, re.IGNORECASE))

    def number(self, value: Decimal, column: Column) -> str:
        if not value.is_finite() or abs(value.adjusted()) > 308:
            raise ValueError(value)
        plain = f"{value:f}" if len(f"{value:f}") < 39 else f"{value:e}"
        if column.native.upper() in self.single_types and 1e-37 < abs(float(value)) < 3e38:
            return f"CAST({plain} AS {column.native})"  # 1.1 in four bytes is not 1.1 in eight
        return plain

    def comparable(self, column: Column) -> str:
        plain = column.kind in (*NUMBERS, *TIMES, Kind.BOOLEAN, Kind.TEXT)
        return column.sql if plain or self._is_value_type(column) else self.text(column)

    def text(self, column: Column) -> str:
        """The value as text that loses nothing, and null for null. Nested values give JSON."""
        return f"CAST({column.sql} AS {self.text_type})"

    @abstractmethod
    def epoch(self, sql: str, column: Column) -> str:
        """Seconds since 1970 of a value of the column's type, taking UTC where it has no zone."""

    def may_be_nan(self, column: Column) -> bool:
        return column.kind is Kind.FLOAT

    def is_nan(self, sql: str) -> str:
        """NaN equals itself on the engines that follow this."""
        return f"({sql} = CAST('NaN' AS {self.double_type}))"

    def count_distinct(self, keys: Sequence[str]) -> str:
        """How many combinations there are among the rows with no null in these keys."""
        if len(keys) == 1:
            return f"COUNT(DISTINCT {keys[0]})"
        present = " AND ".join(f"{key} IS NOT NULL" for key in keys)
        return f"COUNT(DISTINCT CASE WHEN {present} THEN {self.row(keys)} END)"

    def count_distinct_of_few(self, sql: str) -> str:
        """For a few hundred whole numbers or texts, where an engine has a quicker way for those."""
        return self.count_distinct([sql])

    def key(self, column: Column) -> str:
        """The column in a form that the engine can group by."""
        return column.sql

    def partition_key(self, column: Column) -> str:
        """The column in a form that a window function can partition by."""
        return self.comparable(column)

    def row(self, values: Sequence[str]) -> str:
        """Several values as one that the engine can group by."""
        return f"({', '.join(values)})"

    def among(self, sql: str, constants: Sequence[str]) -> str:
        """Whether the value is one of these, however many: Snowflake limits a list's length."""
        lists = (constants[start : start + 10_000] for start in range(0, len(constants), 10_000))
        return "(" + " OR ".join(f"{sql} IN ({', '.join(some)})" for some in lists) + ")"

    def bucket(self, sql: str, buckets: int) -> str:
        """The remainder of a whole number that is not negative. `buckets` is a power of two."""
        return f"MOD({sql}, {buckets})"

    def among_buckets(self, sql: str, chosen: Collection[int], buckets: int) -> str:
        """Whether a whole number from 0 up to `buckets` is one of the chosen."""
        return self.among(sql, list(map(str, chosen)))

    def grouping_by_bucket(self, query: str) -> str:
        """The quickest way to run a query that has a group for each of up to 2**18 numbers."""
        return query

    def contains(self, sql: str, text: str) -> str:
        """Whether the text is found as it is, with no wildcards."""
        return f"(POSITION({self.literal(text)} IN {sql}) > 0)"

    @abstractmethod
    def matches(self, sql: str, pattern: str) -> str:
        """Whether an RE2 expression is found anywhere in the text. Raises `Failure`."""

    def percentile(self, sql: str, fraction: float) -> str:
        """An aggregate: the least value with at least that fraction of values at or below it."""
        return f"PERCENTILE_DISC({fraction}) WITHIN GROUP (ORDER BY {sql})"

    @abstractmethod
    def hash(self, columns: Sequence[Column]) -> str:
        """A whole number in [0, 2**62) from the engine's fastest hash. Never null.

        It differs when any value does, also when a null becomes empty text or changes column.
        """

    @abstractmethod
    def json_array(self, texts: Sequence[str]) -> str:
        """The texts as the text of a JSON array, in which null stays null."""

    def joined(self, sql: str) -> str:
        """An aggregate: the texts in any order, with commas between."""
        return f"LISTAGG({sql}, ',')"

    def rows(self, names: Sequence[str], rows: Iterable[str]) -> str:
        """A table named `v` of text columns, from rows of constants in parentheses."""
        return f"(VALUES {', '.join(rows)}) AS v ({', '.join(names)})"

    @abstractmethod
    def json_text(self, document: str, keys: Sequence[str]) -> str:
        """What lies at that path, as text without quotes. JSON's null is null."""


def none_null(columns: Sequence[Column]) -> str:
    return " AND ".join(f"{column.sql} IS NOT NULL" for column in columns)


def _time(text: str, kind: Kind, zone: tzinfo) -> date:
    if kind is Kind.DATE:
        return date.fromisoformat(text)
    value = datetime.fromisoformat(text)
    if kind is Kind.INSTANT:
        return value.replace(tzinfo=value.tzinfo or zone).astimezone(UTC)
    return value.astimezone(zone).replace(tzinfo=None) if value.tzinfo else value


def _plausible(text: str, column: Column) -> str:
    """Refuses a text such as N/A, whose cast would fail the whole statement."""
    is_uuid = column.native.upper() == "UUID"
    shape = r"^\{?(-?[\da-f]){32}\}?$" if is_uuid else r"[\d:]|infinity"
    if not re.search(shape, text, re.IGNORECASE):
        raise ValueError(text)
    return text


def _as_printed(text: str, native: str) -> str:
    """Types that are compared as text need the spelling that engines give them."""
    if native in ("TIME", "TIME WITHOUT TIME ZONE") and re.fullmatch(r"\d\d?:\d\d", text):
        return f"{text:0>5}:00"
    return text.lower() if native == "UUID" else text
