"""Turns a source's thresholds into the plainest check that gives the same verdicts."""

import re
from collections.abc import Callable, Sequence
from decimal import Decimal, InvalidOperation
from math import ceil, floor
from typing import NamedTuple

from tablewatch.checks.tools.importing.sql_text import bracketed
from tablewatch.checks.tools.importing.translation import Options, Spec, Untranslatable

_NUMBER = r"([-+]? *(?:\d+\.?\d*|\.\d+)) *%?"
_COMPARISON = re.compile(rf"(<=|>=|<>|!=|=|<|>) *{_NUMBER}")
_BETWEEN = re.compile(rf"(not +)?between +([(\[]?) *{_NUMBER} +and +{_NUMBER} *([)\]]?)", re.I)


class Span(NamedTuple):
    """The numbers between two bounds, or with `invert` all others."""

    low: Decimal | None = None
    high: Decimal | None = None
    low_is_open: bool = False
    high_is_open: bool = False
    invert: bool = False

    @classmethod
    def parse(cls, text: str) -> "Span":
        """Such as `>= 5`, `< 2 %` or `not between (1 and 10]`."""
        if found := _COMPARISON.fullmatch(text.strip()):
            return cls.comparing(found[1], number(found[2]))
        if found := _BETWEEN.fullmatch(text.strip()):
            low, high = number(found[3]), number(found[4])
            return cls(low, high, found[2] == "(", found[5] == ")", bool(found[1]))
        raise Untranslatable(f"`{text.strip()[:60]}` is not a comparison with a number")

    @classmethod
    def comparing(cls, sign: str, bound: Decimal) -> "Span":
        if sign in ("=", "!=", "<>"):
            return cls(bound, bound, invert=sign != "=")
        if sign.startswith("<"):
            return cls(high=bound, high_is_open=sign == "<")
        return cls(low=bound, low_is_open=sign == ">")

    def complement(self) -> "Span":
        if self.low is None:
            return Span(low=self.high, low_is_open=not self.high_is_open)
        if self.high is None:
            return Span(high=self.low, high_is_open=not self.low_is_open)
        return self._replace(invert=not self.invert)

    def in_steps(self, step: Decimal) -> "Span":
        """The same span for a value that is a multiple of `step`, with both bounds closed."""
        low, high = self.low, self.high
        if low is not None:
            low = step * (floor(low / step) + 1 if self.low_is_open else ceil(low / step))
        if high is not None:
            high = step * (ceil(high / step) - 1 if self.high_is_open else floor(high / step))
        return Span(low, high, invert=self.invert)

    @property
    def is_a_ceiling(self) -> bool:
        """Whether it takes in 0 and everything up to its upper bound."""
        if self.invert or self.high is None:
            return False
        from_zero = self.low is None or self.low < 0 or (self.low == 0 and not self.low_is_open)
        return from_zero and (self.high > 0 or (self.high == 0 and not self.high_is_open))

    def options(self) -> Options:
        sides = {
            "above" if self.low_is_open else "min": self.low,
            "below" if self.high_is_open else "max": self.high,
            "invert": self.invert or None,
        }
        return {name: value for name, value in sides.items() if value is not None}


ZERO = Span(Decimal(0), Decimal(0))


class Levels(NamedTuple):
    """The values that give no warning, and those that give no critical failure."""

    warning: Span | None = None
    critical: Span | None = None

    @property
    def spans(self) -> list[Span]:
        return [span for span in self if span is not None]

    def map(self, change: Callable[[Span], Span]) -> "Levels":
        return Levels(*(None if span is None else change(span) for span in self))

    def of_counts(self) -> "Levels":
        return self.map(lambda span: span.in_steps(Decimal(1)))

    def options(self, limits: Callable[[Span], Options]) -> Options:
        warning, critical = self
        if critical is None:
            assert warning is not None
            return limits(warning) | {"severity": "WARNING"}
        if warning is None or _warns_only_when_critical(warning, critical):
            return limits(critical) | {"severity": "CRITICAL"}
        second = limits(critical)
        only = second.get("tolerance", second.get("max_minutes"))
        return limits(warning) | {"critical": only or second}


