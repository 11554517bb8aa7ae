"""Runs many one-table queries in few statements, so that no table's trouble spoils another's.

The caller supplies `Query` values and a function that writes the SQL for a list of them. `pack`
shows how they share statements, and `run` gets an answer for each. Neither looks inside a query.

When a statement fails, `run` narrows it down:

- A statement of several queries is split, until each query is alone.
- A locked table is tried again and again for up to one timeout, and takes up no connection in
  between. Other trouble that may pass gets a few retries.
- A query that still fails is probed, which means that it is run with no items. If that works,
  its items are tried one by one, and only those at fault fail.

A slow table costs one full timeout at most, since every other step gets a tenth of that.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from math import ceil, inf
from threading import Semaphore
from time import monotonic
from typing import Any, Generic, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from tablewatch.model.errors import Postponed
from tablewatch.model.units import Progress, no_progress
from tablewatch.warehouses.base import Row, Warehouse
from tablewatch.warehouses.errors import Cancelled, Locked, OutOfTime, QueryFailed, TimedOut
from tablewatch.warehouses.parallel import QueryPool
from tablewatch.warehouses.retries import Retries

_FEW_QUERIES = 16
_TINY_TABLES_PER_STATEMENT = 128

Source = TypeVar("Source")
Item = TypeVar("Item")


class Query(Struct, Generic[Source, Item], frozen=True):
    """One pass over one table, view or join."""

    source: Source
    items: tuple[Item, ...]
    """What it asks for, such as aggregates. Any of them can be asked without the others."""
    alone: bool = False
    """Whether it needs a statement of its own, as does one that reads a `Table.foreign`."""
    is_tiny: bool = False
    """Whether its table is so small that planning takes longer than reading."""


Render = Callable[[Sequence[Query[Source, Item]]], str]
"""Writes one statement. Each of its rows must start with the position of its query in the list.

