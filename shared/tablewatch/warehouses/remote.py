"""What engines behind a network share: logging in, retrying, timing out and cancelling."""

import os
from abc import abstractmethod
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import timedelta
from functools import partial
from math import inf
from threading import Lock, Thread
from typing import Any, ClassVar, Generic, TypeVar, cast
from urllib.parse import urlsplit

from tablewatch.config.fields import in_environment
from tablewatch.credentials import Credential
from tablewatch.model.errors import Failure, TransientError, Unauthorized
from tablewatch.model.words import duration
from tablewatch.warehouses.base import SHORT_RETRY_SECONDS, ConnectionOptions, Row, Rows, Warehouse
from tablewatch.warehouses.errors import (
    Cancelled,
    QueryFailed,
    TimedOut,
    TransientQueryError,
    Unavailable,
)
from tablewatch.warehouses.retries import Retries

REPLY_SECONDS = 30
"""How long to wait for an answer that does not depend on a query's work."""
_CANCEL_SECONDS = 10


class RemoteOptions(ConnectionOptions):
    timeout: timedelta = timedelta(minutes=5)
    """How long one statement may run. By default, 5m."""


class SleepingOptions(RemoteOptions):
    wake: timedelta | None = None
    """The least time between two wakes of a stopped warehouse. Until then, scheduled reads wait."""

    @property
    def least_time_between_wakes(self) -> timedelta | None:
        return self.wake


Options = TypeVar("Options", bound=RemoteOptions)
Client = TypeVar("Client")
T = TypeVar("T")


