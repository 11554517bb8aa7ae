"""How far a series usually strays from what was expected of it.

Errors are measured between square roots, which evens out the noise of small and large counts and
tames spikes. They are kept apart by the size of the expected value, so that a quiet night is
judged by other quiet hours and not by the noon peak.
"""

import math
from collections import defaultdict
from collections.abc import Iterable
from statistics import median
from typing import NamedTuple

DEVIATIONS = 6.5  # half the range, in standard deviations
SPIKE_MARGIN = 1.75  # over the worst error of a day, on the worst day in four
RECORD_MARGIN = 1.5  # over the worst error of all, for a series that keeps within bounds
ENOUGH_ERRORS = 40
FEW_ERRORS = 4
MEDIAN_ERROR = 0.6745  # of a normal distribution, in standard deviations
_BANDS_PER_DOUBLING = 2
_ZERO_BAND = -9999


class Errors(NamedTuple):
    """One day's errors, for the points whose expected values were of about one size."""

    day: int
    band: int
    points: int
    typical: float
    worst: float
    worst_drop: float


def root(value: float) -> float:
    return math.copysign(math.sqrt(abs(value)), value)


def square(value: float) -> float:
    return value * abs(value)


def band_of(expected: float) -> int:
    return round(_BANDS_PER_DOUBLING * math.log2(abs(expected))) if expected else _ZERO_BAND


def scaled(errors: Errors, scale: float, bands: int) -> Errors:
    band = errors.band + bands * (errors.band != _ZERO_BAND)
    return Errors(errors.day, band, errors.points, *(error * scale for error in errors[3:]))


def summarise(day: int, pairs: Iterable[tuple[float, float]]) -> list[Errors]:
    """Condense a day of (expected, actual) pairs."""
    bands = defaultdict(list)
    for expected, actual in pairs:
        bands[band_of(expected)].append(root(actual) - root(expected))
    return [
        Errors(day, band, len(e), median(map(abs, e)), max(map(abs, e)), max(0, -min(e)))
        for band, e in bands.items()
    ]


def reach(history: list[Errors], band: int) -> tuple[float, float] | None:
    """How far a normal point of this band may lie: in general, and going by drops alone.

    It is the wider of everyday noise and recurring spikes. An incident changes neither: noise is
    a median, and spikes count only when they come on one day in four.
    """
    alike = _alike(history, band)
    if not alike:
        return None
    noise = _noise(alike)
    # A spike may come at any hour, so every band counts, with larger values' errors scaled down.
    worst = [(errors.day, errors.worst) for errors in alike]
    for errors in history:
        larger = band != _ZERO_BAND and errors.band > band + 1
        worst.append((errors.day, errors.worst * (_scale(errors.band, band + 1) if larger else 1)))
    drops = ((errors.day, errors.worst_drop) for errors in alike)
    return max(noise, _recurring(worst)), max(noise, _recurring(drops))


def _noise(alike: list[Errors]) -> float:
    typical = [errors.typical for errors in alike for _ in range(errors.points)]
    # An estimate from a handful of errors may be far too small.
    noise = DEVIATIONS * median(typical) / MEDIAN_ERROR * (1 + FEW_ERRORS / len(typical))
    if len(typical) < 3 * ENOUGH_ERRORS:
        return noise
    return min(noise, RECORD_MARGIN * max(errors.worst for errors in alike))


def _alike(history: list[Errors], band: int) -> list[Errors]:
    """The errors of this band and its neighbours, and of further bands until there are enough."""
    alike: list[Errors] = []
    count, radius = 0, 1
    for errors in sorted(history, key=lambda errors: abs(errors.band - band)):
        distance = abs(errors.band - band)
        # Idle hours say nothing of how much a nightly batch varies.
        if distance > radius and (count >= ENOUGH_ERRORS or errors.band == _ZERO_BAND):
            break
        radius = max(radius, distance)
        count += errors.points
        if errors.band < band - 1:
            # Noise may grow in step with the value, so what smaller values lend is scaled up.
            scale = _scale(errors.band, band - 1)
            errors = scaled(errors, scale, 0)
        alike.append(errors)
    return alike


def _scale(source: int, target: int) -> float:
    """What an error is multiplied by between bands, if noise is in proportion to the value."""
    return math.sqrt(2 ** ((target - source) / _BANDS_PER_DOUBLING))


def _recurring(errors: Iterable[tuple[int, float]]) -> float:
    worst: dict[int, float] = {}
    for day, error in errors:
        if error >= worst.get(day, 0):
            worst[day] = error
    ranked = sorted(worst.values(), reverse=True)
    return SPIKE_MARGIN * ranked[min(max(1, len(ranked) // 4), len(ranked) - 1)]
