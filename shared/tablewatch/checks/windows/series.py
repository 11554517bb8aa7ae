"""The values of aggregates in each of many windows, from one grouped scan."""

from collections import defaultdict
from datetime import datetime, timedelta
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from tablewatch.checks.engine.scans import GroupKey, Groups, Question
from tablewatch.checks.time.column import TimeColumn
from tablewatch.model.errors import Failure

_MAX_OVERLAP = 100
_MAX_GROUPS = 1_000_000


class Series(Struct, frozen=True):
    """`count` windows of one length, of which the first ends at `first`."""

    first: datetime
    every: timedelta
    count: int
    length: timedelta
    time: TimeColumn

    def end(self, index: int) -> datetime:
        return self.first + index * self.every

    def question(self, question: Question, through: datetime | None = None) -> Question:
        """The same question of every window up to `through`, for `windows` to read.

        A row is grouped under the first window that holds it. Where windows overlap, it is also
        joined to the later ones, unless the groups can be merged afterwards.
        """
        scan, last, step = question.scan, through or self.end(self.count - 1), self._seconds
        instant = self.time.instant_seconds(self.first.year - 1, last.year)
        since = f"({instant} - {self.first.timestamp()})"
        index = f"CEIL({since} / {step})"
        if not self._merged_steps(question):
            if (overlap := -(-self._reach // self.every)) > 1:
                scan, index = scan.joined(_shifts(overlap)), f"({index} + tablewatch_shift)"
            scan = scan.where(f"{index} * {step} - {since} < {self._reach.total_seconds()}")
        period = self.time.period(self.time.interval(self.first - self.length, last))
        limit = _MAX_GROUPS if scan.keys else None
        scan = replace(scan, period=period).grouped(GroupKey(index), limit=limit)
        return replace(question, scan=scan)

    def windows(self, question: Question, answer: Groups) -> list[Groups]:
        """For each window, the answer that the original question would have had."""
        if len(answer) >= _MAX_GROUPS:
            raise Failure(f"there are {_MAX_GROUPS:,} or more segments and windows")
        steps = self._merged_steps(question) or 1
        parts = [defaultdict[tuple[Any, ...], list[Any]](list) for _ in range(self.count)]
        for (*keys, first), values in answer.items():
            for index in range(max(int(first), 0), min(int(first) + steps, self.count)):
                parts[index][tuple(keys)].append(values)
        nothing = {} if question.scan.keys else {(): question.of_no_rows}
        return [
            {keys: merge_values(question, some) for keys, some in window.items()} or nothing
            for window in parts
        ]

    def can_answer(self, question: Question) -> bool:
        return bool(self._merged_steps(question)) or self._reach <= _MAX_OVERLAP * self.every

    @property
    def _seconds(self) -> float:
        return self.every.total_seconds()

    @property
    def _reach(self) -> timedelta:
        """For how long after its instant a row is in the window. A date lasts all day."""
        return self.length + timedelta(days=self.time.is_date)

    def _merged_steps(self, question: Question) -> int:
        """How many whole steps make up a window; 0 unless their groups can be merged into it."""
        steps, rest = divmod(self._reach, self.every)
        can_merge = all(aggregate.can_merge for aggregate in question.aggregates.values())
        return steps if not rest and (steps == 1 or can_merge) else 0


def merge_values(question: Question, parts: list[dict[str, Any]]) -> dict[str, Any]:
    if len(parts) == 1:
        return parts[0]
    return {name: a.merge(p[name] for p in parts) for name, a in question.aggregates.items()}


def _shifts(count: int) -> str:
    if count > _MAX_OVERLAP:
        raise Failure(f"more than {_MAX_OVERLAP} windows overlap; use a longer `every`")
    rows = " UNION ALL ".join(f"SELECT {shift} AS tablewatch_shift" for shift in range(count))
    return f"CROSS JOIN ({rows}) AS tablewatch_shifts"
