"""Relates a time column, whatever its form and zone, to instants.

A **position** is a value of the column as a whole number: the microseconds since 1970 on the
column's own clock. For a column without a zone that is not the instant, but it can be compared with
the column directly, even when the clocks change.
"""

from collections.abc import Iterable
from datetime import UTC, date, datetime, timedelta, tzinfo
from enum import StrEnum
from functools import cache, lru_cache
from math import ceil
from typing import NamedTuple

from msgspec import Struct

from tablewatch.warehouses.catalog import Column, Kind
from tablewatch.warehouses.dialect import Dialect

SECOND = 1_000_000
MINUTE, HOUR, DAY = 60 * SECOND, 3600 * SECOND, 86_400 * SECOND

_EPOCH = datetime(1970, 1, 1)  # noqa: DTZ001 (a reading of any clock)
_UTC_EPOCH = _EPOCH.replace(tzinfo=UTC)
_TICK = timedelta(microseconds=1)


def position_of(reading: datetime) -> int:
    return (reading.replace(tzinfo=None) - _EPOCH) // _TICK


EARLIEST = position_of(_EPOCH.replace(year=1900))
LATEST = position_of(_EPOCH.replace(year=9000))


class Form(StrEnum):
    """How a column holds its times."""

    NATIVE = "native"
    ISO_TEXT = "iso"
    YYYYMMDD = "yyyymmdd"
    EPOCH = "epoch"


class Interval(NamedTuple):
    """The positions with `after < position <= through`. None leaves that end open."""

    after: int | None
    through: int | None

    def holds(self, position: int) -> bool:
        after, through = self
        return (after is None or position > after) and (through is None or position <= through)

    def overlaps(self, other: "Interval") -> bool:
        return all(
            one.after is None or two.through is None or one.after < two.through
            for one, two in ((self, other), (other, self))
        )


def merged(intervals: Iterable[Interval], most: int | None = None) -> tuple[Interval, ...]:
    """In order, with those that touch joined. The narrowest gaps are filled to keep `most`."""
    result: list[Interval] = []
    for each in sorted(intervals, key=lambda i: (i.after is not None, i.after)):
        last = result[-1] if result else None
        if not last or (None not in (each.after, last.through) and _gap(last, each) > 0):
            result.append(each)
        elif last.through is not None and (each.through is None or each.through > last.through):
            result[-1] = Interval(last.after, each.through)
    if most is None or len(result) <= most:
        return tuple(result)
    widest = sorted(range(1, len(result)), key=lambda i: -_gap(result[i - 1], result[i]))
    starts = [0, *sorted(widest[: most - 1])]
    ends = [*starts[1:], len(result)]
    return tuple(
        Interval(result[start].after, result[end - 1].through)
        for start, end in zip(starts, ends, strict=True)
    )


def _gap(earlier: Interval, later: Interval) -> int:
    return (later.after or 0) - (earlier.through or 0)


