"""A DuckDB file, opened read-only. It has one catalog, so a config's name for that is ignored."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from math import inf
from operator import itemgetter
from pathlib import Path
from threading import Lock
from time import monotonic
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec

from tablewatch.config.fields import Name, in_environment
from tablewatch.model.errors import Failure
from tablewatch.warehouses.base import ConnectionOptions, Row, Rows, Warehouse
from tablewatch.warehouses.catalog import EVERYTHING, Table, Version, Wanted
from tablewatch.warehouses.dialects.duckdb import DuckDBDialect
from tablewatch.warehouses.errors import Cancelled, InUse, Locked, QueryFailed, TimedOut
from tablewatch.warehouses.retries import Retries

if TYPE_CHECKING:
    from tablewatch.warehouses.duckdb.file import Cursor, File

_BATCH_ROWS = 10_000
_size, _has_no_collation = itemgetter(5), itemgetter(6)
"""Of a row of `DuckDB._columns`. A view has no size."""

T = TypeVar("T")


class DuckDBOptions(ConnectionOptions):
    """A connection to a DuckDB file."""

    path: Name
    """The database file. It may hold `{env}`."""


class DuckDB(Warehouse[DuckDBOptions]):
    options_type = DuckDBOptions
    dialect = DuckDBDialect()
    has_catalogs = False
    tables_per_statement = 32
    # Every part of a union is as wide as the widest, and each of its columns takes memory.
    most_shared_items = 40

    def __init__(self, *arguments: Any, **named: Any) -> None:
        super().__init__(*arguments, **named)
        self._resources = ExitStack()
        self._file: File | None = None
        self._opening = Lock()
        self._open_failure: Failure | None = None

    def log_in(self) -> None:
        self._cursor()[1].driver.close()

    def describe(
        self, catalog: str | None, schema: str | None, wanted: Wanted = EVERYTHING
    ) -> list[Table]:
        """A file that has not changed since the last run is not even opened."""
        token, known = self._file_version(), self.known_columns
        name = f"{self._path} {schema}"  # the tables' SQL holds the file's name
        seen_at, rows = msgspec.json.decode(known.earlier.get(name, "[null, []]"))
        if token and token == seen_at:
            known.latest[name] = known.earlier[name]
        else:
            rows = self._columns(schema)
            if token and all(_size(row) is not None for row in rows):  # a view is read in any case
                known.latest[name] = msgspec.json.encode((token, rows)).decode()

        def version(row: Row) -> Version:
            if _size(row) is None:
                return Version(why_unknown="it is a view, which may read files")
            return Version(token, proof=token, rows=_size(row), is_shared=True)

        return self.dialect.tables(rows, version, can_be_in_union=_has_no_collation)

    def _columns(self, schema: str | None) -> list[Row]:
        only = f"AND lower(schema_name) = lower({self.dialect.literal(schema)})" if schema else ""
        return self.query(
            "SELECT database_name, schema_name, table_name, column_name, data_type, estimated_size,"
            " NOT contains(sql, ' COLLATE ') AND current_setting('default_collation') = ''"
            " FROM duckdb_columns() LEFT JOIN"
            " (SELECT table_oid, estimated_size, sql FROM duckdb_tables()) USING (table_oid)"
            f" WHERE database_name = current_database() {only}"
            " ORDER BY schema_name, table_name, column_index"
        )

    def _file_version(self) -> str | None:
        """DuckDB has none for a table, so any write to the file counts as a change to all."""
        path = Path(self._path).resolve()  # the log lies beside the file, not beside a link to it
        stats = [each.stat() for each in (path, Path(f"{path}.wal")) if each.exists()]
        return " ".join(f"{s.st_ino:x}-{s.st_size:x}-{s.st_mtime_ns:x}" for s in stats) or None

    def write(self, sql: str) -> list[Row]:
        import duckdb

        from tablewatch.warehouses.duckdb.opening import connect

        self.close()  # a process cannot have a file open for reading and for writing
        self._shared_file().close_if_unused()
        if not Path(self._path).exists():
            raise Failure(f"connection `{self.name}` cannot open {self._path}: it does not exist")
        database, _ = self._opened(partial(connect, self._path, read_only=False))
        with database:
            try:
                return list(database.execute(sql).fetchall())
            except duckdb.Error as error:
                raise _failed(error) from None

    def close(self) -> None:
        self._resources.close()
        self._file = None

    def free_memory(self) -> None:
        self.close()  # the next statement opens it again

    def _execute(self, sql: str, seconds: float = inf) -> Rows:
        import duckdb

        from tablewatch.warehouses.duckdb.file import FileChanged

        file, cursor = self._cursor()
        driver, deadline = cursor.driver, monotonic() + seconds

        def should_stop() -> bool:
            return self._cancelled.is_set() or monotonic() > deadline

        def start() -> tuple[list[str], list[Any]]:
            try:
                rows = driver.execute(sql).fetchmany(_BATCH_ROWS)
            except duckdb.OutOfMemoryException:
                file.lift_memory_limit(driver)
                rows = driver.execute(sql).fetchmany(_BATCH_ROWS)
            return [column[0] for column in driver.description], rows

        try:
            with closing(driver):
                names, rows = file.call(cursor, start, should_stop)
                yield names
                yield from rows
                while len(rows) == _BATCH_ROWS:
                    self._pause(0)
                    rows = file.call(cursor, partial(driver.fetchmany, _BATCH_ROWS), should_stop)
                    yield from rows
        except FileChanged:
            raise Locked(f"the file of connection `{self.name}` was being written") from None
        except duckdb.FatalException as error:
            raise Failure(f"connection `{self.name}` is lost", str(error)) from None
        except duckdb.Error as error:
            if self._cancelled.is_set():
                raise Cancelled from None
            if should_stop():
                raise TimedOut("the query was stopped to leave time for others") from None
            raise _failed(error) from None

    def _cursor(self) -> tuple[File, Cursor]:
        with self._opening:
            self._pause(0)
            self._file = self._file or self._resources.enter_context(self._shared_file().in_use())
            return self._file, self._opened(self._file.cursor)

    def _shared_file(self) -> File:
        from tablewatch.warehouses.duckdb.file import shared

        return shared(self._path)

    def _opened(self, open_file: Callable[[], T]) -> T:
        """Waits for a process that is writing the file. Threads share one wait and its outcome."""
        import duckdb

        retries = Retries(self.retry_seconds)
        while not self._open_failure:
            try:
                return open_file()
            except duckdb.Error as error:
                cause = f"connection `{self.name}` cannot open {self._path}: {error}"
                is_locked = "Conflicting lock" in cause or "used by another process" in cause
                failure = InUse(cause) if is_locked else Failure(cause)
            if (pause := retries.next_pause(failure)) is None:
                self._open_failure = failure
            else:
                self._pause(pause)
        raise self._open_failure

    @property
    def _path(self) -> str:
        return in_environment(self.options.path, self.environment)


def _failed(error: Exception) -> QueryFailed:
    detail = str(error).partition("\n\nLINE ")[0]
    return QueryFailed(f"the query failed with {type(error).__name__}", detail)
