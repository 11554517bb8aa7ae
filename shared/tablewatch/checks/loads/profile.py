"""The sums that describe some rows' columns, and the statistics that come from them.

Each sum is a whole number, so sums can be added and subtracted exactly.
"""

from collections.abc import Iterator, Mapping
from enum import StrEnum
from math import log, sqrt

from msgspec import Struct

from tablewatch.checks.engine.column_names import is_calendar, is_identifier
from tablewatch.checks.engine.scans import Aggregate, count_if, count_present, float_sum
from tablewatch.checks.engine.target import Target
from tablewatch.checks.learning.ranges import LeastChange, Reading
from tablewatch.warehouses.catalog import NUMBERS, Column, Kind

MAX_COLUMNS = 200
MAX_VALUES = 100
_FOLLOWED_VALUES = 6
_MAX_SUMS = 1500  # PostgreSQL selects at most 1,664
_LOG_UNIT = 100

Sums = dict[str, float]
"""By a letter for what is summed, a colon and the column. `rows` is their number."""


class Statistic(StrEnum):
    """In the order in which they are worth mentioning."""

    NEW = "new"
    NULLS = "nulls"
    SIZE = "size"
    SPREAD = "spread"
    ZEROS = "zeros"
    MIX = "mix"


_LEAST_CHANGES = {
    Statistic.NEW: LeastChange(0.01, 0.05),
    Statistic.NULLS: LeastChange(0.05, 0.2),
    Statistic.SIZE: LeastChange(log(1.25), log(5)),
    Statistic.SPREAD: LeastChange(log(2), log(2)),
    Statistic.ZEROS: LeastChange(0.2, 0.5),
    Statistic.MIX: LeastChange(0.2, 0.5),
}
_FEWEST_SIZED = 10
_VARIANCE_OF_A_SPREAD = 3
"""With this, it takes at least five rows that are a hundred times off to fail a spread."""


class Categories(Struct, array_like=True):
    values: list[str] = []
    """The most common first. Empty for a column that is no category."""
    late_values: int = 0
    """How often a new value has turned up without being a fault."""


def may_be_category(column: Column) -> bool:
    is_text = column.kind in (Kind.TEXT, Kind.BOOLEAN) or column.native.upper().startswith("ENUM")
    return is_text and not is_calendar(column.name)


def aggregates(
    target: Target, columns: list[Column], categories: Mapping[str, Categories]
) -> dict[str, Aggregate]:
    every: dict[str, Aggregate] = {}
    for column in columns:
        some = dict(of_column(target, column, categories.get(column.name)))
        if len(every) + len(some) <= _MAX_SUMS:
            every |= some
    return every


def of_column(
    target: Target, column: Column, categories: Categories | None
) -> Iterator[tuple[str, Aggregate]]:
    name, dialect = column.name, target.warehouse.dialect
    yield f"p:{name}", count_present(column)
    if column.kind in NUMBERS and not (is_calendar(name) or is_identifier(name)):
        size = f"ABS({dialect.double(column.sql)})"
        # NaN is greater than every number on most engines, and compares false on the rest.
        has_size = f"{size} > 0" + f" AND {size} < 1e300" * (column.kind is Kind.FLOAT)
        logarithm = f"FLOOR({_LOG_UNIT} * LN({size}))"
        yield f"z:{name}", count_if(has_size)
        yield f"l:{name}", float_sum(logarithm, has_size)
        yield f"q:{name}", float_sum(f"{logarithm} * {logarithm}", has_size)
    elif column.kind is Kind.TEXT:
        yield f"z:{name}", count_if(f"{column.sql} <> ''")
    if categories and categories.values:
        text, literals = dialect.text(column), [*map(dialect.literal, categories.values)]
        yield f"n:{name}", count_if(is_new_value(target, column, categories))
        for place, literal in enumerate(literals[: min(_FOLLOWED_VALUES, len(literals) - 1)]):
            yield f"{place}:{name}", count_if(f"{text} = {literal}")


def is_new_value(target: Target, column: Column, categories: Categories) -> str:
    dialect = target.warehouse.dialect
    return f"{dialect.text(column)} NOT IN ({', '.join(map(dialect.literal, categories.values))})"


def readings(sums: Sums, categories: Mapping[str, Categories]) -> dict[str, Reading]:
    """By `statistic:column`. A mix has one for each common value, as `mix0:column`."""
    found, rows = {}, sums["rows"]
    for key, total in sums.items():
        letter, _, name = key.partition(":")
        present = sums.get(f"p:{name}", 0)
        if letter == "p":
            found[f"nulls:{name}"] = _share(Statistic.NULLS, rows - total, rows)
        elif not present:
            continue
        elif letter == "z":
            found[f"zeros:{name}"] = _share(Statistic.ZEROS, present - total, present)
        elif letter == "l" and (sized := sums[f"z:{name}"]) >= _FEWEST_SIZED:
            mean = total / sized
            variance = max(sums[f"q:{name}"] / sized - mean**2, 0) / _LOG_UNIT**2
            least = _LEAST_CHANGES[Statistic.SIZE]
            found[f"size:{name}"] = Reading(mean / _LOG_UNIT, sized, least, variance)
            least = _LEAST_CHANGES[Statistic.SPREAD]
            found[f"spread:{name}"] = Reading(sqrt(variance), sized, least, _VARIANCE_OF_A_SPREAD)
        elif letter == "n":
            reading = _share(Statistic.NEW, total, present)
            if categories[name].late_values > 1:
                reading = reading._replace(least_change=_LEAST_CHANGES[Statistic.MIX])
            found[f"new:{name}"] = reading
        elif letter.isdigit():
            found[f"mix{key}"] = _share(Statistic.MIX, total, present)
    return found


def named(reading: str) -> tuple[Statistic, str]:
    statistic, _, column = reading.partition(":")
    return Statistic(statistic.rstrip("0123456789")), column


def added(one: Sums, other: Sums, sign: int = 1) -> Sums:
    """Only what both have, since columns may have come or gone. No sums at all count as zeros."""
    if not (one and other):
        return dict(one or other)
    return {key: total + sign * other[key] for key, total in one.items() if key in other}


def could_be_rows(sums: Sums) -> bool:
    """Whether a difference of sums can come from added rows alone."""
    rows = sums["rows"]
    for key, total in sums.items():
        letter, _, name = key.partition(":")
        if letter == "l":
            sized, squares = sums[f"z:{name}"], sums[f"q:{name}"]
            if total**2 > sized * squares * 1.000_001 or (total and not sized):
                return False
        elif total < 0 or (letter != "q" and total > rows):
            return False
    return True


def _share(statistic: Statistic, part: float, whole: float) -> Reading:
    return Reading(part / whole, whole, _LEAST_CHANGES[statistic])
