"""The rows that make a test fail, read again from the warehouse for tests that ask for it."""

from dataclasses import dataclass, field
from datetime import date
from functools import partial
from threading import Lock
from time import monotonic
from typing import Any, NamedTuple

import msgspec

from tablewatch.dbt.runs import DbtRun
from tablewatch.model.errors import Failure, as_failure
from tablewatch.model.log import UnitId, Usage
from tablewatch.model.units import Run
from tablewatch.warehouses.base import Warehouse
from tablewatch.warehouses.connections import Connection
from tablewatch.warehouses.parallel import QueryPool
from tablewatch.warehouses.sql import readonly

MAX_COLUMNS = 10
_MAX_CELL = 4096
_LONGEST_WAIT_SECONDS = 60

Rows = list[list[str]]
"""Each cell reads `<column>: <value>`."""
Sample = Rows | Failure


class _Query(NamedTuple):
    sql: str
    limit: int


@dataclass
class FailedRowReader:
    """For one collection. A query would give the same rows for every run, so it runs once."""

    connection: Connection | Failure
    unit: UnitId
    run: Run
    _answers: dict[_Query, Sample] = field(default_factory=dict)
    _lock: Lock = field(default_factory=Lock)

    def samples(self, run: DbtRun) -> tuple[dict[str, Sample], Usage | None]:
        """By test. Nothing that goes wrong here stops the run from being collected."""
        queries = {}
        for id, result in run.results.items():
            if result.status in ("fail", "warn") and run.project.kind(id) == "test":
                node, alert_config = run.project.node(id), run.project.alert_config(id)
                if alert_config.wants_rows and alert_config.row_limit:
                    sql = result.compiled_code or node.compiled_code or node.compiled_sql
                    queries[id] = _Query(sql or "", alert_config.row_limit)
        if not queries:
            return {}, None
        with self._lock:
            usage = self._ask({query for query in queries.values() if query not in self._answers})
            return {id: self._answers[query] for id, query in queries.items()}, usage

    def _ask(self, queries: set[_Query]) -> Usage | None:
        usage = None
        if queries and isinstance(self.connection, Connection):
            left = (self.run.deadline - monotonic()) / 2 if self.run.deadline else float("inf")
            deadline = monotonic() + min(left, _LONGEST_WAIT_SECONDS)
            try:
                with (
                    self.connection.open(self.unit, self.run.id) as warehouse,
                    QueryPool[_Query, Sample](warehouse, deadline) as pool,
                ):
                    usage = warehouse.usage
                    for query in queries:
                        try:
                            sql = _statement(query, warehouse.dialect.name)
                            pool.add(query, partial(_rows, warehouse, sql))
                        except Failure as failure:
                            self._answers[query] = failure
                    self._answers.update(pool)
            except Exception as error:
                # Logging in again for each run of a backlog could lock the user out.
                self.connection = as_failure(error)
        if isinstance(self.connection, Failure):
            self._answers = dict.fromkeys(queries, self.connection) | self._answers
        return usage


def _statement(query: _Query, dialect: str) -> str:
    if not query.sql.strip():
        raise Failure("the artifacts hold no compiled SQL for the test")
    sql = readonly.enclosed(query.sql, dialect, whole_query=True)
    if dialect == "duckdb":
        sql = _without_catalogs(sql)
    return f"SELECT * FROM {sql} AS failed_rows LIMIT {query.limit}"


def _without_catalogs(sql: str) -> str:
    """A DuckDB file is the one catalog, whatever dbt called it."""
    import sqlglot

    tree = sqlglot.parse_one(sql, read="duckdb")
    for name in tree.find_all(sqlglot.exp.Table, sqlglot.exp.Column):
        name.set("catalog", None)
    return tree.sql("duckdb")


def _rows(warehouse: Warehouse[Any], sql: str) -> Sample:
    columns, rows = warehouse.query_with_names(sql)
    return [
        [f"{c}: {_shown(v)}"[:_MAX_CELL] for c, v in zip(columns[:MAX_COLUMNS], row, strict=False)]
        for row in rows
    ]


def _shown(value: object) -> str:
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, bytes | bytearray | memoryview):
        return value.hex()
    if value is None or isinstance(value, bool | list | tuple | dict):
        return msgspec.json.encode(value, enc_hook=str).decode()
    return str(value)
