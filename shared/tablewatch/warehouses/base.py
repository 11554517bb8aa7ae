"""What every engine does."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, suppress
from threading import Lock
from time import monotonic
from typing import Annotated, Any, ClassVar, Generic, NamedTuple, Self, TypeVar

from pydantic import Field

from tablewatch.config.decoding import Section
from tablewatch.config.fields import Name
from tablewatch.credentials import Secret
from tablewatch.model.errors import Failure
from tablewatch.model.log import Usage
from tablewatch.warehouses.catalog import Table
from tablewatch.warehouses.dialect import Dialect

Row = Sequence[Any]
Rows = Generator[Row, None, None]


class QueryFailed(Failure):
    """This statement is at fault, and others may work. Any other `Failure` is the connection's."""


class Cancelled(QueryFailed):
    def __init__(self) -> None:
        super().__init__("the query was cancelled")


class Estimate(NamedTuple):
    bytes: int
    dollars: float
    refusal: str | None
    """Why the query would not be allowed to run."""


class ConnectionOptions(Section):
    secret: Name | None = None
    parallel: Annotated[int, Field(ge=1, le=64)] = 8
    """How many statements of one run may be in flight."""


Options = TypeVar("Options", bound=ConnectionOptions)


class Warehouse(ABC, Generic[Options]):
    """One run's use of a connection, from any number of threads. It connects when first used.

    An engine imports its driver only to connect, so that a config validates without it.
    """

    options_type: ClassVar[type[ConnectionOptions]]
    dialect: ClassVar[Dialect]
    tables_per_statement: ClassVar[int] = 16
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
        self._lock = Lock()

    @abstractmethod
    def log_in(self) -> object:
        """Connect now, without waking a warehouse, and give the driver's client."""

    @abstractmethod
    def describe(self, catalog: str | None, schema: str | None) -> list[Table]:
        """The tables and views of the schemas with that name in any case, or of all schemas.

        One look-up. A schema that does not exist has no tables.
        """

    @abstractmethod
    def _execute(self, sql: str) -> Rows:
        """The columns' names, then the rows with Python's types, a batch in memory at a time."""

    @abstractmethod
    def write(self, sql: str) -> list[Row]:
        """Run a statement that changes something. It may be repeated after a lost reply."""

    @abstractmethod
    def cancel(self) -> None:
        """Stop every statement in flight, in the warehouse too, and refuse any more."""

    @abstractmethod
    def close(self) -> None: ...

    def stream(self, sql: str) -> Iterator[Row]:
        with closing(self._counted(self._execute(sql))) as rows:
            next(rows)
            yield from rows

    def labelled(self, sql: str) -> tuple[list[str], list[Row]]:
        """A small query's column names and its rows."""
        names, *rows = self._counted(self._execute(sql))
        return list(names), rows

    def path(self, catalog: str | None, *names: str) -> str:
        """The SQL for a schema or table that is yet to be created."""
        return self.dialect.path(*names)

    def estimate(self, sql: str) -> Estimate | None:
        """What a query would cost, where the engine can tell beforehand."""
        return None

    def query(self, sql: str) -> list[Row]:
        return list(self.stream(sql))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Trouble in tidying up must not replace what the run found."""
        with suppress(Exception):
            self.cancel()
        with suppress(Exception):
            self.close()

    def _counted(self, rows: Rows) -> Rows:
        started = monotonic()
        try:
            yield from rows
        finally:
            with self._lock:
                self.usage.statements += 1
                self.usage.seconds += monotonic() - started
