"""Finds tiny tables that are asked the same questions, so that their SQL is written only once.

DuckDB takes longer to plan a query on such a table than to run it. So several of them are read as
one union, whose rows are grouped by the table that they came from.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from tablewatch.checks.engine.scans import Scan
from tablewatch.warehouses.batching import Query
from tablewatch.warehouses.catalog import Column

MOST_ROWS, MOST_COLUMNS = 20_000, 50
"""Above these, a table is read faster by itself."""


class TableUnion(Struct):
    first: Query[Scan, Any]
    queries: dict[int, Query[Scan, Any]] = {}
    """By their places in the statement."""
    types: dict[str, str] = {}
    """Of every column in any of its tables. A union would convert values whose types differ."""

    @property
    def shared_columns(self) -> list[Column]:
        """These include every column that the questions name, since each table is asked them."""
        shared = set(_columns(self.first)).intersection(*map(_columns, self.queries.values()))
        return [column for column in _columns(self.first) if column in shared]

    def accepts(self, query: Query[Scan, Any]) -> bool:
        return (
            query.items == self.first.items
            and _can_be_in_union(self.first)
            and _can_be_in_union(query)
            and all(self.types.get(c.name, c.native) == c.native for c in _columns(query))
        )


def side_by_side(queries: Sequence[Query[Scan, Any]]) -> list[Query[Scan, Any]]:
    """In an order that puts together those that may form a union."""
    alike = defaultdict[object, list[Query[Scan, Any]]](list)
    for query in queries:
        alike[query.items if _can_be_in_union(query) else None].append(query)
    return [query for some in alike.values() for query in some]


def unions(queries: Sequence[Query[Scan, Any]]) -> list[TableUnion]:
    """Each query is in one of them, if only by itself."""
    found: list[TableUnion] = []
    for place, query in enumerate(queries):
        if not (union := next((u for u in reversed(found) if u.accepts(query)), None)):
            found.append(union := TableUnion(query))
        union.queries[place] = query
        union.types |= {column.name: column.native for column in _columns(query)}
    return found


def _can_be_in_union(query: Query[Scan, Any]) -> bool:
    scan = query.source
    return bool(scan.source.columns and query.items) and not (
        scan.filters or scan.joins or scan.keys
    )


def _columns(query: Query[Scan, Any]) -> tuple[Column, ...]:
    return query.source.source.columns
