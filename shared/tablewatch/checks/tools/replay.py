"""Answers the questions of many past runs from a few grouped scans.

Each scan is read once, in thin slices of time. A question about any interval is then answered by
merging slices. One that they cannot answer goes to the warehouse as it is.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from math import gcd
from typing import Any

from msgspec.structs import replace

from tablewatch.checks.engine.scans import (
    ROWS,
    Aggregate,
    Answer,
    GroupKey,
    Groups,
    Measure,
    Question,
    Scan,
    Steps,
    ask,
    finish,
    newest,
    oldest,
    together,
)
from tablewatch.checks.time.column import HOUR, LATEST, SECOND, Interval, TimeColumn
from tablewatch.checks.windows.series import Series, merge_values
from tablewatch.model.errors import Failure

_MAX_GROUPS = 1_000_000
_TICK = timedelta(microseconds=1)

_Subject = tuple[Scan, TimeColumn, tuple[tuple[str, Aggregate], ...]]
"""All of a question but its interval."""


@dataclass
class _Slice:
    oldest: int
    newest: int
    groups: Groups


@dataclass
class _Slices:
    after: int | None
    slices: list[_Slice]
    ends: list[int]

    def within(self, interval: Interval) -> range | None:
        """The places of those in the interval. None if one of its ends cuts through a slice."""
        after, through = interval
        first = 0 if after is None else bisect_right(self.ends, after)
        last = bisect_right(self.ends, LATEST if through is None else through)
        for place, end in ((first, after), (last, through)):
            if end is not None and place < len(self.slices) and self.slices[place].oldest <= end:
                return None
        return range(first, max(first, last))


class Replay:
    """A `Measure` for runs at `count` times from `first`, `every` apart."""

    def __init__(self, measure: Measure, first: datetime, every: timedelta, count: int) -> None:
        self.index = 0
        """Which of the runs is asking."""
        self.windows: dict[str, timedelta] = {}
        """The length of each table's window, by its SQL name."""
        self._measure = measure
        self._first, self._every, self._count = first, every, count
        self._slices: dict[_Subject, _Slices | Failure] = {}
        self._series: dict[tuple[_Subject, timedelta], list[Groups] | Failure] = {}

    def __call__(self, questions: Sequence[Question]) -> list[Answer]:
        answers: list[Answer] = finish(together(*map(self._answer, questions)), self._measure)
        return answers

    def _answer(self, question: Question) -> Steps[Groups]:
        period = question.scan.period
        if period and len(period.intervals) == 1 and not (period.nulls or question.about_the_past):
            scan = replace(question.scan, period=None, limit=None)
            subject = scan, period.time, tuple(question.aggregates.items())
            if (groups := (yield from self._replayed(subject, period.intervals[0]))) is not None:
                return groups
        return (yield from ask(question))[0]

    def _replayed(self, subject: _Subject, interval: Interval) -> Steps[Groups | None]:
        scan, time, aggregates = subject
        question = Question(scan, dict(aggregates))
        can_merge = all(aggregate.can_merge for _, aggregate in aggregates)
        sliced = subject if can_merge else (scan, time, ())
        slices = yield from self._sliced(sliced, interval.after)
        if (places := slices.within(interval)) is None:
            return None
        if not places:
            return {} if scan.keys else {(): question.of_no_rows}
        if can_merge:
            parts = defaultdict[tuple[Any, ...], list[Any]](list)
            for place in places:
                for keys, values in slices.slices[place].groups.items():
                    parts[keys].append(values)
            return {keys: dict(merge_values(question, some)) for keys, some in parts.items()}
        # Distinct counts and percentiles cannot be merged, so each window has its own group.
        # A check reads either its window or the rows since the run before.
        for length in (self._window(scan), self._every):
            series = Series(self._first, self._every, self._count, length, time)
            end = series.end(self.index)
            if slices.within(time.interval(end - length, end)) == places:
                return (yield from self._from_series(subject, question, series))
        return None

    def _from_series(self, subject: _Subject, question: Question, series: Series) -> Steps[Groups]:
        if (key := (subject, series.length)) not in self._series:
            (answer,) = yield [series.question(replace(question, about_the_past=True))]
            self._series[key] = (
                answer if isinstance(answer, Failure) else series.windows(question, answer)
            )
        if isinstance(windows := self._series[key], Failure):
            raise windows
        return windows[self.index]

    def _sliced(self, subject: _Subject, after: int | None) -> Steps[_Slices]:
        slices = self._slices.get(subject)
        if slices is None or (isinstance(slices, _Slices) and _is_before(after, slices.after)):
            try:
                slices = yield from self._read_slices(subject, after)
            except Failure as failure:
                slices = failure
            self._slices[subject] = slices
        if isinstance(slices, Failure):
            raise slices
        return slices

    def _read_slices(self, subject: _Subject, after: int | None) -> Steps[_Slices]:
        scan, time, aggregates = subject
        window, last = self._window(scan), self._first + (self._count - 1) * self._every
        width = gcd(self._every // _TICK, window // _TICK, HOUR // 2 * time.is_local)
        start = time.position(self._first) - (window // _TICK // width + 1) * width
        if after is not None:
            after = min(after, time.interval(self._first - window, last).after or after)
        # All that is older than the first window is one slice.
        number = f"GREATEST(CEIL((ROUND({time.seconds()} * {SECOND}) - {start}) / {width}), 0)"
        period = time.period(Interval(after, time.interval(None, last).through))
        sliced = replace(scan, period=period).grouped(GroupKey(number), limit=_MAX_GROUPS)
        ends = {"(first)": oldest(time), "(last)": newest(time), "(rows)": ROWS}
        (answer,) = yield from ask(Question(sliced, dict(aggregates) | ends, True))
        if len(answer) >= _MAX_GROUPS:
            raise Failure(f"there are {_MAX_GROUPS:,} or more segments and windows")
        by_number: dict[float, _Slice] = {}
        for (*keys, place), values in answer.items():
            first, final = values["(first)"], values["(last)"]
            each = by_number.setdefault(place, _Slice(first, final, {}))
            each.oldest, each.newest = min(each.oldest, first), max(each.newest, final)
            each.groups[tuple(keys)] = {name: values[name] for name, _ in aggregates}
        slices = [by_number[place] for place in sorted(by_number)]
        return _Slices(after, slices, [each.newest for each in slices])

    def _window(self, scan: Scan) -> timedelta:
        return self.windows.get(scan.source.sql) or max(self.windows.values())


def _is_before(after: int | None, other: int | None) -> bool:
    return other is not None and (after is None or after < other)
