"""Finds a column that shows when a table's rows were added, and counts its rows by the hour."""

import re
from collections.abc import Mapping
from datetime import datetime, timedelta
from statistics import median
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from tablewatch.checks.engine.column_names import says_when_loaded, words_of
from tablewatch.checks.engine.scans import ROWS, Aggregate, GroupKey, Question, Steps, newest
from tablewatch.checks.engine.target import SMALL_TABLE, Target, looks_like_sql
from tablewatch.checks.time.column import DAY, HOUR, Interval, TimeColumn
from tablewatch.model.errors import Failure, TransientError
from tablewatch.warehouses.catalog import NUMBERS, TIMES, Kind
from tablewatch.warehouses.errors import OutOfTime, TimedOut

PAST = timedelta(days=56)
_SHORT_PAST = timedelta(days=15)
_SEARCHED_AGAIN_AFTER = timedelta(days=7)
_MAX_CANDIDATES = 3
_FEW_ROWS_A_DAY = 20
_NOT_WHEN_ADDED = re.compile(
    "due|expir.*|birth.*|born|dob|until|deadline|end|ends|valid|next|updated?|modified|changed|last"
    "|deleted|closed|cancel+ed|shipped|delivered"
)
_TIME_WORDS = re.compile("at|date|day|dt|ds|time|timestamp|datetime|ts|epoch")


class Hour(NamedTuple):
    end: int
    newest: int
    """Both are positions."""
    rows: int


class Found(NamedTuple):
    time: TimeColumn
    hours: list[Hour]
    """Those of the last weeks that have rows."""


class TimeSearch(Struct, array_like=True):
    column: str | None = None
    searched_at: datetime | None = None

    def is_due(self, target: Target) -> bool:
        if self.column:
            return not (looks_like_sql(self.column) or target.table.find(self.column))
        is_recent = (
            self.searched_at and target.context.now - self.searched_at < _SEARCHED_AGAIN_AFTER
        )
        return not is_recent and bool(candidates(target))

    def search(self, target: Target) -> Steps[Found | None]:
        """Candidates are read one at a time, so a table with a good first one is read once."""
        names, self.column = candidates(target), None
        self.searched_at = target.context.now
        for name in names:
            try:
                if found := (yield from _tried(target, name, is_only=len(names) == 1)):
                    self.column = name
                    return found
            except Failure as failure:
                if name == given_column(target) or _is_temporary(failure):
                    raise
        if target.version.rows == 0:  # it is about to be filled
            self.searched_at = None
        return None


def given_column(target: Target) -> str | None:
    """A suite may name one for all its tables, and `auto` takes in tables that lack it."""
    name = target.time_column
    return name if name and (looks_like_sql(name) or target.table.find(name)) else None


def candidates(target: Target) -> list[str]:
    """When a row was loaded is better than when something happened, and a time than a date."""
    if (given := given_column(target)) or not target.settings.time_column:
        return [given] if given else []
    ranked = []
    for place, column in enumerate(target.table.columns):
        words, is_load = words_of(column.name), says_when_loaded(column.name)
        is_time = column.kind in TIMES
        may_be_time = column.kind in (Kind.TEXT, *NUMBERS) and _TIME_WORDS.fullmatch(words[-1])
        if (is_time or may_be_time) and (is_load or not any(map(_NOT_WHEN_ADDED.fullmatch, words))):
            is_creation = bool(re.search("creat|event", column.name.lower()))
            rank = not is_time, not is_load, column.kind is Kind.DATE, not is_creation, place
            ranked.append((rank, column.name))
    return [name for _, name in sorted(ranked)[:_MAX_CANDIDATES]]


def by_hour(
    target: Target, time: TimeColumn, after: int, aggregates: Mapping[str, Aggregate]
) -> Question:
    """About the rows from a position until now. `hour_end` reads a group's key."""
    period = time.period(Interval(after, target.window(time).through))
    scan = target.rows(period).grouped(GroupKey(f"CEIL({time.seconds()} / 3600)"))
    return Question(scan, {"rows": ROWS, "newest": newest(time), **aggregates})


def hour_end(key: tuple[float, ...]) -> int:
    return int(key[0]) * HOUR


def start_of_past(target: Target, time: TimeColumn, length: timedelta) -> int:
    return time.position(target.context.now - length) // DAY * DAY - HOUR


def holds_only_dates(found: Found) -> bool:
    """Dates are often stored as midnights."""
    return found.time.is_date or all(
        hour.newest % DAY == 0 for hour in found.hours or [Hour(0, 1, 0)]
    )


def comes_in_batches(found: Found) -> bool:
    """Whether a day's rows have only a few times, as a load's do."""
    days = [hour.newest // DAY for hour in found.hours]
    return bool(days) and median(map(days.count, set(days))) <= 3 and not holds_only_dates(found)


def shows_arrival(target: Target, name: str, found: Found) -> bool:
    """Whether rows seem to arrive at the time that they carry, and not in a batch hours later."""
    if holds_only_dates(found):
        return False
    age = found.time.position(target.context.now) - (found.hours[-1].newest if found.hours else 0)
    return says_when_loaded(name) or comes_in_batches(found) or age <= HOUR


def _tried(target: Target, name: str, is_only: bool) -> Steps[Found | None]:
    time = yield from target.time_of(name)
    is_trusted = name == given_column(target) or says_when_loaded(name)
    future = time.period(Interval(time.position(target.context.now + timedelta(days=1)), None))
    checks_future = not (is_trusted or is_only or target.context.replay)
    for length in (PAST, _SHORT_PAST):
        past = by_hour(target, time, start_of_past(target, time, length), {})
        questions = [replace(past, about_the_past=not past.scan.source.small)]
        answer, *later = (
            yield questions + [Question(target.rows(future), {"rows": ROWS})] * checks_future
        )
        if not isinstance(answer, Failure) or _is_temporary(answer):
            break
    if isinstance(answer, Failure):
        if is_trusted and not _is_temporary(answer):
            return Found(time, [])  # its past is too costly, but its new rows are not
        raise answer
    hours = sorted(Hour(hour_end(key), v["newest"], v["rows"]) for key, v in answer.items())
    if name == given_column(target) or (is_trusted and hours):
        return Found(time, hours)
    rows, days = sum(hour.rows for hour in hours), len({hour.newest // DAY for hour in hours})
    if any(isinstance(each, Failure) or 20 * each[()]["rows"] > rows for each in later) or days < 3:
        return None
    # In a small table that gains few rows, such as a dimension, a load is more than those rows.
    is_dimension = rows < _FEW_ROWS_A_DAY * days and not target.context.replay
    return (
        None if is_dimension and (yield from target.size()) <= SMALL_TABLE else Found(time, hours)
    )


def _is_temporary(failure: Failure) -> bool:
    is_outage = isinstance(failure, TransientError) and not isinstance(failure, TimedOut)
    return is_outage or isinstance(failure, OutOfTime)
