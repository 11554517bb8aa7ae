"""PostgreSQL connections whose transactions stay out of the way of loads.

Reading a table takes a lock that TRUNCATE, ALTER and DROP have to wait for. Two rules keep that
harmless. A statement never waits for a lock, so it cannot complete a deadlock. And a statement is
cancelled as soon as someone waits for it, which one more connection is kept to find out.

This module imports the driver, so it is itself imported only to connect.
"""

import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from math import ceil
from threading import Condition, Event, Lock, Thread
from time import monotonic
from typing import Literal

import psycopg

from tablewatch.warehouses.base import Row
from tablewatch.warehouses.errors import Cancelled

Connection = psycopg.Connection[Row]
Reason = Literal["blocking", "timeout", "cancelled"]

_POLL_SECONDS = 0.1
_GRACE_SECONDS = 1
"""How long the server gets to act on a timeout or a cancellation."""
_SECONDS_AFTER_REFUSAL = 5

# Every setting lasts for the transaction only, so that it is safe behind a connection pooler.
# - At a stricter isolation level, a table that was just reloaded can look empty, and a reader can
#   make a writer fail.
# - A lock timeout of zero would mean no limit.
# - A statement cannot be cancelled while it is being compiled by the JIT.
_BEGIN = """BEGIN ISOLATION LEVEL READ COMMITTED, {access};
SET LOCAL statement_timeout = {milliseconds}; SET LOCAL lock_timeout = 1; SET LOCAL jit = off;
SET LOCAL idle_in_transaction_session_timeout = '30s'; SET LOCAL TimeZone = 'UTC';
SET LOCAL DateStyle = 'ISO'; SET LOCAL standard_conforming_strings = on;
SET LOCAL extra_float_digits = 1;"""
# These end the statement of a process that was killed. Old servers and Windows refuse them.
_NOTICE_DEAD_CLIENT = """SET LOCAL client_connection_check_interval = '200ms';
SET LOCAL tcp_user_timeout = '30s'; SET LOCAL tcp_keepalives_idle = '10s';"""
_BLOCKERS = """BEGIN READ ONLY; SET LOCAL statement_timeout = '5s';
SELECT DISTINCT unnest(pg_catalog.pg_blocking_pids(pid)) FROM pg_catalog.pg_locks WHERE NOT granted;
ROLLBACK"""


class Stopped(Exception):
    """A transaction was ended early on purpose."""

    def __init__(self, reason: Reason) -> None:
        self.reason = reason


class _Transaction:
    """What the thread that runs a transaction shares with the one that may stop it."""

    def __init__(self, connection: Connection, seconds: float) -> None:
        self.connection = connection
        self.deadline = monotonic() + seconds
        self.pid: int | None = None
        self.stopped_for: Reason | None = None
        self.ended = Event()
        self._lock = Lock()

    def stop(self, reason: Reason) -> None:
        with self._lock, suppress(psycopg.Error):
            if not self.ended.is_set():
                self.stopped_for = reason
                self.connection.cancel_safe(timeout=_GRACE_SECONDS)
        # Some proxies drop cancellations, and a server that is calling another may not react.
        self.ended.wait(_GRACE_SECONDS)
        with self._lock, suppress(psycopg.Error, OSError):
            if not self.ended.is_set():
                with socket.socket(fileno=socket.dup(self.connection.fileno())) as same:
                    same.shutdown(socket.SHUT_RDWR)

    def end(self) -> None:
        with self._lock:
            self.ended.set()


