"""Remembers what a window held, so that an unchanged table need not be read as the window slides.

While a table is unchanged, rows can only leave the window. Each entry serves until its oldest row
has left. A run that may be followed by skipped ones also asks for the windows that they will have.
"""

from collections.abc import Sequence
from datetime import datetime
from decimal import Decimal
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from tablewatch.checks.engine.scans import Answer, Groups, Question, Values, ValueType, required
from tablewatch.checks.engine.target import Target
from tablewatch.checks.time.column import EARLIEST, LATEST, Interval, TimeColumn
from tablewatch.checks.windows.series import Series

OLDEST, NEWEST = "(oldest)", "(newest)"
"""The names of the aggregates that every question about a window has."""

_MAX_SHARING_A_SCAN = 3
_MAX_ENTRIES = 300


class _Entry(Struct, array_like=True, gc=False):
    after: int
    oldest: int
    groups: list[tuple[tuple[Any, ...], Values]]


class WindowCache(Struct, array_like=True, gc=False):
    entries: list[_Entry] = []
    newest: int = EARLIEST

    def add(self, after: int | None, groups: Groups) -> None:
        """`groups` are of the rows after that position. For a whole table it is None."""
        start = EARLIEST if after is None else after
        oldest = min((v[OLDEST] for v in groups.values() if v.get(OLDEST)), default=LATEST)
        self.newest = max([self.newest, *(v[NEWEST] for v in groups.values() if v.get(NEWEST))])
        if not any(entry.after <= start < entry.oldest for entry in self.entries[-1:]):
            self.entries.append(_Entry(start, oldest, list(groups.items())))

    def answer(self, question: Question) -> Groups | None:
        """None if rows have left the window, and it is not known which."""
        period = question.scan.period
        after = (period and period.intervals[0].after) or EARLIEST
        for entry in self.entries:
            if entry.after <= after < entry.oldest:
                return {keys: _typed(question, values) for keys, values in entry.groups}
        if self.entries and after >= max(self.newest, self.entries[0].after):
            return {} if question.scan.keys else {(): question.of_no_rows}
        return None


class LaterWindows:
    """The questions that the coming runs would ask, if no row were added."""

    def __init__(self, question: Question, target: Target, time: TimeColumn) -> None:
        self._question = question
        context, length = target.context, target.window_length
        every, now = context.schedule.every, context.now
        count = min(-(-length // every) - 1, _MAX_ENTRIES)
        ends = [now + every * (step + 1) for step in range(count)]
        if time.is_date:  # its rows leave a day at a time
            ends = [now + length] if every < length else []
        self._afters = [self._after(target, time, end) for end in ends]
        self._series = Series(now + every, every, count, length, time)
        through = target.window(time).through
        if len(ends) <= _MAX_SHARING_A_SCAN:
            periods = (time.period(Interval(after, through)) for after in self._afters)
            scans = (replace(question.scan, period=period) for period in periods)
            self.questions = [replace(question, scan=scan) for scan in scans]
        elif self._series.can_answer(question) and not time.is_local:
            self.questions = [self._series.question(question, through=now)]
        else:
            self.questions, self._afters = [], []

    def add_to(self, cache: WindowCache, answers: Sequence[Answer]) -> None:
        """They only save work later, so a failure to read them is not the check's."""
        if not all(isinstance(answer, dict) for answer in answers):
            return
        windows = list(map(required, answers))
        if len(self._afters) > _MAX_SHARING_A_SCAN:
            windows = self._series.windows(self._question, windows[0])
            ends = map(self._series.end, range(self._series.count))
            length, time = self._series.length, self._series.time
            self._afters = [time.position(end - length) for end in ends]
        for after, groups in zip(self._afters, windows, strict=True):
            cache.add(after, groups)

    @staticmethod
    def _after(target: Target, time: TimeColumn, end: datetime) -> int | None:
        return time.interval(target.settings.window_start(target.context.schedule, end), end).after


def _typed(question: Question, values: Values) -> Values:
    """Exact numbers are stored as text."""
    return {
        name: Decimal(value)
        if isinstance(value, str) and question.aggregates[name].type is ValueType.EXACT
        else value
        for name, value in values.items()
    }
