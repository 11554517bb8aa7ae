"""When a table is usually loaded, and so when its next load is due. docs/loads.md explains."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from statistics import median, median_low
from typing import NamedTuple

from tablewatch.checks.learning.minutes import (
    DAY,
    HOUR,
    WEEKDAYS,
    IsExcluded,
    period_of,
    weekday,
)

_DAY_STARTS_BEFORE_LOADS = 4 * HOUR
_MAY_END_EARLY_BY = 3 * HOUR
_HOURS_OF_A_FEED = 6
_NEAR = 6 * HOUR
_ROUNDED_TO = 15


class Habit(NamedTuple):
    day_start: int
    """Days are cut at this minute, which is in a quiet spell, so that no load straddles two."""
    weekdays: frozenset[int]
    hours: float
    """How many hours of such a day have a load."""

    @property
    def is_feed(self) -> bool:
        """Whether rows come in throughout the day, rather than in a load or two."""
        return self.hours >= _HOURS_OF_A_FEED

    def __str__(self) -> str:
        names = [WEEKDAYS[day] for day in sorted(self.weekdays)]
        days = {7: "every day", 1: f"on {names[0]}s"}.get(len(names))
        if self.weekdays == set(range(5)):
            days = "on weekdays"
        days = days or "on " + ", ".join(name[:3] for name in names)
        if self.hours >= 20:
            return "around the clock" + f" {days}" * (len(names) < 7)
        return f"for about {self.hours:.0f} hours {days}" if self.is_feed else days


def find_habit(times: Sequence[int], is_excluded: IsExcluded) -> Habit | None:
    """None unless loads come on the same days of each week. `times` has one for each busy hour."""
    if len(times) < 3 or times[-1] - times[0] < 5.5 * DAY:
        return None
    start = _day_start(times)
    hours = Counter(period_of(time, DAY, start) for time in times)
    seen, loaded = Counter[int](), Counter[int]()
    days = range(min(hours), max(hours) + 1)
    for day in days:
        if not is_excluded(day * DAY + start, (day + 1) * DAY + start):
            seen[weekday(day)] += 1
            loaded[weekday(day)] += day in hours
    weekdays = frozenset(day for day in seen if 2 * loaded[day] > seen[day])
    exceptions = sum(min(loaded[day], seen[day] - loaded[day]) for day in seen)
    loads = loaded.total()
    if len(days) < 7 or loads < 3 or not weekdays or exceptions > loads // (8 if loads < 15 else 5):
        return None
    # Edits by hand can fall on the same few weekdays by chance, but not at the same hours too.
    if len(weekdays) < 5 and not (len(days) > 14 and _keeps_its_hour(times, start)):
        return None
    return Habit(start, weekdays, median(hours.values()))


def next_due(
    times: Sequence[int],
    after: int,
    is_excluded: IsExcluded,
    samples: int,
    is_seen_daily: bool = False,
) -> int | None:
    """When a load is overdue if there has been none since `after`. None if nothing shows that.

    `samples` is the most days that count as evidence of how the loads' times vary. `is_seen_daily`
    says that `times` are those of the daily runs that saw the loads.
    """
    gap = int(median(later - earlier for earlier, later in pairwise(times)))
    # Today's load may have come early, and must not be waited for again.
    start = after + min(gap // 3, 8 * HOUR)
    later = _longest_wait(times, after + _MAY_END_EARLY_BY, is_excluded)
    if later and later[0] > _MAY_END_EARLY_BY:
        start = max(start, after + _MAY_END_EARLY_BY)
    if not (found := _longest_wait(times, start, is_excluded)):
        return None
    wait, spread, days = found
    due = start + wait + max(HOUR, gap // 24, spread) * (1 + 4 / min(days, samples))
    if is_seen_daily:
        # Any grace would put the verdict off for a day, until the next load has hidden the gap.
        # The hour allows for a run that starts earlier than the last one did.
        due = min(due, max(start + wait, after + DAY) - HOUR)
    return -int(-due // _ROUNDED_TO) * _ROUNDED_TO


def _longest_wait(
    times: Sequence[int], start: int, is_excluded: IsExcluded
) -> tuple[int, int, int] | None:
    """From this time of day to the next load on earlier days: the wait, its spread and the days.

    The same weekday says on which day a load comes. All days say how much its hour varies.
    """
    waits = {}
    for days_ago in range(1, (start - times[0]) // DAY + 2):
        then = start - days_ago * DAY
        place = bisect_right(times, then)
        if 0 < place < len(times) and not is_excluded(then, times[place]):
            waits[days_ago] = times[place] - then
    if not (same_weekday := [wait for days_ago, wait in waits.items() if days_ago % 7 == 0]):
        return None
    usual = _high(same_weekday, one_off_among=4)
    if len(same_weekday) == 1:  # a late or extra load on that one day must not be expected again
        usual = max(usual, median_low(waits.values()))
    shifts = [(wait - usual + DAY // 2) % DAY - DAY // 2 for wait in waits.values()]
    near = [shift for shift in shifts if abs(shift) <= _NEAR]
    latest = max(_high(near, one_off_among=10), 0)
    return usual + latest, int(latest - median(near)), len(near)


def _high(values: list[int], one_off_among: int) -> int:
    """The largest, or with enough values the second largest, so that one outage is ignored."""
    return sorted(values)[-2 if len(values) >= one_off_among else -1]


def _day_start(times: Sequence[int]) -> int:
    """Some hours before the day's first load. It is negative if that is before midnight."""
    by_hour = Counter(period_of(time) % 24 for time in times)
    busy = sorted(hour for hour, loads in by_hour.items() if 8 * loads >= max(by_hour.values()))
    quiet, first = max((b - a - 1, b % 24) for a, b in pairwise([*busy, busy[0] + 24]))
    if quiet < 3:
        return 0
    start = first * HOUR - min(quiet // 2 * HOUR, _DAY_STARTS_BEFORE_LOADS)
    # The day keeps the name of the date on which most of its loads fall.
    return start - DAY * (start + median((time - start) % DAY for time in times) >= DAY)


def _keeps_its_hour(times: Sequence[int], start: int) -> bool:
    firsts = {period_of(time, DAY, start): (time - start) % DAY for time in reversed(times)}
    middle = median(firsts.values())
    return 5 * sum(abs(first - middle) > 2 * HOUR for first in firsts.values()) <= len(firsts)
