"""How often a drafted suite should run."""

from collections.abc import Iterator
from datetime import time

from tablewatch.checks.engine.time_column import MINUTE
from tablewatch.checks.learning.habit import find_habit
from tablewatch.checks.learning.minutes import DAY, HOUR
from tablewatch.checks.tools.suggest.draft import Line
from tablewatch.checks.tools.suggest.profile import Profile

_GRACE = 2 * HOUR
_ONE_NIGHT = 8 * HOUR


class Schedule:
    """Gathers what the tables' loads say about it."""

    def __init__(self) -> None:
        self._load_times: set[int] = set()
        """Minutes of the day."""
        self._are_all_daily = True
        self._costs_to_look = False

    def add(self, profile: Profile) -> None:
        target, hours = profile.target, profile.times.hours if profile.times else []
        self._costs_to_look |= target.warehouse.sleeps or not target.version.token
        minutes = [hour.newest // MINUTE for hour in hours]
        habit = find_habit(minutes, lambda *_: False) if profile.shows_arrival else None
        if habit and habit.hours < 6:
            start = habit.day_start
            since_start = sorted((minute - start) % DAY for minute in minutes)
            # The latest tenth are left out, so that one late load does not move the schedule.
            self._load_times.add((start + since_start[len(minutes) * 9 // 10]) % DAY)
        elif hours:
            self._are_all_daily = False

    def lines(self) -> Iterator[Line]:
        if self._costs_to_look and self._are_all_daily and (last := self._last_load()) is not None:
            hour = -(-(last + _GRACE) // HOUR) % 24
            reason = "Daily, after the loads, since each run may cost a read or wake the warehouse."
            yield Line({"at": f"{time(hour):%H:%M}"}, reason)
        else:
            yield Line({"every": "1h"}, "A late or wrong load is reported within the hour.")

    def _last_load(self) -> int | None:
        """None unless all loads come within one night, or a span as short."""
        for last in self._load_times:
            if all((last - other) % DAY <= _ONE_NIGHT for other in self._load_times):
                return last
        return None
