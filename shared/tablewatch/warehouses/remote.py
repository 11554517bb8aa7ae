"""What engines behind a network share: logging in, retrying, timing out and cancelling."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import timedelta
from functools import partial
from random import uniform
from threading import Event, Lock, Thread
from typing import Any, ClassVar, Generic, TypeVar, cast
from urllib.parse import urlsplit

from tablewatch.config.fields import in_environment
from tablewatch.credentials import Credential
from tablewatch.model.errors import Failure, Unauthorized
from tablewatch.model.words import duration
from tablewatch.warehouses.base import (
    Cancelled,
    ConnectionOptions,
    QueryFailed,
    Row,
    Rows,
    Warehouse,
)

PAUSES = (0.5, 1.0, 2.0, 4.0, 8.0)
"""Seconds before each retry, give or take a half."""
REPLY_SECONDS = 30
"""How long to wait for an answer that does not depend on a query's work."""
_CANCEL_SECONDS = 10


class Transient(Failure):
    """Trying again soon may work."""

    lasting: type[Failure] = Failure
    """What it is once the retries are spent."""


class Stumbled(Transient):
    """One statement's own trouble, which must not cost the others their results."""

    lasting = QueryFailed


class RemoteOptions(ConnectionOptions):
    timeout: timedelta = timedelta(minutes=5)
    """How long one statement may run."""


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
        self._listing_lock = Lock()
        self._listings: dict[str, Any] = {}
        self._cancelled = Event()
        self._stops: list[Callable[[], object]] = []

    @abstractmethod
    def _connect(self, credential: Credential) -> Client:
        """Prove the credential, without waking a warehouse."""

    @abstractmethod
    def _run(self, client: Client, sql: str) -> Iterator[Row]:
        """As `_execute`, but returns once the statement has succeeded: until then it is retried."""

    @abstractmethod
    def _interpret(self, error: Exception) -> Failure | None:
        """What an error of the driver means."""

    def log_in(self) -> Client:
        """Threads share one attempt: a burst of bad logins can lock a user out."""
        with self._login_lock:
            if self._login_failure:
                raise self._login_failure
            if self._client is None:
                try:
                    self._client = self._patiently(partial(self.secret.use, self._try_credential))
                except Failure as failure:
                    self._login_failure = failure
                    raise
            return self._client

    def write(self, sql: str) -> list[Row]:
        self._listings.clear()
        return list(self._counted(self._rows(sql, self._write)))[1:]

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

    def _execute(self, sql: str) -> Rows:
        return self._rows(sql, self._run)

    def _write(self, client: Client, sql: str) -> Iterator[Row]:
        return self._run(client, sql)

    def _rows(self, sql: str, run: Callable[[Client, str], Iterator[Row]]) -> Rows:
        if (size := len(sql.encode())) > self.max_statement_bytes:
            limit = f"{self.max_statement_bytes:,} that connection `{self.name}` takes"
            raise QueryFailed(f"the query has {size:,} bytes, more than the {limit}")
        rows = self._call(lambda client: run(client, sql))
        with self._interpreted():
            yield from rows

    def _call(self, action: Callable[[Client], T]) -> T:
        """With retries, and one new login if the session has expired or its key was rotated."""
        if self._cancelled.is_set():
            raise Cancelled
        client = self.log_in()
        try:
            return self._patiently(partial(action, client))
        except Unauthorized:
            with self._login_lock:
                self._client = None if self._client is client else self._client
            return self._patiently(partial(action, self.log_in()))

    def _patiently(self, action: Callable[[], T]) -> T:
        pauses = iter(PAUSES)
        while True:
            try:
                with self._interpreted():
                    return action()
            except Transient as failure:
                if (pause := next(pauses, None)) is None:
                    # No longer transient, so that retries around this one do not multiply.
                    cause = f"{failure.cause}, after {len(PAUSES) + 1} attempts"
                    raise failure.lasting(cause, failure.detail) from None
                self._pause(pause * uniform(0.5, 1.5))

    def _pause(self, seconds: float) -> None:
        if self._cancelled.wait(seconds):
            raise Cancelled

    def _try_credential(self, credential: Credential) -> Client:
        self._credential = credential
        try:
            with self._interpreted():
                return self._connect(credential)
        except ModuleNotFoundError:
            cure = f"install tablewatch with its `{self.extra}` extra"
            raise Failure(f"connection `{self.name}` has no driver; {cure}") from None
        except QueryFailed as failure:
            raise Failure(f"connection `{self.name}` cannot log in", failure.detail) from None

    @contextmanager
    def _interpreted(self) -> Iterator[None]:
        try:
            yield
        except Failure as failure:
            raise self._redacted(failure) from None
        except ImportError:
            raise
        except Exception as error:
            if self._cancelled.is_set():
                raise Cancelled from None
            if meaning := self._interpret(error):
                raise self._redacted(meaning) from None
            raise

    def _redacted(self, failure: Failure) -> Failure:
        if self._credential:
            failure.detail = self._credential.redact(failure.detail)
        return failure

    @contextmanager
    def _stoppable(self, stop: Callable[[], object]) -> Iterator[None]:
        """`stop` ends a statement in the warehouse. Leaving by an exception abandons it."""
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

    def _once(self, key: str, listing: Callable[[], T]) -> T:
        """What the catalog lists, asked for once until something is written."""
        with self._listing_lock:
            if key not in self._listings:
                self._listings[key] = listing()
            return cast(T, self._listings[key])

    def _named(self, name: str | None) -> str | None:
        return name and in_environment(name, self.environment)

    @property
    def _timeout(self) -> int:
        return round(self.options.timeout.total_seconds())

    def _failed(self, code: object, detail: object) -> QueryFailed:
        return QueryFailed(f"the query failed on `{self.name}` with {code}", str(detail))

    def _stumbled(self, code: object, detail: object) -> Stumbled:
        return Stumbled(self._failed(code, detail).cause, str(detail))

    def _timed_out(self) -> QueryFailed:
        limit = f"`timeout` of {duration(self.options.timeout)}"
        return QueryFailed(f"the query was stopped at the {limit} of connection `{self.name}`")

    def _unavailable(self, why: object, detail: object = "") -> Transient:
        return Transient(f"connection `{self.name}` is unavailable ({why})", str(detail))

    def _refused(self, detail: object) -> Unauthorized:
        cause = f"connection `{self.name}` refused the credentials in secret `{self.secret.name}`"
        return Unauthorized(cause, str(detail))


def base_url(host: str) -> str:
    """From a host name, or an address as a browser shows it. Raises ValueError."""
    parts = urlsplit(host.strip() if "://" in host else f"https://{host.strip()}")
    local = parts.scheme == "http" and parts.hostname in ("127.0.0.1", "::1", "localhost")
    if not (parts.scheme == "https" or local) or not parts.hostname or parts.username:
        raise ValueError("give a host name or an https address, with no user or password in it")
    return f"{parts.scheme}://{parts.netloc}"


def _quietly(action: Callable[[], object]) -> None:
    """For tidying up, whose failure must not hide the run's own outcome."""
    with suppress(Exception):
        action()
