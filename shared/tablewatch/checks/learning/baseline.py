"""What a series is expected to do next, learned from its earlier days. docs/anomalies.md explains.

A point is judged by whole days before its own, so it is never part of its own baseline, and
judging it twice gives the same answer.
"""

import math
import struct
from array import array
from datetime import UTC, datetime, timedelta, tzinfo
from statistics import median
from typing import NamedTuple, Self

from tablewatch.checks.learning import spread

HISTORY_DAYS = 35
SIMILAR_DAYS = 15  # weekdays, or weekend days, that shape the daily cycle
LASTING_DAYS = 3  # a level that holds this long is the new normal
MIN_DAYS = 2
MIN_ERRORS = 10
MIN_CHANGE = 0.05  # of the expected value: less is never worth an alert

_MAX_SLOTS = 288
_LARGEST = 3e38  # values are kept as 32-bit floats
_VERSION = 1
_HEADER = struct.Struct("<BH?iIB")
_LEVEL = struct.Struct("<iff")
_ERRORS = struct.Struct("<ihHfff")


class Expected(NamedTuple):
    value: float
    low: float
    high: float


class _Level(NamedTuple):
    """How a day as a whole compared with what was expected. A ratio of NaN does not apply."""

    day: int
    ratio: float
    offset: float


class Baseline:
    """The history of one series. Add points in order of time; gaps are fine.

    A `volume` is an amount that arrived. It is likely to follow the working week, and a drop
    matters however much it spikes.
    """

    def __init__(self, every: timedelta, zone: tzinfo = UTC, *, volume: bool = False) -> None:
        self._slots = min(max(1, round(timedelta(days=1) / every)), _MAX_SLOTS)
        self._zone = zone
        self._volume = volume
        self._today = 0
        # A row of slots for each day, ending with today's. NaN is a gap.
        self._values = array("f")
        self._levels: list[_Level] = []
        self._errors: list[spread.Errors] = []
        self._usual: float | None = None
        self._reach: dict[int, tuple[float, float] | None] = {}

    def add(self, time: datetime, value: float) -> None:
        slot = self._turn_to(time)
        if slot is not None and abs(value) < _LARGEST:
            self._values[slot - self._slots] = value

    def expect(self, time: datetime, width: float = 1, unit: float = 0) -> Expected | None:
        """The expected value and range at `time`, or None while the history is too short.

        `width` scales the range, and a change of one `unit` is always within it.
        """
        slot = self._turn_to(time)
        if slot is None or not self._knows_enough():
            return None
        [value] = self._forecast([slot])
        band = spread.band_of(value)
        if band not in self._reach:
            self._reach[band] = spread.reach(self._errors, band)
        if (reach := self._reach[band]) is None:
            return None
        up, down = reach[0], reach[1] if self._volume else reach[0]
        least = max(unit, MIN_CHANGE * width * abs(value))
        low = min(value - least, spread.square(spread.root(value) - width * down))
        high = max(value + least, spread.square(spread.root(value) + width * up))
        return Expected(value, low, high)

    def rescale(self, ratio: float, offset: float) -> None:
        """Moves all of its past to a new level."""
        self._values = array("f", [value * ratio + offset for value in self._values])
        scale = math.sqrt(abs(ratio))
        bands = round(spread.band_of(ratio)) if ratio else 0
        self._errors = [spread.scaled(errors, scale, bands) for errors in self._errors]
        self._levels, self._usual, self._reach = [], None, {}

    def highest(self) -> float:
        return max(_known(self._values[: -self._slots]), default=math.inf)

    def __bytes__(self) -> bytes:
        sizes = len(self._values), len(self._levels)
        return b"".join(
            [
                _HEADER.pack(_VERSION, self._slots, self._volume, self._today, *sizes),
                self._values.tobytes(),
                *(_LEVEL.pack(*level) for level in self._levels),
                *(_ERRORS.pack(*errors) for errors in self._errors),
            ]
        )

    @classmethod
    def load(cls, stored: bytes, zone: tzinfo = UTC) -> Self:
        version, slots, volume, today, values, levels = _HEADER.unpack_from(stored)
        if version != _VERSION:
            raise ValueError(f"anomaly history has version {version}; expected {_VERSION}")
        baseline = cls(timedelta(days=1) / slots, zone, volume=volume)
        levels_at = _HEADER.size + values * baseline._values.itemsize
        errors_at = levels_at + levels * _LEVEL.size
        baseline._today = today
        baseline._values.frombytes(stored[_HEADER.size : levels_at])
        baseline._levels = list(map(_Level._make, _LEVEL.iter_unpack(stored[levels_at:errors_at])))
        baseline._errors = list(map(spread.Errors._make, _ERRORS.iter_unpack(stored[errors_at:])))
        return baseline

    def _turn_to(self, time: datetime) -> int | None:
        """Make the day of `time` today and return its slot; None for a day already closed."""
        local = time.astimezone(self._zone)
        day = local.toordinal()
        if day < self._today:
            return None
        if day > self._today:
            self._close_today()
            days = min(day - self._today, HISTORY_DAYS + 1) if self._values else 1
            self._values.extend(array("f", [math.nan]) * (days * self._slots))
            del self._values[: -(HISTORY_DAYS + 1) * self._slots]
            self._today, self._usual, self._reach = day, None, {}
        return (local.hour * 60 + local.minute) * self._slots // 1440

    def _row(self, days_ago: int) -> list[float]:
        end = len(self._values) - days_ago * self._slots
        return _known(self._values[max(0, end - self._slots) : max(0, end)])

    def _similar_days(self) -> list[int]:
        """How many days ago each earlier day of today's kind was: weekday or weekend."""
        weekend = _is_weekend(self._today)
        days = range(1, len(self._values) // self._slots)
        return [ago for ago in days if _is_weekend(self._today - ago) == weekend]

    def _knows_enough(self) -> bool:
        if sum(errors.points for errors in self._errors) < MIN_ERRORS:
            return False
        # Five busy days do not say what a weekend brings.
        days = self._similar_days() if self._volume else range(1, HISTORY_DAYS + 1)
        seen = (ago for ago in days if self._row(ago))
        return all(next(seen, None) for _ in range(MIN_DAYS))

    def _usual_value(self) -> float:
        """The median of the last week, or of a longer time if that holds few points."""
        if self._usual is None:
            recent = _known(self._values[-8 * self._slots : -self._slots])
            if len(recent) < 7:
                recent = _known(self._values[: -self._slots])[-7:]
            self._usual = median(recent) if recent else math.nan
        return self._usual

    def _forecast(self, slots: list[int]) -> list[float]:
        """Start from the usual value; the daily cycle corrects it, and then the weekly one."""
        usual, similar = self._usual_value(), self._similar_days()
        forecasts = []
        for slot in slots:
            by_day = self._values[slot - self._slots :: -self._slots]
            days = _known([by_day[ago] for ago in similar])[:SIMILAR_DAYS]
            if len(days) < 2:
                days = _known(by_day[1:8])
            weeks = _known(by_day[7::7])
            if _is_weekend(self._today) and len(weeks) == 1 and self._volume:
                weeks *= 2  # Saturdays and Sundays often differ, so one of each is believed
            forecasts.append(_pull(_pull(usual, days), weeks))
        return forecasts

    def _close_today(self) -> None:
        row = self._values[-self._slots :]
        slots = [slot for slot, value in enumerate(row) if not math.isnan(value)]
        if not slots or math.isnan(self._usual_value()):
            return
        pairs = list(zip(self._forecast(slots), (row[slot] for slot in slots), strict=True))
        if self._volume and not any(self._row(0)) and self._row(1) and not any(self._row(1)):
            # A feed that has stopped must not widen its range until it passes.
            pairs = [pair for pair in pairs if not pair[0]]
        self._errors += spread.summarise(self._today, pairs)
        # A daily series needs more days for the same confidence.
        days = sorted({errors.day for errors in self._errors})
        oldest = days[-max(HISTORY_DAYS, 2 * spread.ENOUGH_ERRORS // self._slots) :][:1]
        self._errors = [errors for errors in self._errors if errors.day >= oldest[0]]
        self._follow_level(pairs)

    def _follow_level(self, pairs: list[tuple[float, float]]) -> None:
        """When the last few days all ran high, or all low, move the days before them to match.

        This follows both growth and a lasting step, and a shorter incident moves nothing.
        """
        pairs = [pair for pair in pairs if any(pair)]
        if not pairs:
            return
        ratios = [actual / expected for expected, actual in pairs if expected]
        scales = 2 * len(ratios) > len(pairs) and min(ratios) >= 0
        ratio = min(median(ratios), _LARGEST) if scales else math.nan
        offset = median(actual - expected for expected, actual in pairs)
        self._levels = [*self._levels, _Level(self._today, ratio, offset)][-LASTING_DAYS:]
        if len(self._levels) < LASTING_DAYS:
            return
        ratios = _known([level.ratio for level in self._levels])
        if len(ratios) == LASTING_DAYS:
            ratio, offset = _clamp(1, min(ratios), max(ratios)), 0
        elif not self._volume:
            offsets = [level.offset for level in self._levels]
            ratio, offset = 1, _clamp(0, min(offsets), max(offsets))
        else:
            return
        if ratio == 0 or (ratio, offset) == (1, 0):
            return
        before = slice(-(self._today - self._levels[0].day + 1) * self._slots)
        self._values[before] = array("f", [v * ratio + offset for v in self._values[before]])
        self._levels = [_Level(d, r / ratio, o - offset) for d, r, o in self._levels]


def _pull(guess: float, samples: list[float]) -> float:
    """Move a guess just far enough to lie within the middle third of the samples.

    Samples that agree overrule the guess. Samples that scatter around it leave it alone, and so
    does an incident among them.
    """
    if len(samples) < 2:
        return guess
    samples.sort()
    outer = len(samples) // 3
    return _clamp(guess, samples[outer], samples[-1 - outer])


def _clamp(value: float, low: float, high: float) -> float:
    return low if value < low else high if value > high else value


def _known(values: "array[float] | list[float]") -> list[float]:
    return list(filter(math.isfinite, values))


def _is_weekend(day: int) -> bool:
    return day % 7 in (6, 0)
