"""The pieces of SQL that engines spell differently. The defaults are DuckDB's.

Statements are put together as text: importing a SQL library would take a quarter of a small run.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from datetime import UTC, date, datetime, tzinfo
from decimal import Decimal, InvalidOperation
from itertools import groupby
from typing import Any, ClassVar

from tablewatch.model.errors import Failure
from tablewatch.warehouses.catalog import NUMBERS, TIMES, Column, Kind, Names, Table
from tablewatch.warehouses.syntax import json_path, struct_fields

HASH_MASK = 2**62 - 1

_TRUTH = {
    **dict.fromkeys(("true", "yes", "on", "1"), "TRUE"),
    **dict.fromkeys(("false", "no", "off", "0"), "FALSE"),
}


class Dialect(ABC):
    name = "duckdb"
    """sqlglot's name for it."""
    double_type = "DOUBLE"
    text_type = "VARCHAR"
    timestamp_type = "TIMESTAMP"
    instant_type = "TIMESTAMPTZ"
    single_types: tuple[str, ...] = ("FLOAT",)
    json_types: tuple[str, ...] = ("JSON",)
    kinds: ClassVar[dict[Kind, str]] = {
        Kind.NESTED: r".*\]$|STRUCT|MAP|UNION|JSON|VARIANT",
        Kind.TEXT: "VARCHAR",
        Kind.INTEGER: r"\w*INT(EGER)?$",
        Kind.DECIMAL: "DECIMAL",
        Kind.FLOAT: "FLOAT|DOUBLE",
        Kind.BOOLEAN: "BOOLEAN",
        Kind.DATE: "DATE",
        Kind.INSTANT: "TIMESTAMP.*(ZONE|TZ)",
        Kind.TIMESTAMP: "TIMESTAMP",
        Kind.BINARY: "BLOB",
    }
    """How the engine's names for each kind of type begin. The first match counts."""
    results_table_key = ""
    results_table_options = ""

    def __init__(self) -> None:
        self._known_kinds: dict[str, Kind] = {}

    def kind(self, native: str) -> Kind:
        if native not in self._known_kinds:
            fitting = (kind for kind, start in self.kinds.items() if re.match(start, native, re.I))
            self._known_kinds[native] = next(fitting, Kind.OTHER)
        return self._known_kinds[native]

    def tables(self, rows: Iterable[Sequence[Any]]) -> list[Table]:
        """From ordered rows of catalog, schema, table, column and type."""
        return [
            Table(
                schema=path[1],
                name=path[2],
                sql=self.path(*path),
                columns=tuple(self.column(row[3], row[4]) for row in columns),
                descend=self.field,
            )
            for path, columns in groupby(rows, key=lambda row: row[:3])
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
        except (InvalidOperation, KeyError, OverflowError, ValueError):
            cause = f"column `{column.name}` is {column.native}, which the given value is not"
            raise Failure(cause, f"the value is `{text}`") from None
        return self.literal(_as_printed(text, column.native.upper()))

    def number(self, value: Decimal, column: Column) -> str:
        if not value.is_finite() or abs(value.adjusted()) > 308:
            raise ValueError(value)
        plain = f"{value:f}" if len(f"{value:f}") < 39 else f"{value:e}"
        if column.native.upper() in self.single_types and 1e-37 < abs(float(value)) < 3e38:
            return f"CAST({plain} AS {column.native})"  # 1.1 in four bytes is not 1.1 in eight
        return plain

    def comparable(self, column: Column) -> str:
        plain = column.kind in (*NUMBERS, *TIMES, Kind.BOOLEAN, Kind.TEXT)
        return column.sql if plain else self.text(column)

    def text(self, column: Column) -> str:
        """The value as text that loses nothing, and null for null. Nested values give JSON."""
        return f"CAST({column.sql} AS {self.text_type})"

    def epoch(self, sql: str, column: Column) -> str:
        """Seconds since 1970 of a value of the column's type, taking UTC where it has no zone."""
        return f"epoch({sql})"

    def may_be_nan(self, column: Column) -> bool:
        return column.kind is Kind.FLOAT

    def is_nan(self, sql: str) -> str:
        return f"isnan({sql})"

    def count_if(self, condition: str) -> str:
        return f"COUNT(CASE WHEN {condition} THEN 1 END)"

    def count_distinct(self, columns: Sequence[Column]) -> str:
        """How many combinations there are among the rows with no null in these columns."""
        if len(columns) == 1:
            return f"COUNT(DISTINCT {self.key(columns[0])})"
        return f"COUNT(DISTINCT CASE WHEN {none_null(columns)} THEN {self.row(columns)} END)"

    def key(self, column: Column) -> str:
        """The column in a form that the engine can group by."""
        return column.sql

    def partition_key(self, column: Column) -> str:
        """The column in a form that a window function can partition by."""
        return self.comparable(column)

    def row(self, columns: Sequence[Column]) -> str:
        """Several columns as one value that the engine can group by."""
        return f"({', '.join(map(self.key, columns))})"

    def among(self, sql: str, constants: Sequence[str]) -> str:
        """Whether the value is one of these, however many: Snowflake limits a list's length."""
        lists = (constants[start : start + 10_000] for start in range(0, len(constants), 10_000))
        return "(" + " OR ".join(f"{sql} IN ({', '.join(some)})" for some in lists) + ")"

    def contains(self, sql: str, text: str) -> str:
        """Whether the text is found as it is, with no wildcards."""
        return f"contains({sql}, {self.literal(text)})"

    def matches(self, sql: str, pattern: str) -> str:
        """Whether an RE2 expression is found anywhere in the text. Raises `Failure`."""
        return f"regexp_matches({sql}, {self.literal(pattern)})"

    def percentile(self, sql: str, fraction: float) -> str:
        """An aggregate: the least value with at least that fraction of values at or below it."""
        return f"PERCENTILE_DISC({fraction}) WITHIN GROUP (ORDER BY {sql})"

    @abstractmethod
    def hash(self, columns: Sequence[Column]) -> str:
        """A whole number in [0, 2**62) from the engine's fastest hash. Never null.

        It differs when any value does, also when a null becomes empty text or changes column.
        """

    def json_array(self, texts: Sequence[str]) -> str:
        """The texts as the text of a JSON array, in which null stays null."""
        return f"CAST(to_json(ARRAY[{', '.join(texts)}]) AS {self.text_type})"

    def joined(self, sql: str) -> str:
        """An aggregate: the texts in any order, with commas between."""
        return f"string_agg({sql}, ',')"

    def rows(self, names: Sequence[str], rows: Iterable[str]) -> str:
        """A table named `v` of text columns, from rows of constants in parentheses."""
        return f"(VALUES {', '.join(rows)}) AS v ({', '.join(names)})"

    def json_text(self, document: str, keys: Sequence[str]) -> str:
        """What lies at that path, as text without quotes. JSON's null is null."""
        return f"json_extract_string({document}, {self.literal(json_path(keys))})"


def none_null(columns: Sequence[Column]) -> str:
    return " AND ".join(f"{column.sql} IS NOT NULL" for column in columns)


def _time(text: str, kind: Kind, zone: tzinfo) -> date:
    if kind is Kind.DATE:
        return date.fromisoformat(text)
    value = datetime.fromisoformat(text)
    if kind is Kind.INSTANT:
        return value.replace(tzinfo=value.tzinfo or zone).astimezone(UTC)
    return value.astimezone(zone).replace(tzinfo=None) if value.tzinfo else value


def _as_printed(text: str, native: str) -> str:
    """Types that are compared as text need the spelling that engines give them."""
    if native in ("TIME", "TIME WITHOUT TIME ZONE") and re.fullmatch(r"\d\d?:\d\d", text):
        return f"{text:0>5}:00"
    return text.lower() if native == "UUID" else text
