from contextlib import suppress
from datetime import UTC, datetime
from decimal import Decimal, InvalidOperation
from typing import Self

from pydantic import model_validator

from tablewatch.checks.counting import RowRule
from tablewatch.checks.target import Target
from tablewatch.config.fields import Name, Scalar
from tablewatch.model.errors import Failure
from tablewatch.warehouses.catalog import NUMBERS, TIMES


class Range(RowRule):
    """Both ends are allowed. Nulls are ignored, and NaN is outside every range."""

    key = "range"
    headline = "Values out of range"

    column: Name
    min: Scalar | None = None
    max: Scalar | None = None

    @model_validator(mode="after")
    def _check_bounds(self) -> Self:
        bounds = [_bound(text) for text in (self.min, self.max) if text is not None]
        if not bounds:
            raise ValueError("give `min`, `max` or both")
        if len({is_time for is_time, _ in bounds}) > 1 or bounds != sorted(bounds):
            raise ValueError(f"nothing lies between `min` {self.min} and `max` {self.max}")
        return self

    @property
    def subject(self) -> str:
        return self.column

    def violation(self, target: Target) -> str:
        column, dialect = target.table.column(self.column), target.dialect
        if column.kind not in (*NUMBERS, *TIMES):
            raise Failure(f"column `{column.name}` is {column.native}, not a number or a time")
        outside = [
            f"{column.sql} {beyond} {dialect.value(bound, column, target.settings.zone)}"
            for beyond, bound in (("<", self.min), (">", self.max))
            if bound is not None
        ]
        if dialect.may_be_nan(column):
            outside.append(dialect.is_nan(column.sql))
        return " OR ".join(outside)

    def complaint(self) -> str:
        ends = (("below", self.min), ("above", self.max))
        outside = " or ".join(f"{side} {bound}" for side, bound in ends if bound is not None)
        return f"with {self.column} {outside}"


def _bound(text: str) -> tuple[bool, Decimal]:
    """Whether it is a time, and its place in the order."""
    with suppress(InvalidOperation):
        if (number := Decimal(text)).is_finite():
            return False, number
    try:
        time = datetime.fromisoformat(text)
        return True, Decimal(time.replace(tzinfo=time.tzinfo or UTC).timestamp())
    except ValueError:
        raise ValueError(f"`{text}` is neither a number nor an ISO date or time") from None
