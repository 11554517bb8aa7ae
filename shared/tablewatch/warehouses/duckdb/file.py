"""Reads a DuckDB file without keeping its loader out.

DuckDB locks a file for as long as it is open, and a process that then wants to write it fails at
once. So the lock is given up as soon as the file is open. In exchange, whatever is read counts only
if the file has not changed since, and after a change the file is opened again.

This module imports the driver, so it is itself imported only to connect.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Condition, Event, Thread
from typing import NamedTuple, TypeVar

import duckdb
from duckdb import DuckDBPyConnection as Connection

from tablewatch.warehouses.dialects.duckdb import DuckDBDialect
from tablewatch.warehouses.duckdb.opening import connect, file_version, give_up_lock
from tablewatch.warehouses.duckdb.signals import heeding_signals

T = TypeVar("T")


class FileChanged(Exception):
    """The file was written after it was opened, so what was read may be wrong."""


class Cursor(NamedTuple):
    driver: Connection
    database: Connection
    """The opening of the file that it belongs to."""


class File:
    """DuckDB opens a path only once in a process, so all its readers share one of these."""

    poll_seconds = 0.02

    def __init__(self, path: str) -> None:
        self._path = path
        self._idle = Condition()
        self._users = 0
        self._database: Connection | None = None
        self._version: object = None
        self._resources = ExitStack()
        self._has_memory_limit = True
        self._is_borrowed = False
        self._background: ThreadPoolExecutor | None = None
        self._calls: dict[Connection, Callable[[], bool]] = {}

    @contextmanager
    def in_use(self) -> Iterator["File"]:
        """The file is closed when its last user leaves."""
        with self._idle:
            self._users += 1
        try:
            yield self
        finally:
            with self._idle:
                self._users -= 1
            if self._background:
                self._background.submit(self.close_if_unused)
            else:
                self.close_if_unused()

    @contextmanager
    def opened_in_background(self) -> Iterator[None]:
        """Meanwhile another thread opens it for its first user, and closes it after its last.

        If it cannot be opened, that user tries again and gets the error.
        """

        is_opening = Event()

        def open_now() -> None:
            with self._idle:
                is_opening.set()
                self._database = self._database or self._open()

        with ThreadPoolExecutor(1) as self._background:
            self._background.submit(open_now)
            try:
                is_opening.wait()  # so that it cannot be opened after it was last closed
                yield
            finally:
                self._background.submit(self.close_if_unused)
                self._background = None

    def close_if_unused(self) -> None:
        with self._idle:
            if not self._users:
                self._close()

    def cursor(self) -> Cursor:
        with self._idle:
            # Calls on a file that has changed are interrupted, so they are not long waited for.
            self._idle.wait_for(lambda: not (self._calls and self._has_changed()))
            if self._has_changed():
                self._close()
            self._database = self._database or self._open()
            driver = self._database.cursor()
            if self._is_borrowed:
                driver.execute("SET SESSION TimeZone = 'UTC'; BEGIN TRANSACTION READ ONLY")
            return Cursor(driver, self._database)

    def call(self, cursor: Cursor, action: Callable[[], T], stop: Callable[[], bool]) -> T:
        """Interrupts the action once `stop` is true. Raises `FileChanged`."""
        with self._idle:
            self._require_unchanged(cursor)
            self._calls[cursor.driver] = stop
        try:
            result = heeding_signals(cursor.driver, action)
        except duckdb.Error:
            self._require_unchanged(cursor)
            raise
        finally:
            with self._idle:
                del self._calls[cursor.driver]
                self._idle.notify_all()
        self._require_unchanged(cursor)
        return result

    def lift_memory_limit(self, cursor: Connection) -> None:
        with self._idle:
            if self._has_memory_limit:
                folder = DuckDBDialect().literal(
                    self._resources.enter_context(TemporaryDirectory())
                )
                cursor.execute(f"RESET memory_limit; SET temp_directory = {folder}")
                self._has_memory_limit = False

    def _open(self) -> Connection:
        database = self._connect()
        closed = Event()
        self._resources.callback(closed.set)
        Thread(target=self._supervise, args=[closed], daemon=True).start()
        return database

    def _connect(self) -> Connection:
        database, self._is_borrowed = connect(self._path, read_only=True)
        self._resources.enter_context(database)
        self._version, self._has_memory_limit = self._current_version(), not self._is_borrowed
        if not self._is_borrowed:
            give_up_lock(self._path)
        return database

    def _close(self) -> None:
        self._resources.close()
        self._database = None

    def _supervise(self, closed: Event) -> None:
        while not closed.wait(self.poll_seconds):
            with self._idle:
                for cursor, stop in self._calls.items():
                    if stop() or self._has_changed():
                        with suppress(duckdb.Error):
                            cursor.interrupt()

    def _require_unchanged(self, cursor: Cursor) -> None:
        with self._idle:
            if cursor.database is not self._database or self._has_changed():
                raise FileChanged

    def _has_changed(self) -> bool:
        return self._database is not None and self._current_version() != self._version

    def _current_version(self) -> object:
        """Within one process, DuckDB's own transactions keep reads apart from writes."""
        return None if self._is_borrowed else file_version(self._path)


_files: dict[Path, File] = {}


def shared(path: str) -> File:
    local = Path(path).absolute()
    return _files.setdefault(local.resolve(), File(str(local) if local.exists() else path))
