"""The record of when a table gained rows, and how many."""

from array import array
from bisect import bisect_right
from collections.abc import Iterable, Sequence

from msgspec import Struct

from tablewatch.checks.learning.minutes import DAY, period_of

_DAYS_KEPT = 70
_MOST_HOURS = 42 * 24


class LoadLog(Struct, array_like=True):
    """One entry for each hour that had a load. They are packed, since a suite has thousands."""

    packed_times: bytes = b""
    packed_rows: bytes = b""

    @property
    def times(self) -> Sequence[int]:
        """The minute at which each hour last gained rows."""
        return memoryview(self.packed_times).cast("i")

    @property
    def rows(self) -> Sequence[float]:
        """They can be zero or fewer, in a table that is rebuilt."""
        return memoryview(self.packed_rows).cast("d")

    def between(self, after: int, through: int | None = None) -> list[tuple[int, float]]:
        times = self.times
        part = slice(bisect_right(times, after), through and bisect_right(times, through))
        return list(zip(times[part], self.rows[part], strict=True))

    def add(self, entries: Iterable[tuple[int, float]]) -> None:
        """In order of time. One that is before the last entry is added to that."""
        times, rows = array("i", self.packed_times), array("d", self.packed_rows)
        for time, added in entries:
            if times and period_of(time) <= period_of(times[-1]):
                times[-1], rows[-1] = max(times[-1], time), rows[-1] + added
            else:
                times.append(time)
                rows.append(added)
        first = bisect_right(times, times[-1] - _DAYS_KEPT * DAY) if times else 0
        first = max(first, len(times) - _MOST_HOURS)
        self.packed_times, self.packed_rows = times[first:].tobytes(), rows[first:].tobytes()

    def correct_last(self, rows: float) -> None:
        """Adds to the last entry's rows, or takes from them, and leaves its time as it is."""
        self.add([(0, rows)])

    def replace(self, entries: Iterable[tuple[int, float]]) -> None:
        self.packed_times = self.packed_rows = b""
        self.add(entries)
