import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from decimal import Decimal, InvalidOperation

from tablewatch.checks.engine.target import Target
from tablewatch.checks.rows.row_rule import RowRule, Violation
from tablewatch.config.fields import Name, Scalar, parse_duration
from tablewatch.model.errors import Failure
from tablewatch.warehouses.catalog import NUMBERS, TIMES, Column, Kind
from tablewatch.warehouses.dialect import Dialect

_RELATIVE = re.compile(r"(now|today) *(?:([+-]) *(.+))?", re.IGNORECASE)
_SOME_TIME = datetime(2000, 1, 1, 12, tzinfo=UTC)


class Range(RowRule):
    """Both ends are allowed. Nulls are ignored, and NaN is outside every range."""

    key = "range"
    headline = "Values out of range"

    column: Name
    """A column of numbers, dates or timestamps."""
    min: Scalar | None = None
    """The least value: a number, an ISO date or time, or such as `now - 2h` or `today - 30d`."""
    max: Scalar | None = None
    """The greatest value, written like `min`. A date lasts all day."""

    def require_valid(self) -> None:
        super().require_valid()
        texts = [text for text in (self.min, self.max) if text is not None]
        bounds = [_bound(text, _SOME_TIME, UTC) for text in texts]
        if not bounds:
            raise ValueError("give `min`, `max` or both")
        low, high = bounds[0], bounds[-1]
        both_fixed_or_moving = len({bool(_RELATIVE.fullmatch(text.strip())) for text in texts}) == 1
        if isinstance(low, Decimal) != isinstance(high, Decimal) or (
            both_fixed_or_moving and _order(low, time.min) > _order(high, time.max)
        ):
            raise ValueError(f"nothing lies between `min` {self.min} and `max` {self.max}")

    @property
    def subject(self) -> str:
        return self.column

    def why_always_read(self, dialect: Dialect) -> str | None:
        moves = any(text and _RELATIVE.fullmatch(text.strip()) for text in (self.min, self.max))
        return "its bounds move with the clock" if moves else None

    def has_a_past(self, target: Target) -> bool:
        return super().has_a_past(target) and self.is_stable(target)

    def violation(self, target: Target) -> Violation:
        column, dialect = target.table.column(self.column), target.warehouse.dialect
        if column.kind not in (*NUMBERS, *TIMES):
            raise Failure(f"column `{column.name}` is {column.native}, not a number or a time")
        outside = [
            _beyond(column, side, text, target)
            for side, text in (("<", self.min), (">", self.max))
            if text is not None
        ]
        if dialect.may_be_nan(column):
            outside.append(dialect.is_nan(column.sql))
        return Violation(" OR ".join(outside))

    def complaint(self) -> str:
        if self.min is not None and self.max is not None:
            return f"with {self.column} not from {self.min} to {self.max}"
        side = f"at least {self.min}" if self.max is None else f"at most {self.max}"
        return f"with {self.column} not {side}"


def _beyond(column: Column, side: str, text: str, target: Target) -> str:
    zone, dialect = target.settings.zone, target.warehouse.dialect
    bound = _bound(text, target.context.now, target.local_zone) if column.kind in TIMES else text
    if isinstance(bound, datetime) and column.kind is Kind.DATE:
        bound = (bound.astimezone(zone) if bound.tzinfo else bound).date()
    elif type(bound) is date and column.kind is not Kind.DATE and side == ">":
        side, bound = ">=", bound + timedelta(days=bound < date.max)
    return f"{column.sql} {side} {dialect.value(str(bound), column, zone)}"


def _bound(text: str, now: datetime, zone: tzinfo) -> Decimal | date:
    """A number, a day, or a moment as a `datetime`."""
    if relative := _RELATIVE.fullmatch(text.strip()):
        try:
            shift = parse_duration(relative[3]) if relative[3] else timedelta()
        except ValueError as expected:
            raise ValueError(f"what follows `{relative[1]}` must be {expected}") from None
        shift *= -1 if relative[2] == "-" else 1
        if relative[1].lower() == "now":
            return now + shift
        start = datetime.combine(now.astimezone(zone).date(), time(), zone) + shift
        return start if shift % timedelta(days=1) else start.date()
    with suppress(InvalidOperation):
        if (number := Decimal(text)).is_finite():
            return number
    with suppress(ValueError):
        return date.fromisoformat(text)
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        forms = "a number nor an ISO date or time, `now` or `today`"
        raise ValueError(f"`{text}` is neither {forms}") from None


def _order(bound: Decimal | date, of_a_day: time) -> Decimal:
    if isinstance(bound, Decimal):
        return bound
    moment = bound if isinstance(bound, datetime) else datetime.combine(bound, of_a_day)
    return Decimal(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp())
