import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from decimal import Decimal, InvalidOperation

from tablewatch.checks.engine.target import Target
from tablewatch.checks.options.sides import given_sides, nothing_between, require_one_a_side
from tablewatch.checks.rows.row_rule import OnColumn
from tablewatch.config.fields import Scalar, parse_duration
from tablewatch.model.errors import Failure
from tablewatch.warehouses.catalog import NUMBERS, TIMES, Column, Kind
from tablewatch.warehouses.dialect import Dialect

_RELATIVE = re.compile(r"(now|today) *(?:([+-]) *(.+))?", re.IGNORECASE)
_SOME_TIME = datetime(2000, 1, 1, 12, tzinfo=UTC)
_BAD_SIDES = {"min": "<", "above": "<=", "max": ">", "below": ">="}
_BAD_WORDS = {"min": "below", "above": "at or below", "max": "above", "below": "at or above"}


class Range(OnColumn):
    """Bounds for numbers or times. Nulls are ignored, and NaN is outside every range."""

    key = "range"
    headline = "Values out of range"

    min: Scalar | None = None
    """The least value: a number, an ISO date or time, or such as `now - 2h` or `today - 30d`."""
    max: Scalar | None = None
    """The greatest value, written like `min`. A date lasts all day."""
    above: Scalar | None = None
    """In place of `min`: a bound that is itself not allowed."""
    below: Scalar | None = None
    """In place of `max`: a bound that is itself not allowed."""

    def require_valid(self) -> None:
        super().require_valid()
        given = self._given
        require_one_a_side(given)
        bounds = [_bound(text, _SOME_TIME, UTC) for text in given.values()]
        low, high = bounds[0], bounds[-1]
        both_fixed_or_moving = len({_moves(text) for text in given.values()}) == 1
        if isinstance(low, Decimal) != isinstance(high, Decimal) or (
            both_fixed_or_moving and _order(low, time.min) > _order(high, time.max)
        ):
            raise nothing_between(given)

    @property
    def _given(self) -> dict[str, str]:
        return given_sides(self)

    def why_always_read(self, dialect: Dialect) -> str | None:
        if any(map(_moves, self._given.values())):
            return "its bounds move with the clock"
        return super().why_always_read(dialect)

    def has_a_past(self, target: Target) -> bool:
        return super().has_a_past(target) and self.is_stable(target)

    def is_bad(self, target: Target, column: Column) -> str:
        dialect = target.warehouse.dialect
        if column.kind not in (*NUMBERS, *TIMES):
            raise Failure(f"column `{column.name}` is {column.native}, not a number or a time")
        outside = [_beyond(column, _BAD_SIDES[n], text, target) for n, text in self._given.items()]
        if dialect.may_be_nan(column):
            outside.append(dialect.is_nan(column.sql))
        return " OR ".join(outside)

    def complaint(self) -> str:
        outside = (f"{_BAD_WORDS[side]} {bound}" for side, bound in self._given.items())
        return f"with {self.column} {' or '.join(outside)}"


def _moves(text: str) -> bool:
    return bool(_RELATIVE.fullmatch(text.strip()))


def _beyond(column: Column, side: str, text: str, target: Target) -> str:
    zone, dialect = target.settings.zone, target.warehouse.dialect
    bound = _bound(text, target.context.now, target.local_zone) if column.kind in TIMES else text
    if isinstance(bound, datetime) and column.kind is Kind.DATE:
        bound = (bound.astimezone(zone) if bound.tzinfo else bound).date()
    elif type(bound) is date and column.kind is not Kind.DATE and side in (">", "<="):
        side, bound = ">=" if side == ">" else "<", bound + timedelta(days=bound < date.max)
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
