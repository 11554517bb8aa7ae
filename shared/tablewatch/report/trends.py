"""A suite's metrics over time, in a form that a run adds to without the rest being read.

Each run is a frame, with a slot for each series. The page embeds the frames as they are, and
`assets/script/charts/frames.js` reads them.
"""

import zlib
from array import array
from collections.abc import Collection, Iterable
from datetime import datetime
from itertools import chain, count
from math import isnan, nan

import msgspec
from msgspec import Struct

from tablewatch.model.findings import Key

# A slot holds the value, the limit, the least and most expected, the time of the load that the
# value is about, and the time of the run where that is not the frame's.
_COLUMNS = 6
_RUN_TIME = 5
_ABSENT = ord(" ")
_WEIGHTS = dict(zip(b" SWLPEF", (0, 1, 1, 1, 2, 3, 4), strict=True))
"""How much a status says."""

# Up to so many series: how many runs are kept one by one, and the hours that older frames span.
# That keeps the page to a few megabytes at any size.
_DETAIL = ((6_000, 96, 4), (25_000, 24, 12), (float("inf"), 8, 48))


class Point(Struct, gc=False):
    """The part of a result that a chart shows."""

    table_name: str
    check_type: str
    status: str
    metric_name: str | None
    metric_value: float | None
    threshold_value: float | None
    details: str


class _Details(Struct, gc=False):
    summary: str = ""
    name: str = ""
    segment: str | None = None
    expected_min: float | None = None
    expected_max: float | None = None
    learning: bool = False
    waiting: bool = False
    habit: str | None = None
    load: datetime | None = None
    last_load: datetime | None = None
    due: datetime | None = None


_read_details = msgspec.json.Decoder(_Details).decode


class Series(Struct, array_like=True, gc=False):
    """A check, as the last run that covered it left it."""

    key: Key
    seen: datetime
    status: str
    """Passed, Failed, Error, Skipped, Waiting or Learning, by its first letter."""
    summary: str
    metric: str | None
    next_run: datetime | None = None
    habit: str | None = None
    last_load: datetime | None = None
    load_due: datetime | None = None


class Frame(Struct, array_like=True):
    time: datetime
    data: bytes
    """Deflated: each slot's little-endian doubles, and then each slot's status letter."""
    columns: int = 4
    """How many doubles a slot has. Version 0.1.0 stored the first four."""


class Trends(Struct):
    series: list[Series] = []
    frames: list[Frame] = []
    last_whole_run: datetime | None = None

    def add(
        self,
        time: datetime,
        points: Iterable[Point],
        next_run: datetime | None = None,
        is_partial: bool = False,
    ) -> None:
        rows = {}
        for point in points:
            details = _read_details(point.details)
            key = Key(point.table_name, point.check_type, details.name, details.segment)
            rows[key] = point, details
        if not rows:
            return
        slots = self._slots(rows)
        size = max(len(self.series), max(slots.values()) + 1)
        numbers, statuses = array("d", [nan]) * (size * _COLUMNS), bytearray([_ABSENT]) * size
        for key, (point, details) in rows.items():
            slot = slots[key]
            status = "W" if details.waiting else "L" if details.learning else point.status[0]
            latest = key, time, status, details.summary, point.metric_name, next_run
            loads = details.habit, details.last_load, details.due
            self.series[slot : slot + 1] = [Series(*latest, *loads)]
            statuses[slot] = ord(status)
            for column, figure in enumerate(_figures(point, details), slot * _COLUMNS):
                if figure is not None:
                    numbers[column] = figure
        self.last_whole_run = (self._current_since or time) if is_partial else time
        self.frames.append(_frame(time, numbers, statuses))
        self._thin()

    def is_current(self, series: Series) -> bool:
        """False for a check that has left the suite."""
        return series.seen >= (self._current_since or series.seen)

    def has_points(self, series: Series) -> bool:
        return bool(self.frames) and series.seen >= self.frames[0].time

    def forget(self, before: datetime) -> None:
        self.frames = [frame for frame in self.frames if frame.time >= before]

    @property
    def _current_since(self) -> datetime | None:
        return self.last_whole_run or (self.frames[-1].time if self.frames else None)

    def _slots(self, keys: Collection[Key]) -> dict[Key, int]:
        """A new series takes a slot that no remaining frame has a point in, or else a new one."""
        known = {series.key: slot for slot, series in enumerate(self.series)}
        # The oldest frame may hold points from runs that were joined into it.
        start = self.frames[0].time.timestamp() - _DETAIL[-1][2] * 3600 if self.frames else None
        vacant = (
            slot
            for slot, series in enumerate(self.series)
            if series.key not in keys and (start is None or series.seen.timestamp() < start)
        )
        free = chain(vacant, count(len(self.series)))
        return {key: known[key] if key in known else next(free) for key in keys}

    def _thin(self) -> None:
        """The frame that has just aged joins the one before it, if they fall in one span."""
        recent, hours = next(rule[1:] for rule in _DETAIL if len(self.series) <= rule[0])
        aged = len(self.frames) - recent - 1
        if aged > 0:
            earlier, later = self.frames[aged - 1 : aged + 1]
            if _in_one_span(earlier.time, later.time, hours):
                self.frames[aged - 1 : aged + 1] = [_joined(earlier, later)]


def will_be_joined(earlier: datetime, later: datetime, runs_since: int) -> bool:
    """Whether two runs in a row end up as one frame, however few series there are."""
    _, recent, hours = _DETAIL[0]
    return runs_since >= recent and _in_one_span(earlier, later, hours)


def _figures(point: Point, details: _Details) -> tuple[float | None, ...]:
    limit, load = point.threshold_value, details.load or details.last_load
    if details.last_load and details.due:  # the limit of an age, from which a chart gets `due`
        limit = (details.due.timestamp() - details.last_load.timestamp()) / 60
    bounds = details.expected_min, details.expected_max
    return point.metric_value, limit, *bounds, load.timestamp() if load else None


def _in_one_span(earlier: datetime, later: datetime, hours: int) -> bool:
    return len({time.timestamp() // (hours * 3600) for time in (earlier, later)}) == 1


def _joined(earlier: Frame, later: Frame) -> Frame:
    """The later points, except where an earlier one says more, as a failure does."""
    (old_numbers, old), (numbers, statuses) = _unpacked(earlier), _unpacked(later)
    for slot, (before, after) in enumerate(zip(old, statuses, strict=False)):
        if _WEIGHTS[before] > _WEIGHTS[after]:
            start = slot * _COLUMNS
            statuses[slot] = before
            numbers[start : start + _COLUMNS] = old_numbers[start : start + _COLUMNS]
            if isnan(numbers[start + _RUN_TIME]):
                numbers[start + _RUN_TIME] = earlier.time.timestamp()
    return _frame(later.time, numbers, statuses)


def _frame(time: datetime, numbers: "array[float]", statuses: bytearray) -> Frame:
    return Frame(time, zlib.compress(numbers.tobytes() + statuses, 3), _COLUMNS)


def _unpacked(frame: Frame) -> tuple["array[float]", bytearray]:
    data = zlib.decompress(frame.data)
    size = len(data) // (8 * frame.columns + 1)
    stored, numbers = array("d", data[:-size]), array("d", [nan]) * (size * _COLUMNS)
    for column in range(frame.columns):
        numbers[column::_COLUMNS] = stored[column :: frame.columns]
    return numbers, bytearray(data[-size:])
