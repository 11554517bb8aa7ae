"""The interface that every engine implements, and the retries that they share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from datetime import datetime, timedelta
from math import inf
from threading import Event, Lock
from time import monotonic
from typing import Annotated, Any, ClassVar, Generic, NamedTuple, Self, TypeVar

from pydantic import Field, model_validator

from tablewatch.config.decoding import Section
from tablewatch.config.fields import Name
from tablewatch.credentials import Secret
from tablewatch.model.errors import Failure, Postponed
from tablewatch.model.log import Usage
from tablewatch.warehouses.budget import Budget, read_budget
from tablewatch.warehouses.catalog import EVERYTHING, KnownColumns, Table, Version, Wanted
from tablewatch.warehouses.dialect import Dialect
from tablewatch.warehouses.errors import Cancelled, QueryFailed
from tablewatch.warehouses.logins import Login
from tablewatch.warehouses.retries import Retries

Row = Sequence[Any]
Rows = Generator[Row, None, None]

SHORT_RETRY_SECONDS = 20.0


class Estimate(NamedTuple):
    bytes: int
    dollars: float
    refusal: str | None
    """Why the query would not be allowed to run."""


class Compute(NamedTuple):
    """The state of a warehouse that stops when it is idle."""

    is_running: bool
    stops_after: timedelta | None
    """None if it never stops by itself."""


class ConnectionOptions(Section):
    bills_bytes: ClassVar[bool] = False
    secretless_logins: ClassVar[dict[str, Login]] = {}
    """By the value of the engine's `login` option."""

    secret: Name | None = None
    """The name of its secret. By default, `tablewatch/{env}/<name>`."""
    parallel: Annotated[int, Field(ge=1, le=64)] = 8
    """How many statements of one run may be in flight."""
    daily_budget: Name | None = None
    """The most to spend in a UTC day, after which reads wait: warehouse time such as 2h or, on
    BigQuery, billed bytes such as 500GB."""

    @model_validator(mode="after")
    def _check_budget(self) -> Self:
        if self.budget and self.budget.is_bytes and not self.bills_bytes:
            raise ValueError("only BigQuery bills bytes; give `daily_budget` as a time, such as 2h")
        return self

    @property
    def login_name(self) -> str:
        return str(getattr(self, "login", "secret"))

    @property
    def secretless_login(self) -> Login | None:
        return self.secretless_logins.get(self.login_name)

    @property
    def needs_extra(self) -> bool:
        """Whether connecting uses the libraries of the engine's extra."""
        return True

    def why_not_deployable(self, name: str) -> str | None:
        if not (self.secretless_login and self.secretless_login.laptop_only):
            return None
        return (
            f"connection `{name}` has `login: {self.login_name}`, which works on a laptop but not"
            " in a deployed function; give it another `login` in this environment"
        )

    def _require_login(self, login: str, option: str) -> None:
        """Refuses an option that would be ignored, since it belongs to another login."""
        if getattr(self, option) and self.login_name != login:
            raise ValueError(f"`{option}` is only for `login: {login}`")

    @property
    def budget(self) -> Budget | None:
        return read_budget(self.daily_budget) if self.daily_budget else None

    @property
    def least_time_between_wakes(self) -> timedelta | None:
        return None


Options = TypeVar("Options", bound=ConnectionOptions)


