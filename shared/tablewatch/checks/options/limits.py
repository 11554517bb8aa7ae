"""Limits as people type them, compared exactly and rounded only for display."""

import re
from decimal import Decimal
from fractions import Fraction
from functools import cache
from typing import Any, NamedTuple

from msgspec import Struct

from tablewatch.checks.engine.check import Verdict, passed
from tablewatch.model.words import count, figure


class Tolerance(NamedTuple):
    """An amount, or a percentage of something."""

    amount: Decimal
    is_percent: bool
    is_strict: bool = False
    """Whether the amount itself is too much."""

    def is_exceeded(self, part: int, whole: int) -> bool:
        """For a count of rows, exactly."""
        limit = Fraction(self.amount) * (Fraction(whole, 100) if self.is_percent else 1)
        return part > limit or (self.is_strict and part == limit > 0)

    def of(self, whole: float) -> float:
        amount = float(self.amount)
        return amount * abs(whole) / 100 if self.is_percent else amount

    def __str__(self) -> str:
        return "below " * self.is_strict + f"{self.amount.normalize():,f}" + "%" * self.is_percent


@cache
def read_tolerance(text: str) -> Tolerance:
    parts = re.fullmatch(r"(\d{1,20}(?:_\d+)*\.?\d*|\.\d+) *(%?)", text.strip())
    if not parts or (parts[2] and float(parts[1]) > 100):
        raise ValueError(f"`tolerance` must be a number or a percentage, not `{text[:60]}`")
    return Tolerance(Decimal(parts[1]), bool(parts[2]))


@cache
def read_row_tolerance(text: str) -> Tolerance:
    """A whole number of rows, or a share of them, which may be `below 5%`."""
    amount = text.strip().removeprefix("below ")
    tolerance = read_tolerance(amount)._replace(is_strict=amount != text.strip())
    if not tolerance.is_percent and tolerance.amount % 1:
        raise ValueError("`tolerance` counts rows; for a share, write a percentage such as 5%")
    if tolerance.is_strict and not (tolerance.is_percent and tolerance.amount):
        raise ValueError("`below` goes with a percentage above 0, as in `tolerance: below 5%`")
    return tolerance


class Bounds(Struct, frozen=True):
    """A least and a greatest value, both allowed."""

    low: float | None
    high: float | None

    def __post_init__(self) -> None:
        if self.low is not None and self.high is not None and self.low > self.high:
            raise ValueError(f"nothing lies between `min` {self.low} and `max` {self.high}")

    def __str__(self) -> str:
        low, high = (bound if bound is None else figure(bound) for bound in (self.low, self.high))
        return (
            f"{low} to {high}" if low and high else f"at least {low}" if low else f"at most {high}"
        )

    def holds(self, value: float) -> bool:
        """NaN is outside every range."""
        return (self.low is None or value >= self.low) and (self.high is None or value <= self.high)

    def nearest(self, value: float) -> float:
        bounds = [bound for bound in (self.low, self.high) if bound is not None]
        return min(bounds, key=lambda bound: abs(bound - value))

    def verdict(self, value: float, summary: str, details: dict[str, Any]) -> Verdict:
        if self.low is not None and self.high is not None:  # so that a chart can draw both
            details = {"expected_min": self.low, "expected_max": self.high} | details
        status = passed(self.holds(value))
        return Verdict(status, f"{summary} (expected {self})", value, self.nearest(value), details)


def exceeds(part: int, whole: int, percent: float | Decimal) -> bool:
    """Exact, with the limit as it was typed: 7 of 100 is not above 7%."""
    limit = _as_typed(percent)
    return 100 * part * limit.denominator > limit.numerator * whole


def share(part: int, whole: int, limit: float) -> str:
    return f"{figure(100 * part / whole, limit)}% ({part:,} of {count(whole, 'row')})"


@cache
def _as_typed(percent: float | Decimal) -> Fraction:
    return Fraction(str(percent))
