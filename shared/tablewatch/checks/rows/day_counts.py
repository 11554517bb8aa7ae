"""Counts a table's rows for each day, which shows where rows have arrived late."""

from collections import defaultdict
from typing import NamedTuple

from msgspec import Struct

from tablewatch.checks.engine.scans import (
    ROWS,
    Aggregate,
    GroupKey,
    Question,
    Steps,
    ask,
    float_sum,
)
from tablewatch.checks.engine.target import Target
from tablewatch.checks.time.column import DAY, EARLIEST, Interval, Period, TimeColumn

_PRIME = 100_003
_SINGLE_DAYS = 400
_OLD_DAYS_TOGETHER = 32

Tally = tuple[int, float]
"""A number of rows, and a checksum of their times, which differs when rows are replaced."""


class Change(Struct, array_like=True, frozen=True):
    """A part of the rows already judged that is no longer as it was."""

    interval: Interval | None
    """None for the rows without a usable time."""
    has_gained: bool
    """False if it has fewer rows, so that perhaps none was added."""


class DayCounts(Struct, array_like=True):
    through: int
    days: dict[int, Tally]
    """Of the rows up to `through`, by the first day of each bucket."""
    undated: int
    since: Tally = (0, 0)
    """Of the rows that have been judged after `through`."""

    def add(self, rows: int, times: float) -> None:
        self.since = self.since[0] + rows, self.since[1] + times


class Recount(NamedTuple):
    counts: DayCounts
    changes: list[Change]
    late_rows: int


def time_checksum(time: TimeColumn, condition: str | None = None) -> Aggregate:
    """Each row adds a small whole number, so that a sum of floats is exact in any order."""
    seconds = time.seconds()
    return float_sum(f"(1 + FLOOR({seconds}) - FLOOR({seconds} / {_PRIME}) * {_PRIME})", condition)


def count_days(
    target: Target, undated: Period, cursor: int, before: DayCounts | None
) -> Steps[Recount]:
    """Reads only the time column, of the rows up to `cursor`."""
    time, through = undated.time, before.through if before else cursor
    old = (cursor // DAY - _SINGLE_DAYS) // _OLD_DAYS_TOGETHER * _OLD_DAYS_TOGETHER
    day = f"FLOOR({time.seconds()} / 86400)"
    together = f"FLOOR({day} / {_OLD_DAYS_TOGETHER}) * {_OLD_DAYS_TOGETHER}"
    keys = (
        GroupKey(f"CASE WHEN {day} < {old} THEN {together} ELSE {day} END"),
        GroupKey(f"CASE WHEN {time.condition(Interval(through, None))} THEN 1 ELSE 0 END"),
    )
    dated = target.rows(time.period(Interval(EARLIEST, cursor))).grouped(*keys)
    by_day, others = yield from ask(
        Question(dated, {"rows": ROWS, "times": time_checksum(time)}),
        Question(target.rows(undated), {"rows": ROWS}),
    )
    # Each side is keyed by a bucket's first day, or by None for the rows after `through`.
    now, then, days = _Tallies(), _Tallies(), _Tallies()
    for (first_day, is_after), values in by_day.items():
        tally = values["rows"], values["times"]
        days.add(int(first_day), tally)
        now.add(None if is_after else int(first_day), tally)
    counts = DayCounts(cursor, {d: t for d, t in days.items() if d is not None}, others[()]["rows"])
    if not before:
        return Recount(counts, [], 0)
    for first_day, tally in before.days.items():
        then.add(first_day - first_day % _OLD_DAYS_TOGETHER * (first_day < old), tally)
    then.add(None, before.since)
    changes, late = [], max(counts.undated - before.undated, 0)
    if counts.undated != before.undated:
        changes.append(Change(None, counts.undated > before.undated))
    for first_day in [None, *sorted({*now, *then} - {None}, key=lambda d: -(d or 0))]:
        if now[first_day] != then[first_day]:
            gain = now[first_day][0] - then[first_day][0]
            interval = Interval(through, cursor)
            if first_day is not None:
                end = (first_day + (_OLD_DAYS_TOGETHER if first_day < old else 1)) * DAY
                interval = Interval(first_day * DAY - 1, min(end - 1, through))
            changes.append(Change(interval, gain >= 0))
            late += max(gain, 0)
    return Recount(counts, changes, late)


class _Tallies(defaultdict[int | None, Tally]):
    def __init__(self) -> None:
        super().__init__(lambda: (0, 0))

    def add(self, key: int | None, tally: Tally) -> None:
        self[key] = self[key][0] + tally[0], self[key][1] + tally[1]
