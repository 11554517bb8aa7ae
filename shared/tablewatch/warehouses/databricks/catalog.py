"""Reads Unity Catalog's description of a table, and finds its version in its Delta history."""

from collections.abc import Sequence
from operator import itemgetter
from typing import Any

from tablewatch.warehouses.catalog import Table, Version
from tablewatch.warehouses.dialect import Dialect

_MAINTENANCE = (
    *("OPTIMIZE", "REORG", "VACUUM START", "VACUUM END", "COMPUTE STATS", "CLUSTER BY"),
    *("SET TBLPROPERTIES", "UNSET TBLPROPERTIES", "UPGRADE PROTOCOL"),
)
"""Commits that change no row. Any other operation counts as a change."""
_COMMITS_READ = 20


def table_of(info: dict[str, Any], dialect: Dialect) -> Table:
    columns = sorted(info["columns"], key=itemgetter("position"))
    return Table(
        schema=info["schema_name"],
        name=info["name"],
        sql=dialect.path(info["catalog_name"], info["schema_name"], info["name"]),
        columns=tuple(dialect.column(column["name"], column["type_text"]) for column in columns),
        version=_version(info),
        descend=dialect.field,
    )


def last_changes(tables: Sequence[Table], dialect: Dialect) -> str:
    """A query for each table's position in the list, and its last commit that changed rows.

    If the latest commits are all maintenance, the oldest of them stands in. That costs a read
    whenever there is one more, and misses no change.
    """
    is_change = f"operation NOT IN ({', '.join(map(dialect.literal, _MAINTENANCE))})"
    return "\nUNION ALL\n".join(
        f"SELECT {place} AS place,"
        f" COALESCE(MAX(CASE WHEN {is_change} THEN version END), MIN(version)) AS version"
        f" FROM (DESCRIBE HISTORY {table.sql} LIMIT {_COMMITS_READ})"
        for place, table in enumerate(tables)
    )


def _version(info: dict[str, Any]) -> Version:
    """The id tells a table from one that had its name, whose history also began at 0."""
    if (kind := info.get("table_type", "")).endswith("VIEW"):
        return Version(why_unknown="it is a view")
    if info.get("row_filter") or any(column.get("mask") for column in info["columns"]):
        return Version(why_unknown="a row filter or a mask decides what is seen of it")
    if kind != "STREAMING_TABLE" and info.get("data_source_format") != "DELTA":
        return Version(why_unknown="it is not a Delta table, so it has no history")
    return Version(str(info.get("table_id") or info.get("created_at")))
