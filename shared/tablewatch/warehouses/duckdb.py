"""A DuckDB file, opened read-only. The file is the catalog, whatever a config calls it."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tablewatch.config.fields import Name, in_environment
from tablewatch.model.errors import Failure
from tablewatch.warehouses.base import (
    Cancelled,
    ConnectionOptions,
    QueryFailed,
    Row,
    Rows,
    Warehouse,
)
from tablewatch.warehouses.catalog import Table
from tablewatch.warehouses.dialects.duckdb import DuckDBDialect

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

# DuckDB keeps every block that it has read until it reaches its limit, so the limit starts low.
# The first statement that needs more lifts it.
_SETTINGS: dict[str, str | bool | int | float | list[str]] = {
    "autoinstall_known_extensions": False,
    "TimeZone": "UTC",
    "memory_limit": "192MB",
    "temp_directory": "",
}


class DuckDBOptions(ConnectionOptions):
    path: Name


class DuckDB(Warehouse[DuckDBOptions]):
    options_type = DuckDBOptions
    dialect = DuckDBDialect()

    def __init__(self, *arguments: Any, **named: Any) -> None:
        super().__init__(*arguments, **named)
        self._resources = ExitStack()
        self._database: DuckDBPyConnection | None = None
        self._cursors: set[DuckDBPyConnection] = set()
        self._cancelled = self._roomy = False

    def log_in(self) -> DuckDBPyConnection:
        with self._lock:
            self._database = self._database or self._resources.enter_context(self._connect())
            return self._database

    def describe(self, catalog: str | None, schema: str | None) -> list[Table]:
        only = f"AND lower(schema_name) = lower({self.dialect.literal(schema)})" if schema else ""
        rows = self.query(
            "SELECT database_name, schema_name, table_name, column_name, data_type"
            f" FROM duckdb_columns() WHERE database_name = current_database() {only}"
            " ORDER BY schema_name, table_name, column_index"
        )
        return self.dialect.tables(rows)

    def write(self, sql: str) -> list[Row]:
        import duckdb

        self.close()  # a process cannot have a file open both ways
        with self._connect(read_only=False) as database:
            try:
                return list(database.execute(sql).fetchall())
            except duckdb.Error as error:
                raise _failed(error) from None

    def _execute(self, sql: str) -> Rows:
        import duckdb

        try:
            with self._cursor() as cursor:
                try:
                    rows = cursor.execute(sql).fetchmany(10_000)
                except duckdb.OutOfMemoryException:
                    self._make_room(cursor)
                    rows = cursor.execute(sql).fetchmany(10_000)
                yield [column[0] for column in cursor.description]
                while rows:
                    yield from rows
                    rows = cursor.fetchmany(10_000)
        except duckdb.FatalException as error:
            raise Failure(f"connection `{self.name}` is lost", str(error)) from None
        except duckdb.Error as error:
            raise _failed(error) from None

    def cancel(self) -> None:
        with self._lock:
            self._cancelled = True
            for cursor in self._cursors:
                cursor.interrupt()

    def close(self) -> None:
        self._resources.close()
        self._database, self._roomy = None, False

    @contextmanager
    def _cursor(self) -> Iterator[DuckDBPyConnection]:
        database = self.log_in()
        with self._lock:
            if self._cancelled:
                raise Cancelled
            self._cursors.add(cursor := database.cursor())
        try:
            yield cursor
        finally:
            with self._lock:
                self._cursors.discard(cursor)
            cursor.close()

    def _connect(self, read_only: bool = True) -> DuckDBPyConnection:
        import duckdb

        path = in_environment(self.options.path, self.environment)
        if not read_only and not Path(path).exists():
            raise Failure(f"connection `{self.name}` cannot open {path}: it does not exist")
        try:
            return duckdb.connect(path, read_only=read_only, config=_SETTINGS)
        except duckdb.Error as error:
            raise Failure(f"connection `{self.name}` cannot open {path}: {error}") from None

    def _make_room(self, cursor: DuckDBPyConnection) -> None:
        with self._lock:
            if not self._roomy:
                folder = self._resources.enter_context(tempfile.TemporaryDirectory())
                spill = self.dialect.literal(folder)
                cursor.execute(f"RESET memory_limit; SET temp_directory = {spill}")
                self._roomy = True


def _failed(error: Exception) -> QueryFailed:
    detail = str(error).partition("\n\nLINE ")[0]
    return QueryFailed(f"the query failed with {type(error).__name__}", detail)
