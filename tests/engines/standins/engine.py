"""What a test can do with an engine. None of it uses tablewatch's own SQL."""

import json
import math
from contextlib import contextmanager
from datetime import UTC, date, datetime

import pytest

CLOUDS = ("databricks", "snowflake", "bigquery")


def only(*names):
    """Run a test that takes `engine` on just these engines."""
    return pytest.mark.parametrize("engine", names, indirect=True)


class Engine:
    """A warehouse with one catalog, `lake`.

    A column's type is text, int, float, decimal (two places), bool, date, timestamp (no zone),
    timestamptz, bytes or json; `["int"]` is an array and `{"id": "int"}` a struct. Any other text
    is taken as the engine's own name for a type.
    """

    name: str
    catalog = "lake"
    connection: dict  # the entry under `connections:` that reaches it
    secret: dict | None  # the value of that connection's secret
    statements: list[str]  # received through that connection in this test (not kept on DuckDB)

    types: dict[str, str]
    quote_mark = '"'
    backslash_escapes = False

    def __init__(self):
        self.schemas = set()

    def sql(self, statement):
        """Run a statement as the administrator and return its rows."""
        raise NotImplementedError

    @contextmanager
    def in_one_go(self):
        """Around statements that return nothing, where each by itself would be slow."""
        yield

    def create(self, table, columns, rows=(), options=""):
        """Create or replace `schema.table`: `create("s.t", {"id": "int"}, [(1,), (None,)])`."""
        schema = table.partition(".")[0]
        if schema not in self.schemas:
            self.sql(f"CREATE SCHEMA IF NOT EXISTS {self.path(schema)}")
            self.schemas.add(schema)
        listed = ", ".join(
            f"{self.quote(name)} {self.type(kind)}" for name, kind in columns.items()
        )
        self.replace(table, f"({listed}) {options}")
        self.insert(table, columns, rows)

    def set_clock(self, time):
        """Tell a warehouse that stops when it is idle what time it is."""

    def create_many(self, tables, columns):
        for table in tables:
            self.create(table, columns)

    def replace(self, table, definition):
        self.sql(f"CREATE OR REPLACE TABLE {self.path(table)} {definition}")

    def insert(self, table, columns, rows):
        rows = list(rows)
        for start in range(0, len(rows), 1000):
            values = ", ".join(f"({self.row(columns, row)})" for row in rows[start : start + 1000])
            self.sql(f"INSERT INTO {self.path(table)} VALUES {values}")

    def repeat(self, table, columns, row, times):
        """Insert many copies of a row."""
        source = self.numbers(times)
        self.sql(f"INSERT INTO {self.path(table)} SELECT {self.row(columns, row)} FROM {source}")

    def drop(self, table):
        self.sql(f"DROP TABLE IF EXISTS {self.path(table)}")

    def reset(self):
        for schema in self.schemas | {"monitoring"}:
            self.sql(f"DROP SCHEMA IF EXISTS {self.path(schema)} CASCADE")
        self.schemas.clear()

    def path(self, name):
        return ".".join(map(self.quote, [self.catalog, *name.split(".", 1)]))

    def quote(self, name):
        mark = self.quote_mark
        return mark + name.replace(mark, mark * 2) + mark

    def numbers(self, count):
        return f"generate_series(1, {count})"

    def row(self, columns, row):
        return ", ".join(self.literal(*pair) for pair in zip(row, columns.values(), strict=True))

    def type(self, kind):
        match kind:
            case [element]:
                return f"ARRAY<{self.type(element)}>"
            case dict():
                fields = ", ".join(f"{self.quote(n)} {self.type(k)}" for n, k in kind.items())
                return f"STRUCT<{fields}>"
        return self.types.get(kind, kind)

    def literal(self, value, kind):
        if value is None:
            return f"CAST(NULL AS {self.type(kind)})"
        if isinstance(kind, list | dict) or kind == "json":
            return self.nested(value, kind)
        if isinstance(value, bytes):
            return self.binary(value.hex())
        if isinstance(value, datetime) and kind == "timestamptz":
            value = value if value.tzinfo else value.replace(tzinfo=UTC)
        elif isinstance(value, float) and not math.isfinite(value):
            value = json.dumps(value)
        elif not isinstance(value, date):
            value = str(value)
        text = self.text(str(value))
        return text if kind == "text" else f"CAST({text} AS {self.type(kind)})"

    def text(self, value):
        if not self.backslash_escapes:
            return "'" + value.replace("'", "''") + "'"
        for char, escape in {"\\": "\\\\", "'": "\\'", "\n": "\\n", "\r": "\\r"}.items():
            value = value.replace(char, escape)
        return f"'{value}'"

    def binary(self, digits):
        return f"UNHEX('{digits}')"

    def nested(self, value, kind):
        raise NotImplementedError


class CloudEngine(Engine):
    """An engine behind `service`, an HTTP server that a test can make misbehave."""

    def __init__(self, service):
        super().__init__()
        self.service = service

    @property
    def statements(self):
        return self.service.statements

    @property
    def secret(self):
        return self.service.secret

    def set_clock(self, time):
        self.service.meter.now = time.timestamp()

    def reset(self):
        self.service.reset()
        super().reset()
