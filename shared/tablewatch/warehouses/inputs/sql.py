"""The SQL that the readers share. Users' paths and options stay constants in it."""

import glob
from collections.abc import Mapping
from typing import Any

from duckdb import DuckDBPyConnection as Connection

from tablewatch.warehouses.dialects.duckdb import DuckDBDialect

SQL = DuckDBDialect()


def reader_call(reader: str, paths: list[str], options: Mapping[str, object]) -> str:
    named = (f"{SQL.quote(name)} := {_constant(value)}" for name, value in options.items())
    return f"{reader}({', '.join([_constant(list(map(glob.escape, paths))), *named])})"


def first_row(db: Connection, query: str) -> tuple[Any, ...]:
    return db.execute(query).fetchall()[0]


def _constant(value: object) -> str:
    if isinstance(value, Mapping):
        entries = (f"{_constant(str(key))}: {_constant(each)}" for key, each in value.items())
        return "{" + ", ".join(entries) + "}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_constant, value))}]"
    return str(value) if isinstance(value, int) else SQL.literal(str(value))
