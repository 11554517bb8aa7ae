"""The options `min`, `above`, `max` and `below`, of which a check takes one for each side."""

import operator
from collections.abc import Collection, Mapping
from decimal import Decimal, InvalidOperation
from fractions import Fraction
from math import isnan

SIDES = {"min": "at least", "above": "above", "max": "at most", "below": "below"}
"""Each with its words. The lower side comes first."""

_TESTS = {"min": operator.ge, "above": operator.gt, "max": operator.le, "below": operator.lt}


def given_sides(check: object) -> dict[str, str]:
    return {name: text for name in SIDES if (text := getattr(check, name)) is not None}


def require_one_a_side(given: Collection[str]) -> None:
    if not given:
        raise ValueError("give `min`, `max` or both")
    for allowed, excluded in (("min", "above"), ("max", "below")):
        if allowed in given and excluded in given:
            raise ValueError(f"give `{allowed}` or `{excluded}`, not both")


def nothing_between(given: Mapping[str, str]) -> ValueError:
    named = " and ".join(f"`{name}` {text}" for name, text in given.items())
    return ValueError(f"nothing lies between {named}")


def in_words(given: Mapping[str, str]) -> str:
    return " and ".join(f"{SIDES[name]} {text}" for name, text in given.items())


class ExactBounds:
    """What a number must be within, or with `invert` outside. Raises ValueError for a mistake."""

    def __init__(self, given: Mapping[str, str], invert: bool) -> None:
        require_one_a_side(given)
        self._bounds = {name: _bound(name, text) for name, text in given.items()}
        self._invert = invert
        if len(given) == 2 and not self._is_within(sum(map(Fraction, self._bounds.values())) / 2):
            raise nothing_between(given)

    def __str__(self) -> str:
        texts = {name: f"{bound:,f}" for name, bound in self._bounds.items()}
        is_closed = texts.keys() == {"min", "max"}
        words = " to ".join(dict.fromkeys(texts.values())) if is_closed else in_words(texts)
        return "not " * self._invert + words

    def holds(self, value: float | Fraction) -> bool:
        """Never for NaN."""
        return self._is_within(value) != self._invert and not isnan(value)

    def nearest(self, value: float | Fraction) -> float:
        return min(map(float, self._bounds.values()), key=lambda bound: abs(bound - value))

    @property
    def for_a_chart(self) -> dict[str, float]:
        if len(self._bounds) < 2 or self._invert:
            return {}
        low, high = map(float, self._bounds.values())
        return {"expected_min": low, "expected_max": high}

    def _is_within(self, value: float | Fraction) -> bool:
        """A float is compared as one, so that a stored 0.1 is not above 0.1."""
        like = float if isinstance(value, float) else Fraction
        return all(_TESTS[name](value, like(bound)) for name, bound in self._bounds.items())


def _bound(name: str, text: str) -> Decimal:
    try:
        if (number := Decimal(text)).is_finite() and abs(number.adjusted()) < 300:
            return number
    except InvalidOperation:
        pass
    raise ValueError(f"`{name}` must be a number, not `{text[:60]}`")
