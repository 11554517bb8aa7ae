"""What a check kind is: options from the config, metrics to ask for, and a judgement of them."""

from collections.abc import Mapping
from fractions import Fraction
from functools import cache
from hashlib import sha1
from typing import Annotated, Any, ClassVar, Self

from msgspec import Struct
from pydantic import Field, model_validator

from tablewatch.checks.metrics import Metric
from tablewatch.checks.target import Target
from tablewatch.checks.timing import Timing
from tablewatch.config.fields import Name
from tablewatch.model.findings import Severity, Status
from tablewatch.model.words import count, figure
from tablewatch.warehouses.dialect import Dialect

Metrics = Mapping[str, Metric]
Values = Mapping[str, Any]
"""Each metric's value, under the name that the check gave it: a float, or None for NULL."""


class Verdict(Struct):
    status: Status
    summary: str
    value: float | None = None
    limit: float | None = None
    details: dict[str, Any] = {}
    parts: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    private: tuple[str, ...] = ()


class Check(Timing):
    """`metrics` and `judge` may raise `Failure`, which makes this check, and only it, an ERROR."""

    key: ClassVar[str]
    headline: ClassVar[str]
    metric_name: ClassVar[str]
    usual_severity: ClassVar[Severity] = Severity.WARNING
    shorthand: ClassVar[str | None] = None
    """The option that `kind: value` sets."""
    optional: ClassVar[frozenset[str]] = frozenset()
    """The metrics that it can do without. One that fails has its `Failure` for a value."""
    remembers: ClassVar[bool] = False
    """Whether its target has a memo."""
    has_segments: ClassVar[bool] = True

    name: Name | None = None
    severity: Severity | None = None
    whole_table: bool = False
    by: Name | None = None
    max_segments: Annotated[int, Field(ge=1, le=1000)] = 50

    @model_validator(mode="after")
    def _check_by(self) -> Self:
        if self.by and not self.has_segments:
            raise ValueError("this kind of check takes no `by`")
        return self

    @property
    def check_type(self) -> str:
        return self.key

    @property
    def title(self) -> str:
        return self.headline

    @property
    def measured(self) -> str:
        return self.metric_name

    @property
    def subject(self) -> str:
        """Tells it from other checks of its kind on the table, unless it is given a name."""
        return ""

    @property
    def label(self) -> str:
        return self.name or (f"{self.subject} by {self.by}" if self.by else self.subject).strip()

    @property
    def mark(self) -> str:
        """Tells it from a twin: a check of its kind, on its table, with the same label."""
        given = [
            (name, v) for name in type(self).model_fields if (v := getattr(self, name)) is not None
        ]
        return sha1(repr(given).encode()).hexdigest()[:8]

    @property
    def other_connection(self) -> str | None:
        return None

    def vet(self, dialect: Dialect) -> None:
        """Raises `BadInput` for SQL among its options that must not be run."""

    def metrics(self, target: Target) -> Metrics:
        raise NotImplementedError

    def judge(self, target: Target, values: Values) -> Verdict | Metrics:
        """Giving more metrics instead of a verdict has it called again, with those too."""
        raise NotImplementedError


def passed(holds: bool) -> Status:
    return Status.PASSED if holds else Status.FAILED


def no_rows(target: Target, limit: float | None) -> Verdict:
    """An empty window proves nothing, so it must not pass and end an incident."""
    return Verdict(Status.SKIPPED, f"no rows {target.scope}", None, limit, {"row_count": 0})


def exceeds(part: float, whole: float, percent: float) -> bool:
    """Exact, with the limit as it was typed: 7 of 100 is not above 7%."""
    limit = _as_typed(percent)
    return 100 * int(part) * limit.denominator > limit.numerator * int(whole)


def share(part: float, whole: float, limit: float) -> str:
    return f"{figure(100 * part / whole, limit)}% ({part:,.0f} of {count(whole, 'row')})"


@cache
def _as_typed(percent: float) -> Fraction:
    return Fraction(repr(percent))
