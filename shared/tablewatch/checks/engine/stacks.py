"""Finds tiny tables that are asked the same questions, so that their SQL is written only once.

DuckDB takes longer to plan a query on such a table than to run it. A **stack** reads several of
them as one union, and groups the rows by the table that they came from.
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


class Stack(Struct):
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
            and _can_stack(self.first)
            and _can_stack(query)
            and all(self.types.get(c.name, c.native) == c.native for c in _columns(query))
        )


def side_by_side(queries: Sequence[Query[Scan, Any]]) -> list[Query[Scan, Any]]:
    """In an order that puts together those that may form a stack."""
    alike = defaultdict[object, list[Query[Scan, Any]]](list)
    for query in queries:
        alike[query.items if _can_stack(query) else None].append(query)
    return [query for some in alike.values() for query in some]


def stacks(queries: Sequence[Query[Scan, Any]]) -> list[Stack]:
    """Each query is in one of them, if only by itself."""
    found: list[Stack] = []
    for place, query in enumerate(queries):
        if not (stack := next((s for s in reversed(found) if s.accepts(query)), None)):
            found.append(stack := Stack(query))
        stack.queries[place] = query
        stack.types |= {column.name: column.native for column in _columns(query)}
    return found


def _can_stack(query: Query[Scan, Any]) -> bool:
    scan = query.source
    return bool(scan.source.columns and query.items) and not (
        scan.filters or scan.joins or scan.keys
    )


def _columns(query: Query[Scan, Any]) -> tuple[Column, ...]:
    return query.source.source.columns