def _warns_only_when_critical(warning: Span, critical: Span) -> bool:
    if warning.low is None and critical.low is None:
        ends = [(span.high, not span.high_is_open) for span in (warning, critical)]
        return ends[1] <= ends[0]
    return warning == critical


def number(text: str) -> Decimal:
    try:
        if (value := Decimal(text.replace(" ", ""))).is_finite() and abs(value.adjusted()) < 300:
            return value
    except InvalidOperation:
        pass
    raise Untranslatable(f"`{text[:60]}` is not a number")


def threshold(levels: Levels, **measure: object) -> Spec:
    return Spec("threshold", measure | levels.options(Span.options))


def row_count(levels: Levels) -> Spec:
    levels = levels.of_counts()
    if any(s.invert or min(s.low or 0, s.high or 0) < 0 for s in levels.spans):
        return threshold(levels, metric="row_count")
    return Spec("row_count", levels.options(Span.options))


def freshness(levels: Levels, column: str) -> Spec:
    """The spans' upper bounds are minutes. The sources take the newest row, even a future one."""
    limits = levels.options(lambda span: {"max_minutes": span.high})
    return Spec("freshness", {"column": column, **limits, "allow_future": True})


def bad_rows(levels: Levels, rules: Sequence[Spec], is_percent: bool = False) -> Spec:
    """Limits on how many rows break any of these rules."""
    if len(rules) == 1 and (tolerance := _tolerance(levels, is_percent)):
        return rules[0].with_options(**tolerance)
    metric = "bad_pct" if is_percent else "bad_rows"
    return threshold(levels, metric=metric, rules=[rule.plain() for rule in rules])


def rows_returned(levels: Levels, query: str, is_percent: bool = False) -> Spec:
    """Limits on how many rows a query returns, or on that as a share of `{rows}`."""
    if tolerance := _tolerance(levels, is_percent):
        return Spec("sql", {"query": query} | tolerance)
    counted = f"SELECT COUNT(*) FROM (\n{query}\n) AS found"
    if is_percent:
        counted = f"SELECT 100.0 * ({counted}) / GREATEST((SELECT COUNT(*) FROM {{rows}} AS t), 1)"
    return threshold(levels, query=counted)


def only_none_pass(levels: Levels, is_percent: bool = False) -> bool:
    """Then any way of counting gives the same verdicts."""
    levels = levels if is_percent else levels.of_counts()
    if not all(span.is_a_ceiling for span in levels.spans):
        return False
    return levels.spans[-1].high == 0


def repeated_keys(
    levels: Levels, keys: Sequence[str], *, with_nulls: bool = False, is_percent: bool = False
) -> Spec:
    """The sources count each repeated key once, where `unique` counts its surplus rows."""
    listed = ", ".join(keys)
    present = " AND ".join(f"{bracketed(key)} IS NOT NULL" for key in keys)
    where = "" if with_nulls else f" WHERE {present}"
    selected = ", ".join(k if k.isidentifier() else f"{k} AS key{n}" for n, k in enumerate(keys, 1))
    query = f"SELECT {selected} FROM {{rows}} AS t{where} GROUP BY {listed} HAVING COUNT(*) > 1"
    return rows_returned(levels, query, is_percent)


def _tolerance(levels: Levels, is_percent: bool) -> Options | None:
    levels = levels if is_percent else levels.of_counts()
    if not all(s.is_a_ceiling and not (is_percent and (s.high or 0) > 100) for s in levels.spans):
        return None

    def limits(span: Span) -> Options:
        share = "below " * span.high_is_open + f"{span.high:f}%"
        return {"tolerance": share if is_percent else span.high} if span.high else {}

    return levels.map(lambda span: span._replace(low=None, low_is_open=False)).options(limits)
