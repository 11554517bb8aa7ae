"""How many rows a load usually has, from like days. docs/loads.md explains.

It works on logarithms, so that a load which is half its size is as far off as one that is double.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from math import exp, log, sqrt
from statistics import median
from typing import NamedTuple

from msgspec import Struct

from tablewatch.checks.learning.minutes import weekday
from tablewatch.checks.learning.spread import MEDIAN_ERROR

DEVIATIONS = 4.5
RECURRING_MARGIN = 1.3
"""Over an error that has been reached on three days, or on the same weekday before."""
_RECENT_DAYS = 5

Days = Mapping[int, Mapping[int, float]]
"""The rows of each day by slot: its hours, or one for the whole day. Each is above zero."""


class Size(NamedTuple):
    expected: float
    least: float
    most: float
    """What like days have brought."""
    low: float
    high: float
    """What passes."""


class _Slot(Struct, array_like=True, gc=False):
    expected: float
    least: float
    most: float


class Sizes(Struct, array_like=True):
    """What is expected of one day."""

    slots: dict[int, _Slot]
    noise: float
    drop: float
    rise: float
    chance: float
    """How far the square root of a count can be off by chance, which matters for small ones."""

    def of(
        self, slot: int, least_change: float, width: float, least_chance: float = 0
    ) -> Size | None:
        """None if like days had no rows in that slot."""
        if not (usual := self.slots.get(slot)):
            return None
        expected, least, most = usual.expected, usual.least, usual.most
        reach = width * max(log(1 + least_change), self.noise)
        down = max(reach, width * self.drop, RECURRING_MARGIN * width * log(expected / least))
        up = max(reach, width * self.rise, RECURRING_MARGIN * width * log(most / expected))
        chance = width * max(self.chance, least_chance)
        low = min(expected / exp(down), max(sqrt(expected) - chance, 0) ** 2)
        high = max(expected * exp(up), (sqrt(expected) + chance) ** 2)
        return Size(expected, least, most, low, high)


def learn_sizes(days: Days, today: int, least_chance: float = 0) -> Sizes | None:
    """None until the same weekday has been seen, and two other days."""
    if len(days) < 3 or not any(weekday(day) == weekday(today) for day in days):
        return None
    logs = {day: {slot: log(rows) for slot, rows in days[day].items()} for day in sorted(days)}
    like = _LikeDays(logs)
    # Growth is taken out: each day is put at the level of its neighbours, and today at the latest.
    offsets = [median(v - like.expected(d, s) for s, v in logs[d].items()) for d in logs]
    level = median(offsets[-_RECENT_DAYS:])
    for place, slots in enumerate(logs.values()):
        around = median(offsets[max(place - 3, 0) : place] + offsets[place + 1 : place + 4])
        slots.update({slot: value - around + level for slot, value in slots.items()})
    like = _LikeDays(logs)
    errors = {d: [(v, v - like.expected(d, s)) for s, v in logs[d].items()] for d in logs}
    every = [pair for pairs in errors.values() for pair in pairs]
    scale = DEVIATIONS / MEDIAN_ERROR * (1 + 3 / len(every))
    chance = median(_root_error(*pair) for pair in every)
    # Three rows in place of one, in a quiet hour, say nothing of how much a busy hour varies.
    beyond_chance = [
        [error * (_root_error(value, error) > least_chance) for value, error in pairs]
        for pairs in errors.values()
    ]
    return Sizes(
        slots={slot: like.slot(today, slot) for slot in like.slots(today)},
        noise=scale * median(abs(error) for _, error in every),
        drop=_recurring(-min(of_day) for of_day in beyond_chance),
        rise=_recurring(map(max, beyond_chance)),
        chance=scale * min(chance, MEDIAN_ERROR / 2),
    )


class _LikeDays:
    def __init__(self, logs: Days) -> None:
        self._by_weekday = defaultdict[tuple[int, int], dict[int, float]](dict)
        self._by_kind = defaultdict[tuple[bool, int], list[float]](list)
        for day, slots in logs.items():
            for slot, value in slots.items():
                self._by_weekday[weekday(day), slot][day] = value
                self._by_kind[weekday(day) > 4, slot].append(value)
        self._middles = {kind: median(values) for kind, values in self._by_kind.items()}

    def slots(self, day: int) -> list[int]:
        return [slot for of, slot in self._by_weekday if of == weekday(day)]

    def expected(self, day: int, slot: int) -> float:
        """The median of weekdays or of weekends, unless the same weekday agrees on another."""
        middle = self._middles[weekday(day) > 4, slot]
        if not (same := self._same_weekday(day, slot)):
            return middle
        outer = len(same) // 3
        return min(max(middle, same[outer]), same[-1 - outer])

    def slot(self, day: int, slot: int) -> _Slot:
        same, expected = self._same_weekday(day, slot), self.expected(day, slot)
        same = same[1:-1] if len(same) >= 4 else same  # a single odd day may have been a fault
        return _Slot(exp(expected), exp(min(same[0], expected)), exp(max(same[-1], expected)))

    def _same_weekday(self, day: int, slot: int) -> list[float]:
        return sorted(v for d, v in self._by_weekday[weekday(day), slot].items() if d != day)


def _root_error(value: float, error: float) -> float:
    """How far the square root of a count was from that of the expected one."""
    return abs(exp(value / 2) - exp((value - error) / 2))


def _recurring(worst_of_each_day: Iterable[float]) -> float:
    ranked = sorted(worst_of_each_day, reverse=True)
    return RECURRING_MARGIN * ranked[2 if len(ranked) >= 15 else 1]
