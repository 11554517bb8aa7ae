"""What a check asks of a warehouse, as plain values. `statements.py` turns them into SQL."""

from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from enum import StrEnum
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from tablewatch.checks.time.column import Period, TimeColumn
from tablewatch.model.errors import Failure
from tablewatch.warehouses.base import Warehouse
from tablewatch.warehouses.catalog import Column, Shortcuts

T = TypeVar("T")


class Source(Struct, frozen=True, cache_hash=True, gc=False):
    """A table, a view or a subquery."""

    sql: str
    warehouse: Warehouse[Any]
    foreign: bool = False
    """Whether reading it calls another server, so that it must not share a statement."""
    small: bool = False
    """Whether it is known to be so small that reading all of it costs little."""
    shortcuts: Shortcuts | None = None
    columns: tuple[Column, ...] = ()
    """Given only for a tiny table that may be read in a union with others. See `unions.py`."""

    def derived(self, sql: str) -> "Source":
        """A subquery over it."""
        return Source(sql, self.warehouse, self.foreign, self.small)


class GroupKey(NamedTuple):
    sql: str
    is_text: bool = False
    """Otherwise it is a number."""


class Scan(Struct, frozen=True, cache_hash=True, gc=False):
    """One pass over some rows. With `keys`, it gives values for each group of them."""

    source: Source
    filters: tuple[str, ...] = ()
    period: Period | None = None
    joins: tuple[str, ...] = ()
    keys: tuple[GroupKey, ...] = ()
    limit: int | None = None
    """The most groups to read."""

    def where(self, *conditions: str) -> "Scan":
        return replace(self, filters=(*self.filters, *conditions))

    def joined(self, *joins: str) -> "Scan":
        return replace(self, joins=(*self.joins, *joins))

    def grouped(self, *keys: GroupKey, limit: int | None = None) -> "Scan":
        return replace(self, keys=(*self.keys, *keys), limit=limit)


class Function(StrEnum):
    COUNT = "COUNT"
    COUNT_DISTINCT = "COUNT DISTINCT"
    SUM = "SUM"
    MIN = "MIN"
    MAX = "MAX"
    PERCENTILE = "PERCENTILE"
    WRITTEN = "a user's own SQL, which cannot be limited to some of a scan's rows"


class ValueType(StrEnum):
    """What an aggregate gives in Python. Any but a count may be None."""

    COUNT = "int"
    FLOAT = "float"
    EXACT = "Decimal"
    POSITION = "a position in a time column"
    TEXT = "str"


_MERGES: dict[Function, Callable[[list[Any]], Any]] = {
    Function.COUNT: sum,
    Function.SUM: sum,
    Function.MIN: min,
    Function.MAX: max,
}


class Aggregate(Struct, frozen=True, cache_hash=True, gc=False):
    function: Function
    type: ValueType
    arguments: tuple[str, ...] = ()
    condition: str | None = None
    """Only the rows that meet it count."""
    time: TimeColumn | None = None
    """For a position."""
    fraction: float = 0
    """For a percentile."""
    only_column: str | None = None
    """The one column that a costly `condition` reads, so that it may be tried once a value."""

    @property
    def of_no_rows(self) -> int | None:
        return 0 if self.type is ValueType.COUNT else None

    @property
    def can_merge(self) -> bool:
        """Whether its values for some parts of the rows give its value for all of them."""
        return self.function in _MERGES

    def merge(self, values: Iterable[Any]) -> Any:
        known = [value for value in values if value is not None]
        return _MERGES[self.function](known) if known else self.of_no_rows


ROWS = Aggregate(Function.COUNT, ValueType.COUNT)

# Most tables of a suite are asked the same things, and one object is quicker to compare than many.
_reused = lru_cache(1024)


@_reused
def count_if(condition: str) -> Aggregate:
    return Aggregate(Function.COUNT, ValueType.COUNT, (), condition)


@_reused
def count_present(column: Column) -> Aggregate:
    return Aggregate(Function.COUNT, ValueType.COUNT, (column.sql,))


def count_distinct(keys: Sequence[str]) -> Aggregate:
    """How many combinations there are among the rows that have no null in them."""
    return Aggregate(Function.COUNT_DISTINCT, ValueType.COUNT, tuple(keys))


def float_sum(sql: str, condition: str | None = None) -> Aggregate:
    return Aggregate(Function.SUM, ValueType.FLOAT, (sql,), condition)


@_reused
def newest(time: TimeColumn) -> Aggregate:
    return Aggregate(Function.MAX, ValueType.POSITION, (time.value.sql,), None, time)


@_reused
def oldest(time: TimeColumn) -> Aggregate:
    return Aggregate(Function.MIN, ValueType.POSITION, (time.value.sql,), None, time)


class Question(Struct, frozen=True, eq=False, gc=False):
    scan: Scan
    aggregates: Mapping[str, Aggregate]
    """Each under the name that its value is to have in the answer."""
    about_the_past: bool = False
    """True for a large read of history, which gets a statement of its own."""
    is_preliminary: bool = False
    """True if it is about a table's size or form, which must be known before a check can start."""

    @property
    def of_no_rows(self) -> "Values":
        return {name: aggregate.of_no_rows for name, aggregate in self.aggregates.items()}


Values = dict[str, Any]
Groups = dict[tuple[Any, ...], Values]
"""By the values of the scan's keys. A scan without keys has one group, under `()`."""
Answer = Groups | Failure

Measure = Callable[[Sequence[Question]], list[Answer]]
"""Answers questions, in their order."""

Steps = Generator[Sequence[Question], list[Answer], T]
"""Work that needs the warehouse. It yields questions, is sent their answers, and returns a `T`.

All of a suite's checks take their steps together, which is how they come to share statements.
"""


def ask(*questions: Question) -> Steps[list[Groups]]:
    """Raises the first `Failure` among the answers."""
    return list(map(required, (yield questions)))


def required(answer: Answer) -> Groups:
    if isinstance(answer, Failure):
        raise answer
    return answer


def together(*all_steps: Steps[Any]) -> Steps[list[Any]]:
    """Takes their steps side by side. Each gives its result, or the `Failure` that it raised."""
    results: list[Any] = [None] * len(all_steps)
    waiting: dict[int, list[Answer] | None] = dict.fromkeys(range(len(all_steps)))
    while True:
        asking: dict[int, Sequence[Question]] = {}
        for place, answers in waiting.items():
            steps = all_steps[place]
            try:
                asking[place] = next(steps) if answers is None else steps.send(answers)
            except StopIteration as done:
                results[place] = done.value
            except Failure as failure:
                results[place] = failure
        if not asking:
            return results
        answered = iter((yield [question for some in asking.values() for question in some]))
        waiting = {place: list(islice(answered, len(some))) for place, some in asking.items()}


def all_of(*all_steps: Steps[Any]) -> Steps[list[Any]]:
    """Like `together`, but raises the first `Failure`."""
    results = yield from together(*all_steps)
    if failure := next((result for result in results if isinstance(result, Failure)), None):
        raise failure
    return results


def finish(steps: Steps[T], measure: Measure) -> T:
    """Answers its questions until it is done."""
    try:
        questions = next(steps)
        while True:
            questions = steps.send(measure(questions))
    except StopIteration as done:
        result: T = done.value
        return result
