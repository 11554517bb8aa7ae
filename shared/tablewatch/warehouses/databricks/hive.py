"""Lists tables in a workspace's Hive metastore, which Unity Catalog's API does not cover.

It has no information_schema either, and SHOW TABLE EXTENDED leaves out a Delta table's columns. So
each table takes a DESCRIBE, on a running warehouse.
"""

import re
from itertools import takewhile
from typing import Any

from tablewatch.model.errors import TransientError
from tablewatch.warehouses.base import Row, Warehouse
from tablewatch.warehouses.catalog import Table, Version
from tablewatch.warehouses.errors import Cancelled, QueryFailed

HIVE_CATALOGS = ("hive_metastore", "spark_catalog")
"""The second is what a workspace without Unity Catalog may call it."""

# A table that is dropped and written again restarts its history, and can reach the same version.
_NO_VERSION = Version(why_unknown="the Hive metastore does not show whether it was replaced")
_SHORTENED = re.compile(r"\.\.\. \d+ more fields")


def schema_names(warehouse: Warehouse[Any], catalog: str) -> list[str]:
    return [row[0] for row in warehouse.query(f"SHOW SCHEMAS IN {warehouse.dialect.path(catalog)}")]


def table_names(warehouse: Warehouse[Any], catalog: str, schema: str) -> list[str]:
    """A schema that may not be used has no tables, as in Unity Catalog."""
    try:
        rows = warehouse.query(f"SHOW TABLES IN {warehouse.dialect.path(catalog, schema)}")
    except QueryFailed as failure:
        if re.search("INSUFFICIENT_PERMISSIONS|PERMISSION_DENIED|SCHEMA_NOT_FOUND", failure.detail):
            return []
        raise
    return [row[1] for row in rows]


def describe_table(warehouse: Warehouse[Any], catalog: str, schema: str, name: str) -> Table:
    dialect = warehouse.dialect
    sql = dialect.path(catalog, schema, name)
    try:
        rows = warehouse.query(f"DESCRIBE TABLE {sql}")
        types = _column_types(warehouse, sql, rows)
    except QueryFailed as failure:
        if isinstance(failure, TransientError | Cancelled):
            raise
        # A table whose files are gone is common here, and must not stop the checks of the others.
        return Table(schema, name, sql, (), unreadable=failure)
    columns = tuple(dialect.column(column, native) for column, native in types.items())
    return Table(schema, name, sql, columns, version=_NO_VERSION, descend=dialect.field)


def _column_types(warehouse: Warehouse[Any], table: str, rows: list[Row]) -> dict[str, str]:
    """The columns come first, and end at a blank row or at a heading such as `# Partitioning`."""
    types = {row[0]: row[1] for row in takewhile(lambda row: row[1], rows)}
    # DESCRIBE leaves out the end of a wide struct.
    if shortened := [name for name, native in types.items() if _SHORTENED.search(native)]:
        asked = ", ".join(f"typeof(t.{warehouse.dialect.quote(name)})" for name in shortened)
        row_of_nulls = f"(SELECT 1) AS one LEFT JOIN (SELECT * FROM {table} LIMIT 0) AS t ON TRUE"
        (whole,) = warehouse.query(f"SELECT {asked} FROM {row_of_nulls}")
        types.update(zip(shortened, whole, strict=True))
    return types