class TimeColumn(Struct, frozen=True, cache_hash=True, gc=False):
    dialect: Dialect
    value: Column
    """A date, a timestamp or an instant. For an epoch, the number."""
    zone: tzinfo = UTC
    """Of values that carry none."""
    form: Form = Form.NATIVE
    stored: Column | None = None
    """The column that `value` is computed from. Bounds on it let the engine skip partitions."""
    per_second: int = 1
    """For an epoch: how many of its units make a second."""

    @property
    def is_date(self) -> bool:
        return self.value.kind is Kind.DATE

    @property
    def is_local(self) -> bool:
        """Whether its positions differ from instants."""
        return self.zone is not UTC and self.value.kind in (Kind.DATE, Kind.TIMESTAMP)

    def position(self, instant: datetime) -> int:
        if self.is_local:
            return position_of(instant.astimezone(self.zone))
        return (instant - _UTC_EPOCH) // _TICK

    def instant(self, position: int, not_after: datetime | None = None) -> datetime:
        """A reading that repeats counts as the first, or as the last that is `not_after`."""
        reading = _EPOCH + _TICK * min(max(position, EARLIEST), LATEST)
        if not self.is_local:
            return reading.replace(tzinfo=UTC)
        first, second = (reading.replace(tzinfo=self.zone, fold=f).astimezone(UTC) for f in (0, 1))
        return second if not_after and first < second <= not_after else first

    def end(self, position: int, now: datetime) -> datetime:
        """The latest instant up to `now` that a value can stand for. A date lasts all day."""
        return min(self.instant(position + DAY * self.is_date, now), now)

    def interval(self, start: datetime | None, end: datetime) -> Interval:
        """Where the rows of `start < t <= end` are. A date counts when its day overlaps."""
        through = self.position(end)
        after = None if start is None else self.position(start)
        if self.is_date:
            return Interval(None if after is None else after // DAY * DAY - 1, through)
        # When clocks go back, readings repeat, so those on both sides of the change are covered.
        if self.is_local and (change := self._went_back(start or end - timedelta(hours=1), end)):
            after = None if after is None else min(after, self.position(change) - 1)
            through = max(through, self.position(change - _TICK))
        return Interval(after, through)

    def period(self, *intervals: Interval, nulls: bool = False) -> "Period":
        return Period(self, intervals, nulls)

    def seconds(self, sql: str | None = None) -> str:
        """SQL for a value's position, in seconds. By default the value is the row's own."""
        sql, dialect = sql or self.value.sql, self.dialect
        if self.form is not Form.EPOCH:
            return dialect.epoch(sql, self.value)
        if self.per_second > SECOND and self.value.kind is not Kind.FLOAT:
            sql = f"({sql} - MOD({sql}, 1000))"  # a float would round it, sometimes upwards
        return f"({dialect.double(sql)} / {self.per_second})"

    @property
    def day_sql(self) -> str:
        """SQL for a row's day, for a person to group by. An epoch's is a number."""
        if self.form is Form.EPOCH:
            return f"FLOOR({self.seconds()} / 86400)"
        return self.value.sql if self.is_date else f"CAST({self.value.sql} AS DATE)"

    def instant_seconds(self, first_year: int, last_year: int) -> str:
        """SQL for a row's instant in those years, in seconds since 1970."""
        reading = self.dialect.double(self.seconds())
        if not self.is_local:
            return reading
        *earlier, (_, last) = _offsets(self.zone, first_year, last_year)
        cases = " ".join(f"WHEN {reading} < {until} THEN {offset}" for until, offset in earlier)
        return f"({reading} - CASE {cases} ELSE {last} END)" if cases else f"({reading} - ({last}))"

    def condition(self, interval: Interval) -> str:
        """It compares with constants of the column's own type, so that partitions are skipped."""
        after, through = interval
        parts = [] if after is None else [self._compared(">", after)]
        parts += [] if through is None else [self._compared("<=", through)]
        return " AND ".join(parts) or f"{self.value.sql} IS NOT NULL"

    def _compared(self, operator: str, position: int) -> str:
        exact, stored = self._exactly_compared(operator, position), self.stored
        if not stored:
            return exact
        # Text may carry an offset from UTC, so its bounds leave a day to spare.
        spare = 0 if self.form is Form.YYYYMMDD else -DAY if operator == ">" else 2 * DAY
        day = _reading(position + spare).date()
        bound = f"{day:%Y%m%d}" if self.form is Form.YYYYMMDD else day.isoformat()
        bound = self.dialect.literal(bound) if stored.kind is Kind.TEXT else bound
        return f"{stored.sql} {'>=' if operator == '>' else '<='} {bound} AND {exact}"

    def _exactly_compared(self, operator: str, position: int) -> str:
        column, dialect = self.value, self.dialect
        if self.is_date:
            return f"{column.sql} {operator} {dialect.moment(_reading(position).date(), column)}"
        half_open = ">=" if operator == ">" else "<"
        if self.form is Form.EPOCH:
            if column.kind is Kind.INTEGER or self.per_second >= SECOND:
                return f"{column.sql} {half_open} {-(-(position + 1) * self.per_second // SECOND)}"
            return f"{column.sql} {half_open} {(position + 0.5) * self.per_second / SECOND!r}"
        if dialect.has_nanoseconds(column):  # a position drops them
            operator, position = half_open, position + 1
        reading = _reading(position)
        value: date = reading.replace(tzinfo=UTC) if column.kind is Kind.INSTANT else reading
        return f"{column.sql} {operator} {dialect.moment(value, column)}"

    def _went_back(self, start: datetime, end: datetime) -> datetime | None:
        def has_gone_back(until: datetime) -> bool:
            return self.position(until) - self.position(start) < (until - start) // _TICK

        if not has_gone_back(end):
            return None
        before, after = start, end
        while after - before > _TICK:
            middle = before + (after - before) // 2
            before, after = (before, middle) if has_gone_back(middle) else (middle, after)
        return after


class Period(Struct, frozen=True, cache_hash=True, gc=False):
    """The rows whose time is in any of the intervals, or is null if `nulls`."""

    time: TimeColumn
    intervals: tuple[Interval, ...]
    nulls: bool = False

    def holds(self, position: int | None) -> bool:
        if position is None:
            return self.nulls
        return any(interval.holds(position) for interval in self.intervals)

    @property
    def condition(self) -> str:
        return _condition(self)


@lru_cache(4096)
def _condition(period: Period) -> str:
    """Most tables of a suite have the same time column and the same periods."""
    parts = [period.time.condition(interval) for interval in period.intervals]
    parts += [f"{period.time.value.sql} IS NULL"] * period.nulls
    return parts[0] if len(parts) == 1 else f"({' OR '.join(parts) or '1 = 0'})"


def from_seconds(seconds: float) -> int:
    """The position for what `TimeColumn.seconds` gave. Infinity is a valid timestamp."""
    return round(min(max(seconds * SECOND, EARLIEST), LATEST))


def _reading(position: int) -> datetime:
    return _EPOCH + _TICK * position


@cache
def _offsets(zone: tzinfo, first_year: int, last_year: int) -> list[tuple[int, int]]:
    """Each offset from UTC in those years, after the clock's reading at which it ends."""

    def offset(second: int) -> int:
        local = datetime.fromtimestamp(second, zone)
        return ceil((local.utcoffset() or timedelta()).total_seconds())

    years = (datetime(year, 1, 1, tzinfo=UTC) for year in (first_year, last_year + 1))
    start, end = (int(time.timestamp()) for time in years)
    offsets = []
    for day in range(start, end, 86_400):
        if (before := offset(day)) != offset(day + 86_400):
            change = next(s for s in range(day, day + 86_401, 900) if offset(s) != before)
            offsets.append((change + before, before))
    return [*offsets, (end, offset(end))]
