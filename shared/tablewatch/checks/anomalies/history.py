"""An anomaly check's past: kept between runs, and read from the table where it is missing."""

import struct
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Self
from zlib import crc32

from tablewatch.checks.anomalies.baseline import HISTORY_DAYS, Baseline
from tablewatch.checks.check import Metrics, Values
from tablewatch.checks.series import Series
from tablewatch.checks.statistic import Statistic
from tablewatch.checks.target import Target
from tablewatch.model.errors import Failure
from tablewatch.warehouses.catalog import Kind
from tablewatch.warehouses.errors import OutOfTime

PAST = frozenset(f"past {name}" for name in ("rows", "present", "value"))
"""The names of the metrics that read the past."""

_DAY = timedelta(days=1)
_SHORT_DAYS = 8  # what to try when the warehouse refuses to read the whole history
_FINEST = timedelta(minutes=5)
_HEADER = struct.Struct("<Id??")
_NEVER = datetime.min.replace(tzinfo=UTC)


@dataclass
class History:
    meaning: int
    """A checksum of what the points measure. When the config changes that, they are dropped."""
    baseline: Baseline
    until: datetime = _NEVER
    """The end of the last window that it has accounted for."""
    started: bool = False
    """Windows before a table's first row are not zeros, and are not learned."""
    refused: bool = False
    """Whether the warehouse refused the last reading of the past."""

    @classmethod
    def of(cls, target: Target, statistic: Statistic) -> Self:
        assert target.memo
        stored, settings, every = target.memo.read(), target.settings, _every(target)
        span = settings.time_column and settings.window_minutes
        described = statistic, settings.time_column, span, settings.where, every
        meaning = crc32(repr((*described, str(settings.zone), str(target.local_zone))).encode())
        if isinstance(stored, bytes):
            earlier, until, *flags = _HEADER.unpack_from(stored)
            baseline = Baseline.load(stored[_HEADER.size :], target.local_zone)
            stored = cls(earlier, baseline, _NEVER + timedelta(seconds=until), *flags)
        if not isinstance(stored, cls) or stored.meaning != meaning or stored.until > target.now:
            volume = statistic.measure in ("row_count", "distinct_count", "sum")
            stored = cls(meaning, Baseline(every, target.local_zone, volume=volume))
        target.memo.write(stored)
        return stored

    def __bytes__(self) -> bytes:
        until = (self.until - _NEVER) // timedelta(seconds=1)
        return _HEADER.pack(self.meaning, until, self.started, self.refused) + bytes(self.baseline)

    def lacks_past(self, target: Target) -> bool:
        """A missed run or two is only a gap; a missed day is worth a query."""
        return shows_its_past(target) and target.now - self.until > _DAY + _every(target)

    def catch_up(self, target: Target, statistic: Statistic, values: Values) -> Metrics:
        """Learns the past from `values`, or gives the metrics that it needs for that."""
        days = _SHORT_DAYS if self.refused else HISTORY_DAYS
        every, metrics = _every(target), statistic.metrics(target)
        count = max(1, min(days * _DAY, target.now - self.until - every / 2) // every)
        series = Series(target.now - count * every, every, count)
        past = {f"past {name}": series.metric(metric) for name, metric in metrics.items()}
        if "past rows" not in values:
            return past
        failures = [values[name] for name in past if isinstance(values[name], Failure)]
        if any(isinstance(failure, OutOfTime) for failure in failures):
            return {}
        if failures and not self.refused:
            self.refused = True
            return self.catch_up(target, statistic, {})
        if not failures:
            self.refused = False
            read = {name: series.values(m, values[f"past {name}"]) for name, m in metrics.items()}
            self._learn_all(target, statistic, series, read)
        self.until = series.end(count - 1)
        return {}

    def learn(self, target: Target, end: datetime, rows: float, value: float | None) -> None:
        self.until = end
        self.started = self.started or rows > 0
        if self.started and value is not None:
            self.baseline.add(middle(target, end), value)

    def _learn_all(
        self, target: Target, statistic: Statistic, series: Series, read: Values
    ) -> None:
        first = 0
        if not self.started and not read["rows"][0]:
            # The table began meanwhile, so its first windows are only part full.
            began = next((i for i, rows in enumerate(read["rows"]) if rows), series.count)
            first = began + -(-target.span // series.every)
            self.started = began < series.count
        for index in range(first, series.count):
            values = {name: by_window[index] for name, by_window in read.items()}
            self.learn(target, series.end(index), values["rows"], statistic.value(values))


def shows_its_past(target: Target) -> bool:
    """Dates do not say how much of a day had arrived by an hour, so they serve daily runs only."""
    clock = target.clock
    return clock is not None and (clock.column.kind is not Kind.DATE or _every(target) >= _DAY)


def middle(target: Target, end: datetime) -> datetime:
    """The time that a window stands for. One that ends as Saturday begins is Friday's."""
    return end - target.span / 2 if target.clock else end


def _every(target: Target) -> timedelta:
    return max(target.surroundings.schedule.every, _FINEST)
