"""Tables and columns as a warehouse describes them, and how names that people write find them."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from fnmatch import translate
from functools import cache, cached_property
from typing import Generic, NamedTuple, Protocol, TypeVar

from msgspec import Struct

from tablewatch.model.errors import Failure, nearest

T = TypeVar("T")


class Kind(StrEnum):
    TEXT = "text"
    INTEGER = "integer"
    DECIMAL = "decimal"
    FLOAT = "float"
    BOOLEAN = "boolean"
    DATE = "date"
    TIMESTAMP = "timestamp"
    """A date and time with no time zone."""
    INSTANT = "instant"
    """A date and time that has a time zone, or is always in UTC."""
    BINARY = "binary"
    NESTED = "nested"
    OTHER = "other"


NUMBERS = (Kind.INTEGER, Kind.DECIMAL, Kind.FLOAT)
TIMES = (Kind.DATE, Kind.TIMESTAMP, Kind.INSTANT)
NO_TYPE = '"NULL"'


class Column(NamedTuple):
    name: str
    """A field within a column is named by its path, such as `payload.id`."""
    kind: Kind
    native: str
    """The engine's own name for the type."""
    sql: str

    @property
    def has_no_type(self) -> bool:
        """True for a file's or a frame's column that holds only nulls."""
        return self.native == NO_TYPE


class Names(Generic[T]):
    """Looks up items by name. An exact match wins, and otherwise case is ignored."""

    def __init__(self, what: str, items: Iterable[tuple[str, T]]) -> None:
        self._what = what
        self._exact = dict(items)

    def get(self, name: str) -> T | None:
        if name in self._exact:
            return self._exact[name]
        matches = self._by_lower_case.get(name.lower(), [])
        if len(matches) > 1:
            raise Failure(f"{self._what} `{name}` could be any of {', '.join(matches)}")
        return self._exact[matches[0]] if matches else None

    @cached_property
    def _by_lower_case(self) -> dict[str, list[str]]:
        folded = defaultdict(list)
        for name in self._exact:
            folded[name.lower()].append(name)
        return folded


class Version(NamedTuple):
    """What an engine says of a table's content without reading it."""

    token: str | None = None
    """Differs whenever the rows do, though perhaps only after a delay. None if it is unknown."""
    why_unknown: str = "its engine gives no version for it"
    proof: str | None = None
    """If this is the same too, the table is surely unchanged, and the token does not merely lag."""
    rows: int | None = None
    """How many rows it has, or about how many."""
    rows_are_exact: bool = False
    is_shared: bool = False
    """Whether the token also differs when only other tables do."""
    token_across_restarts: str | None = None
    """Like `token`, but the same after the server restarts. None if `token` already is."""


class Shortcuts(Protocol):
    """Quicker ways to count among all rows of one table. Each gives a subquery of one number."""

    def count(self, condition: str, only_column: str | None) -> str:
        """`only_column` is the one column that the condition reads, if that is known."""

    def count_distinct(self, column: str) -> str | None: ...


@dataclass(frozen=True)
class Table:
    schema: str
    name: str
    sql: str
    columns: tuple[Column, ...]
    hidden: tuple[Column, ...] = ()
    """Columns that can be named but are no part of a row, such as `_PARTITIONTIME`."""
    required: str | None = None
    """A partition filter that the engine requires. It is true of every row."""
    version: Version = field(default=Version(), compare=False)
    """As far as the catalog shows it. Use `Warehouse.versions`, which may know more."""
    foreign: bool = False
    """Whether reading it calls another server, and can hang in a way that cannot be cancelled."""
    descend: Callable[[Column, str], Column | None] = field(
        default=lambda column, path: None, compare=False
    )
    """Finds a field by its path within a column."""
    unreadable: Failure | None = field(default=None, compare=False)
    """Why it has neither columns nor rows, as for a damaged file."""
    is_input: bool = False
    """Whether it is a file or a data frame, which each load replaces."""
    types_are_inferred: bool = False
    """Whether its columns' types come from their values, and so can differ with each load."""
    explain: Callable[[Failure], Failure] = field(default=lambda failure: failure, compare=False)
    """Adds to a check's error what the engine knows of its cause."""
    as_written: Callable[[Column], Column] = field(default=lambda column: column, compare=False)
    """Gives a column as its source spells it. A cast to text would turn a CSV's 1.10 into 1.1."""
    shortcuts: Shortcuts | None = field(default=None, compare=False)
    can_be_in_union: bool = field(default=False, compare=False)
    """Whether a union with other tables is quick to plan, and compares its values as it does."""

    def find(self, name: str) -> Column | None:
        if column := self._names.get(name):
            return column
        outer, _, path = name.partition(".")
        parent = self._names.get(outer) if path else None
        return self.descend(parent, path) if parent else None

    def column(self, name: str) -> Column:
        if column := self.find(name):
            return column
        hint = nearest(name, (column.name for column in self.columns))
        raise Failure(f"column `{name}` does not exist{hint}")

    @cached_property
    def _names(self) -> Names[Column]:
        return Names("column", ((column.name, column) for column in self.columns + self.hidden))


class KnownColumns(Struct):
    """Columns kept from one run to the next, on an engine where asking is slow. By table."""

    earlier: Mapping[str, str] = {}
    latest: dict[str, str] = {}
    """What this run has for the next. The engine decides what the text means."""


class Wanted:
    """The tables that a caller has a use for, as pairs of a schema's and a table's name or glob."""

    def __init__(self, names: Iterable[tuple[str, str]]) -> None:
        self._tables = defaultdict[str, set[str]](set)
        self._globs = defaultdict[str, list[str]](list)
        for schema, table in names:
            self._tables[schema.lower()].add(table.lower())
            if is_glob(table):
                self._globs[schema.lower()].append(table)
        self._schemas_like = cache(
            lambda name: [s for s in self._tables if s == name.lower() or matcher(s)(name)]
        )

    def schema(self, name: str) -> bool:
        return bool(self._schemas_like(name))

    def table(self, schema: str, name: str) -> bool:
        return any(
            name.lower() in self._tables[each] or any(matcher(g)(name) for g in self._globs[each])
            for each in self._schemas_like(schema)
        )


def is_glob(pattern: str) -> bool:
    return "*" in pattern or "?" in pattern or "[" in pattern


@cache
def matcher(pattern: str) -> Callable[[str], object]:
    return re.compile(translate(pattern), re.IGNORECASE).match


EVERYTHING = Wanted([("*", "*")])


def by_name(tables: Iterable[Table]) -> Names[Table]:
    return Names("table", ((f"{table.schema}.{table.name}", table) for table in tables))
