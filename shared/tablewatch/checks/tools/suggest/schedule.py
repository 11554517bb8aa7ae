"""How often a drafted suite should run."""

from collections.abc import Iterator
from datetime import time

from tablewatch.checks.learning.habit import find_habit, next_due
from tablewatch.checks.learning.minutes import DAY, HOUR
from tablewatch.checks.time.column import MINUTE
from tablewatch.checks.tools.suggest.draft import Line
from tablewatch.checks.tools.suggest.profile import Profile

_MARGIN = HOUR
"""Due times move a little, and a run before one would not notice that its load is missing."""
_ONE_NIGHT = 8 * HOUR


def _never(start: int, end: int) -> bool:
    return False


class Schedule:
    """Gathers what the tables' loads say about it."""

    def __init__(self) -> None:
        self._due_times: set[int] = set()
        """Minutes of the day."""
        self._are_all_daily = True
        self._costs_to_look = False

    def add(self, profile: Profile) -> None:
        target, hours = profile.target, profile.times.hours if profile.times else []
        self._costs_to_look |= target.warehouse.sleeps or not target.version.token
        minutes = [hour.newest // MINUTE for hour in hours]
        habit = find_habit(minutes, _never) if profile.shows_arrival else None
        is_daily = habit and not habit.is_feed
        if is_daily and (due := next_due(minutes, minutes[-1], _never, len(minutes))):
            self._due_times.add(due % DAY)
        elif hours:
            self._are_all_daily = False

    def lines(self) -> Iterator[Line]:
        if self._costs_to_look and self._are_all_daily and (last := self._last_due()) is not None:
            hour = -(-(last + _MARGIN) // HOUR) % 24
            reason = "Daily, after the loads, since each run may cost a read or wake the warehouse."
            yield Line({"at": f"{time(hour):%H:%M}"}, reason)
        else:
            yield Line({"every": "1h"}, "A late or wrong load is reported within the hour.")

    def _last_due(self) -> int | None:
        """None unless all loads are due within one night, or a span as short."""
        for last in self._due_times:
            if all((last - other) % DAY <= _ONE_NIGHT for other in self._due_times):
                return last
        return None