class Remote(Warehouse[Options], Generic[Options, Client]):
    tables_per_statement: ClassVar[int] = 32
    extra: ClassVar[str]
    """The package's extra that installs the driver."""

    def __init__(self, *arguments: Any, **named: Any) -> None:
        super().__init__(*arguments, **named)
        self._resources = ExitStack()
        self._login_lock = Lock()
        self._client: Client | None = None
        self._credential: Credential | None = None
        self._login_failure: Failure | None = None
        self._listing_locks: dict[str, Lock] = {}
        self._listings: dict[str, Any] = {}
        self._stops: list[Callable[[], object]] = []

    @property
    def timeout(self) -> float:
        return self.options.timeout.total_seconds()

    @property
    def retry_seconds(self) -> float:
        return self.timeout

    @abstractmethod
    def _connect(self, credential: Credential) -> Client:
        """Log in, without waking a warehouse. The credential is empty if no secret is needed."""

    @abstractmethod
    def _run(self, client: Client, sql: str, seconds: float) -> Iterator[Row]:
        """Like `_execute`, but returns once the statement has succeeded, so it can be retried."""

    @abstractmethod
    def _translate_error(self, error: Exception) -> Failure | None:
        """The failure that a driver's error stands for, or None if it is not the driver's."""

    def log_in(self) -> Client:
        """Threads share one attempt, since a burst of bad logins can lock a user out."""
        with self._login_lock, self._marking_outages():
            if self._login_failure:
                raise self._login_failure
            if self._client is None:
                try:
                    self._client = self._while_unavailable(self._try_login)
                except Failure as failure:
                    self._login_failure = failure
                    raise
            return self._client

    def write(self, sql: str) -> list[Row]:
        self._listings.clear()
        # A write that fails is repeated by a later run, so it does not wait long for a lock.
        attempt = partial(self._rows, self._write, sql, self.timeout)
        return list(self._retried(attempt, SHORT_RETRY_SECONDS))[1:]

    def cancel(self) -> None:
        with self._lock:
            self._cancelled.set()
            stops, self._stops = self._stops, []
        threads = [Thread(target=_quietly, args=[stop], daemon=True) for stop in stops]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join(_CANCEL_SECONDS)

    def close(self) -> None:
        self._resources.close()

    def _execute(self, sql: str, seconds: float = inf) -> Rows:
        return self._rows(self._run, sql, min(seconds, self.timeout))

    def _write(self, client: Client, sql: str, seconds: float) -> Iterator[Row]:
        return self._run(client, sql, seconds)

    def _rows(
        self, run: Callable[[Client, str, float], Iterator[Row]], sql: str, seconds: float
    ) -> Rows:
        if (size := len(sql.encode())) > self.max_statement_bytes:
            limit = f"{self.max_statement_bytes:,} that connection `{self.name}` takes"
            raise QueryFailed(f"the query has {size:,} bytes, more than the {limit}")
        rows = self._call(lambda client: run(client, sql, seconds))
        with self._translating_errors():
            yield from rows

    def _call(self, action: Callable[[Client], T]) -> T:
        """Does the action with retries. If its session or key has expired, it logs in again."""
        if self._cancelled.is_set():
            raise Cancelled
        client = self.log_in()
        with self._marking_outages():
            try:
                return self._while_unavailable(partial(action, client))
            except Unauthorized:
                with self._login_lock:
                    self._client = None if self._client is client else self._client
                return self._while_unavailable(partial(action, self.log_in()))

    def _while_unavailable(self, action: Callable[[], T]) -> T:
        """Repeats the action while the warehouse cannot be reached, until the retries are spent."""
        retries = Retries(max(self.timeout, SHORT_RETRY_SECONDS))
        while True:
            try:
                with self._translating_errors():
                    return action()
            except Unavailable as failure:
                if (pause := retries.next_pause(failure)) is None:
                    # Not `Unavailable` any more, so that an enclosing call does not retry it too.
                    raise TransientError(retries.final(failure).cause, failure.detail) from None
                self._pause(pause)

    def _try_login(self) -> Client:
        if not self.options.secretless_login:
            return self.secret.use(self._try_credential)
        is_deployed = "AWS_LAMBDA_FUNCTION_NAME" in os.environ
        if is_deployed and (reason := self.options.why_not_deployable(self.name)):
            raise Failure(reason)
        return self._try_credential(Credential(self.name, ""))

    def _try_credential(self, credential: Credential) -> Client:
        self._credential = credential
        try:
            with self._translating_errors():
                return self._connect(credential)
        except ModuleNotFoundError:
            cure = f"install tablewatch with its `{self.extra}` extra"
            raise Failure(f"connection `{self.name}` has no driver; {cure}") from None
        except TransientQueryError as failure:
            raise self._unavailable("logging in failed", failure.detail) from None
        except QueryFailed as failure:
            raise Failure(f"connection `{self.name}` cannot log in", failure.detail) from None

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        """Turns the driver's errors into failures, with the secret's values removed."""
        try:
            yield
        except Failure as failure:
            raise self._redacted(failure) from None
        except ImportError:
            raise
        except Exception as error:
            if self._cancelled.is_set():
                raise Cancelled from None
            if meaning := self._translate_error(error):
                raise self._redacted(meaning) from None
            raise

    def _redacted(self, failure: Failure) -> Failure:
        if self._credential:
            failure.detail = self._credential.redact(failure.detail)
        return failure

    @contextmanager
    def _stoppable(self, stop: Callable[[], object]) -> Iterator[None]:
        """Calls `stop`, which ends a statement in the warehouse, on a cancel or an exception."""
        with self._lock:
            self._stops.append(stop)
        try:
            self._pause(0)
            yield
        except BaseException:
            if stop in self._stops:
                _quietly(stop)
            raise
        finally:
            with self._lock, suppress(ValueError):
                self._stops.remove(stop)

    def _cached(self, key: str, listing: Callable[[], T]) -> T:
        """Remembers a listing of the catalog, until something is written."""
        with self._listing_locks.setdefault(key, Lock()):
            if key not in self._listings:
                self._listings[key] = listing()
            return cast(T, self._listings[key])

    def _in_environment(self, name: str | None) -> str | None:
        return name and in_environment(name, self.environment)

    def _failed(self, code: object, detail: object) -> QueryFailed:
        return QueryFailed(f"the query failed on `{self.name}` with {code}", str(detail))

    def _failed_for_now(self, code: object, detail: object) -> TransientQueryError:
        return TransientQueryError(self._failed(code, detail).cause, str(detail))

    def _timed_out(self) -> TimedOut:
        limit = f"`timeout` of {duration(self.options.timeout)}"
        return TimedOut(f"the query was stopped at the {limit} of connection `{self.name}`")

    def _unavailable(self, why: object, detail: object = "") -> Unavailable:
        return Unavailable(f"connection `{self.name}` is unavailable ({why})", str(detail))

    def _refused(self, detail: object) -> Unauthorized:
        login = self.options.secretless_login
        identity = login.identity if login else f"the credentials in secret `{self.secret.name}`"
        return Unauthorized(f"connection `{self.name}` refused {identity}", str(detail))


def base_url(host: str) -> str:
    """The scheme and host of a host name or a pasted address. Raises ValueError."""
    parts = urlsplit(host.strip() if "://" in host else f"https://{host.strip()}")
    local = parts.scheme == "http" and parts.hostname in ("127.0.0.1", "::1", "localhost")
    if not (parts.scheme == "https" or local) or not parts.hostname or parts.username:
        raise ValueError("give a host name or an https address, with no user or password in it")
    return f"{parts.scheme}://{parts.netloc}"


def _quietly(action: Callable[[], object]) -> None:
    """An error while cleaning up must not hide the run's own outcome."""
    with suppress(Exception):
        action()