class Pool:
    """Opens up to `size` connections as they are needed, and makes do with those that it gets."""

    def __init__(self, connect: Callable[[], Connection], size: int, cancelled: Event) -> None:
        self._connect = connect
        self._most = max(size - 1, 1)
        self._cancelled = cancelled
        self._changed = Condition()
        self._idle = [first := connect()]
        self._busy = self._opening = 0
        self._refused_until = 0.0
        self._closed = False
        self._optional_settings = ""
        with suppress(psycopg.Error), first.transaction():
            first.execute(_NOTICE_DEAD_CLIENT)
            self._optional_settings = _NOTICE_DEAD_CLIENT
        # It is opened before any others, which could take the last connection that is allowed.
        self._monitor = self._connect_if_allowed()
        self._monitor_lock = Lock()
        self._blockers: set[int] = set()
        self._blockers_read_at = 0.0

    @contextmanager
    def transaction(self, seconds: float, read_only: bool) -> Iterator[psycopg.Cursor[Row]]:
        """Raises `Stopped` if it blocks someone, runs for over `seconds`, or is cancelled."""
        connection = self._take()
        transaction = _Transaction(connection, seconds)
        begin = _BEGIN.format(
            access="READ ONLY" if read_only else "READ WRITE", milliseconds=ceil(seconds * 1000)
        )
        try:
            Thread(target=self._supervise, args=[transaction], daemon=True).start()
            # The process id is asked for each time, since a pooler can change it.
            asked = f"{begin} {self._optional_settings} SELECT pg_catalog.pg_backend_pid()"
            [(transaction.pid,)] = _rows(connection, asked)
            yield connection.cursor()
            connection.execute("ROLLBACK" if read_only else "COMMIT")
        except psycopg.Error as error:
            if transaction.stopped_for:
                raise Stopped(transaction.stopped_for) from None
            if error.sqlstate == "57014" and monotonic() >= transaction.deadline:
                raise Stopped("timeout") from None
            with suppress(psycopg.Error):
                connection.execute("ROLLBACK")
            raise
        finally:
            transaction.end()
            # A cancellation that is still on its way would hit the connection's next statement.
            self._give_back(connection, reusable=not transaction.stopped_for)

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._close_idle()
        with self._monitor_lock:
            if self._monitor:
                self._monitor.close()

    def _take(self) -> Connection:
        while True:
            with self._changed:
                while not (self._idle or self._may_open() or self._cancelled.is_set()):
                    self._changed.wait(_POLL_SECONDS)
                if self._cancelled.is_set():
                    raise Cancelled
                if self._idle:
                    self._busy += 1
                    return self._idle.pop()
                self._opening += 1
            try:
                connection = self._connect()
                with self._changed:
                    self._idle.append(connection)
            except psycopg.OperationalError:
                with self._changed:
                    if not (self._busy or self._idle):
                        raise
                    self._refused_until = monotonic() + _SECONDS_AFTER_REFUSAL
            finally:
                with self._changed:
                    self._opening -= 1

    def _may_open(self) -> bool:
        taken = self._busy + self._opening
        return not taken or (taken < self._most and monotonic() > self._refused_until)

    def _give_back(self, connection: Connection, reusable: bool) -> None:
        with self._changed:
            self._busy -= 1
            if connection.broken and reusable:
                self._close_idle()  # whatever broke this one has probably broken them too
            is_clean = connection.info.transaction_status == psycopg.pq.TransactionStatus.IDLE
            if reusable and is_clean and not self._closed:
                self._idle.append(connection)
            else:
                connection.close()
            self._changed.notify()

    def _close_idle(self) -> None:
        while self._idle:
            self._idle.pop().close()

    def _connect_if_allowed(self) -> Connection | None:
        if monotonic() > self._refused_until and not self._closed:
            try:
                return self._connect()
            except psycopg.OperationalError:
                self._refused_until = monotonic() + _SECONDS_AFTER_REFUSAL
        return None

    def _supervise(self, transaction: _Transaction) -> None:
        while not transaction.ended.wait(_POLL_SECONDS):
            if self._cancelled.is_set():
                transaction.stop("cancelled")
            elif monotonic() > transaction.deadline + _GRACE_SECONDS:
                transaction.stop("timeout")
            elif transaction.pid in self._current_blockers():
                transaction.stop("blocking")

    def _current_blockers(self) -> set[int]:
        """The server processes that someone is waiting for. Transactions share each answer."""
        if not self._monitor_lock.acquire(timeout=_POLL_SECONDS):
            return set()
        try:
            if monotonic() - self._blockers_read_at > _POLL_SECONDS / 2:
                self._blockers = self._read_blockers()
                self._blockers_read_at = monotonic()
            return self._blockers
        finally:
            self._monitor_lock.release()

    def _read_blockers(self) -> set[int]:
        if not self._monitor:
            with self._changed:
                self._monitor = self._idle.pop() if self._idle else None
            self._monitor = self._monitor or self._connect_if_allowed()
        if self._monitor:
            try:
                return {pid for (pid,) in _rows(self._monitor, _BLOCKERS)}
            except psycopg.Error:
                self._monitor.close()
                self._monitor = None
        return set()


def _rows(connection: Connection, statements: str) -> list[Row]:
    """The rows of the one query among several statements."""
    cursor = connection.execute(statements)
    while not cursor.description and cursor.nextset():
        pass
    return cursor.fetchall()