class Warehouse(ABC, Generic[Options]):
    """One run's use of a connection, from any number of threads. It connects when first used.

    An engine imports its driver only to connect, so that a config validates without it.
    """

    options_type: ClassVar[type[ConnectionOptions]]
    dialect: ClassVar[Dialect]
    has_catalogs: ClassVar[bool] = True
    can_write: ClassVar[bool] = True
    sleeps: ClassVar[bool] = False
    """Whether it stops when it is idle, and is paid for by the time that it is awake."""
    tables_per_statement: ClassVar[int] = 16
    most_shared_items: ClassVar[float] = inf
    """A query for more values than this gets a statement of its own."""
    max_statement_bytes: ClassVar[int] = 900_000

    def __init__(
        self, name: str, options: Options, secret: Secret, tags: dict[str, str], environment: str
    ) -> None:
        self.name = name
        self.options = options
        self.secret = secret
        self.tags = tags
        self.environment = environment
        self.usage = Usage()
        self.run_time: datetime | None = None
        """The time that the run is for, if it is a run."""
        self.start_reading: Callable[..., None] = lambda is_finishing=False: None
        """To be called before work that costs money. In a run, it may raise `Postponed`."""
        self.known_columns = KnownColumns()
        self._lock = Lock()
        self._cancelled = Event()

    @property
    def timeout(self) -> float:
        """How many seconds one statement may run."""
        return inf

    @property
    def retry_seconds(self) -> float:
        """How long a statement is retried, which is also how long a lock is waited for."""
        return SHORT_RETRY_SECONDS

    @abstractmethod
    def log_in(self) -> object:
        """Connect now, without waking a warehouse. Returns the driver's client, if it has one."""

    @abstractmethod
    def describe(
        self, catalog: str | None, schema: str | None, wanted: Wanted = EVERYTHING
    ) -> list[Table]:
        """Lists the tables and views of one schema, or of all if `schema` is None.

        The name is matched ignoring case. A schema that does not exist has no tables. An engine on
        which each table takes a request leaves out those that are not `wanted`.
        """

    @abstractmethod
    def _execute(self, sql: str, seconds: float = inf) -> Rows:
        """One attempt at a query, which is stopped after `seconds` or at the `timeout`.

        It yields the columns' names and then the rows, with Python's types. Only a batch of rows is
        in memory at a time.
        """

    @abstractmethod
    def write(self, sql: str) -> list[Row]:
        """Run a statement that changes something. It may be repeated after a lost reply."""

    @abstractmethod
    def close(self) -> None: ...

    def free_memory(self) -> None:
        """For a caller that is done with the tables that it has read, and has more to read."""

    def cancel(self) -> None:
        """Stop every statement in flight, in the warehouse too, and refuse any more."""
        self._cancelled.set()

    def query(self, sql: str) -> list[Row]:
        return list(self.stream(sql))

    def stream(self, sql: str) -> Iterator[Row]:
        """Waits for locks, and retries what may pass, until the first row has been given."""
        with closing(self._retried(lambda: self._execute(sql), self.retry_seconds)) as rows:
            next(rows)
            yield from rows

    def query_with_names(self, sql: str) -> tuple[list[str], list[Row]]:
        """A small query's column names and its rows."""
        names, *rows = self._retried(lambda: self._execute(sql), self.retry_seconds)
        return list(names), rows

    def try_query(self, sql: str, seconds: float) -> list[Row]:
        """For a caller that does its own retries. Only a lost connection is retried here."""
        return list(self._recording_usage(self._execute(sql, seconds)))[1:]

    def is_internal(self, table_name: str) -> bool:
        """Whether the engine makes and drops such tables for itself, so that globs skip them."""
        return False

    def versions(self, tables: Sequence[Table]) -> dict[str, Version]:
        """One for each table, by its SQL name. Only a failure of the connection is raised."""
        return {table.sql: table.version for table in tables}

    def compute(self) -> Compute | None:
        """Whether a query would wake it, where that is known. Asking does not."""
        return None

    def path(self, catalog: str | None, *names: str) -> str:
        """The SQL for a schema or table that is yet to be created."""
        return self.dialect.path(*names)

    def estimate(self, sql: str) -> Estimate | None:
        """What a query would cost, where the engine can tell beforehand."""
        return None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        # An error while closing must not replace what the run found.
        with suppress(Exception):
            self.cancel()
        with suppress(Exception):
            self.close()

    def _retried(self, attempt: Callable[[], Rows], seconds: float) -> Rows:
        retries = Retries(seconds)
        while True:
            with closing(self._recording_usage(attempt())) as rows:
                try:
                    names = next(rows)
                except QueryFailed as failure:
                    if (pause := retries.next_pause(failure)) is None:
                        raise retries.final(failure) from None
                else:
                    yield names
                    yield from rows
                    return
            self._pause(pause)

    def _pause(self, seconds: float) -> None:
        if self._cancelled.wait(seconds):
            raise Cancelled

    @contextmanager
    def _marking_outages(self) -> Iterator[None]:
        """Names this connection in a failure that is not one statement's own."""
        try:
            yield
        except Failure as failure:
            if not isinstance(failure, QueryFailed | Postponed):
                failure.connection = self.name
            raise

    def _recording_usage(self, rows: Rows) -> Rows:
        started = monotonic()
        try:
            with self._marking_outages():
                yield from rows
        finally:
            with self._lock:
                self.usage.statements += 1
                self.usage.seconds += monotonic() - started