For a query with no items, it must read the source as cheaply as it can, as with COUNT(*).
"""

Answer = tuple[Query[Source, Item], list[Row] | QueryFailed | Postponed]
"""A query, or some of its items, with its rows (less the position) or with its own failure."""


def pack(
    queries: Iterable[Query[Source, Item]], render: Render[Source, Item], warehouse: Warehouse[Any]
) -> Iterator[tuple[list[Query[Source, Item]], str]]:
    """The statements that `run` starts with, and their SQL: evenly filled, and not too long."""
    queries = list(queries)
    shared = [query for query in queries if not query.alone]
    wide = [query for query in shared if len(query.items) > warehouse.most_shared_items]
    shared = [query for query in shared if len(query.items) <= warehouse.most_shared_items]
    waiting = [
        *_evenly([q for q in shared if not q.is_tiny], warehouse.tables_per_statement),
        *_evenly([q for q in shared if q.is_tiny], _TINY_TABLES_PER_STATEMENT),
        *([query] for query in (*wide, *(query for query in queries if query.alone))),
    ]
    while waiting:
        sql = render(statement := waiting.pop(0))
        if len(statement) == 1 or len(sql.encode()) <= warehouse.max_statement_bytes:
            yield statement, sql
        else:
            half = len(statement) // 2
            waiting[:0] = statement[:half], statement[half:]


def run(
    queries: Iterable[Query[Source, Item]],
    render: Render[Source, Item],
    warehouse: Warehouse[Any],
    deadline: float | None = None,
    progress: Progress = no_progress,
    is_finishing: bool = False,
) -> list[Answer[Source, Item]]:
    """Each item of each query is in exactly one answer. A failure of the connection is raised.

    An outage, a timeout or a lock that lasts gives a failure that is also a `TransientError`.
    `is_finishing` is for queries that follow up earlier ones, which a budget does not interrupt.
    """
    answers: list[Answer[Source, Item]] = []
    with QueryPool[_Statement, list[Row] | Postponed](warehouse, deadline) as pool:
        batch = _Batch(render, warehouse, pool, deadline, is_finishing)
        for packed, sql in pack(queries, render, warehouse):
            batch.start(_Statement(packed, sql))
        for done, (statement, outcome) in enumerate(pool, 1):
            if isinstance(outcome, Postponed):
                answers += ((query, outcome) for query in statement.queries)
            elif isinstance(outcome, QueryFailed):
                answers += batch.failed(statement, outcome)
            else:
                answers += batch.succeeded(statement, outcome)
            progress(done, done + len(pool))
    return answers


def _evenly(queries: list[Query[Source, Item]], most: int) -> list[list[Query[Source, Item]]]:
    size, number = len(queries), ceil(len(queries) / most)
    return [queries[i * size // number : (i + 1) * size // number] for i in range(number)]


class _Statement(Struct):
    queries: Sequence[Query[Any, Any]]
    sql: str = ""
    """If it has been written already."""
    is_probe: bool = False
    may_be_slow: bool = False
    """Whether it was split from a statement that ran too long."""
    timed_out: TimedOut | None = None
    """Set once its table has had a full timeout."""
    retries: Retries | None = None
    limit: float = inf
    """The seconds that its latest attempt was allowed."""
    had_full_time: bool = False


class _Batch:
    """Decides how long each statement may run, and what follows when it ends."""

    def __init__(
        self,
        render: Render[Any, Any],
        warehouse: Warehouse[Any],
        pool: QueryPool[_Statement, list[Row] | Postponed],
        deadline: float | None,
        is_finishing: bool,
    ) -> None:
        self._render = render
        self._warehouse = warehouse
        self._pool = pool
        self._is_finishing = is_finishing
        self._deadline = inf if deadline is None else deadline
        self._short_limit = min(warehouse.timeout, self._time_left()) / 10
        # Tables that may be slow get half of the threads at most, so that others get through.
        self._slow_places = Semaphore(warehouse.options.parallel // 2)

    def start(self, statement: _Statement, delay: float = 0) -> None:
        self._pool.add(statement, partial(self._send, statement), delay)

    def succeeded(self, statement: _Statement, rows: list[Row]) -> Iterator[Answer[Any, Any]]:
        if statement.is_probe:
            (query,) = statement.queries
            for item in query.items:
                part = replace(query, items=(item,))
                self.start(_Statement([part], timed_out=statement.timed_out))
            return
        rows_of: list[list[Row]] = [[] for _ in statement.queries]
        for position, *values in rows:
            rows_of[int(position)].append(values)
        yield from zip(statement.queries, rows_of, strict=True)

    def failed(self, statement: _Statement, failure: QueryFailed) -> list[Answer[Any, Any]]:
        if isinstance(failure, OutOfTime | Cancelled):
            return [(query, statement.timed_out or failure) for query in statement.queries]
        if len(statement.queries) > 1:
            self._split(statement.queries, failure)
            return []
        (query,) = statement.queries
        if isinstance(failure, TimedOut):
            if not (statement.timed_out or statement.had_full_time):
                self.start(_Statement([query]))
                return []
            late = statement.limit < self._warehouse.timeout
            failure = statement.timed_out = statement.timed_out or (
                OutOfTime() if late else failure
            )
        if not statement.retries:
            # The caller may have more to ask, so a lock does not get all the time that is left.
            statement.retries = Retries(min(self._warehouse.retry_seconds, self._time_left() / 2))
        if pause := statement.retries.next_pause(failure):
            self.start(statement, pause)
        elif len(query.items) > 1 and not (statement.is_probe or isinstance(failure, Locked)):
            self.start(replace(statement, is_probe=True))
        else:
            return [(query, statement.retries.final(failure))]
        return []

    def _split(self, queries: Sequence[Query[Any, Any]], failure: QueryFailed) -> None:
        slow = isinstance(failure, TimedOut)
        # Going by way of quarters saves statements, but would wait for a slow table once more.
        quarter = min(ceil(len(queries) / 4), _FEW_QUERIES)
        size = quarter if len(queries) > _FEW_QUERIES and not slow else 1
        for start in range(0, len(queries), size):
            self.start(_Statement(queries[start : start + size], may_be_slow=slow))

    def _send(self, statement: _Statement) -> list[Row] | Postponed:
        try:
            self._warehouse.start_reading(self._is_finishing)
        except Postponed as postponed:
            return postponed
        queries = statement.queries
        if statement.is_probe:
            sql = self._render([replace(queries[0], items=())])
        else:
            sql = statement.sql or self._render(queries)
        has_place = statement.may_be_slow and self._slow_places.acquire(blocking=False)
        try:
            short = (
                len(queries) > 1 or statement.timed_out or (statement.may_be_slow and not has_place)
            )
            # Some time is kept back, so that one slow table cannot use up the whole run.
            full_limit = min(self._warehouse.timeout, self._time_left() * 0.8)
            statement.had_full_time = not short
            statement.limit = self._short_limit if short else full_limit
            return self._warehouse.try_query(sql, statement.limit)
        finally:
            if has_place:
                self._slow_places.release()

    def _time_left(self) -> float:
        return max(self._deadline - monotonic(), 0.001)
