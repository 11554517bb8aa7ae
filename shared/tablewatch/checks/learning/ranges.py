"""The range that each of a table's statistics has kept to on past days. docs/loads.md explains."""

from array import array
from collections.abc import Mapping
from math import sqrt
from typing import NamedTuple

from msgspec import Struct

DAYS_KEPT = 28
WIDTHS_AWAY = 2
"""A value passes until it is this many times the range's own width beyond the range."""
_DEVIATIONS = 6
_WIDEST_BY_CHANCE = 7.5
"""In standard errors. A wider range shows that rows are not independent, as in a storm."""
_FEW_ROWS = 150
_MIN_DAYS = 4
_MIN_SPAN_DAYS = 7
_SHARE_UNIT, _MEAN_UNIT = 1e-4, 1e-2
"""Values are stored as 16-bit multiples of these."""


class LeastChange(NamedTuple):
    """What always passes."""

    steady: float
    restless: float


class Reading(NamedTuple):
    """A share of some rows, or a mean over them."""

    value: float
    rows: float
    least_change: LeastChange
    variance: float | None = None
    """Of one row's value. None for a share."""

    @property
    def unit(self) -> float:
        return _SHARE_UNIT if self.variance is None else _MEAN_UNIT


class Usual(NamedTuple):
    least: float
    most: float
    margin: float
    """How far outside the range a value may be."""
    is_restless: bool
    """Whether it has varied more than chance explains."""

    @property
    def middle(self) -> float:
        return (self.least + self.most) / 2

    def holds(self, value: float, width: float) -> bool:
        return self.least - width * self.margin <= value <= self.most + width * self.margin


class Ranges(Struct, array_like=True):
    first_day: int | None = None
    day: int = 0
    today: dict[str, tuple[int, int]] = {}
    past: dict[str, bytes] = {}
    """Each day's least and greatest value, in turn."""
    variances: dict[str, float] = {}

    def turn_to(self, day: int) -> None:
        if day > self.day:
            for name, pair in self.today.items():
                days = self.past.get(name, b"") + array("h", pair).tobytes()
                self.past[name] = days[-4 * DAYS_KEPT :]
            self.day, self.today = day, {}

    def add(self, readings: Mapping[str, Reading]) -> None:
        self.first_day = self.first_day or self.day
        for name, reading in readings.items():
            value = _stored(reading.value / reading.unit)
            low, high = self.today.get(name, (value, value))
            self.today[name] = min(low, value), max(high, value)
            if reading.variance is not None:
                earlier = self.variances.get(name, reading.variance)
                self.variances[name] = (3 * earlier + reading.variance) / 4

    def usual(self, name: str, reading: Reading) -> Usual | None:
        """None while too little is known, and for a mean that rises every day, as a counter's."""
        days = memoryview(self.past.get(name, b"")).cast("h")
        lows, highs, count = sorted(days[::2]), sorted(days[1::2]), len(days) // 2
        if count < _MIN_DAYS or self.day - (self.first_day or 0) < _MIN_SPAN_DAYS:
            return None
        if reading.variance is not None and _always_rises(days):
            return None
        least, most = lows[0] * reading.unit, highs[-1] * reading.unit
        outer = int(count >= 10)  # one odd day is within the range, but does not widen the margin
        width = (highs[-1 - outer] - lows[outer]) * reading.unit
        middle = (lows[count // 2] + highs[count // 2]) / 2 * reading.unit
        variance = self.variances.get(name, middle * (1 - middle) + 1 / reading.rows)
        error = sqrt(variance / reading.rows)
        is_restless = (
            reading.rows < _FEW_ROWS or most - least > _WIDEST_BY_CHANCE * error + 2 * reading.unit
        )
        least_change = reading.least_change.restless if is_restless else reading.least_change.steady
        margin = max(least_change, WIDTHS_AWAY * (1 + 2 / count) * width, _DEVIATIONS * error)
        return Usual(least, most, margin, is_restless)

    def shift(self, name: str, by: float, unit: float) -> None:
        """Makes a new level the usual one."""
        days = memoryview(self.past.get(name, b"")).cast("h")
        limits = (0, 1 / unit) if unit == _SHARE_UNIT else (-32_768, 32_767)
        moved = (min(max(value + by / unit, limits[0]), limits[1]) for value in days)
        self.past[name] = array("h", map(round, moved)).tobytes()
        self.today.pop(name, None)


def _stored(value: float) -> int:
    return round(min(max(value, -32_768), 32_767))


def _always_rises(days: memoryview) -> bool:
    middles = [low + high for low, high in zip(days[::2], days[1::2], strict=True)]
    return len(middles) > 6 and middles == sorted(set(middles))
