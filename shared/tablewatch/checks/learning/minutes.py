"""Times as whole minutes since 1970 on the local clock, which is the clock that habits follow."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta, tzinfo

HOUR, DAY, WEEK = 60, 1440, 10_080
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")

IsExcluded = Callable[[int, int], bool]
"""Whether anything between two minutes must not be judged or learnt from."""

_EPOCH = datetime(1970, 1, 1)  # noqa: DTZ001 (a reading of the local clock)
_MINUTE = timedelta(minutes=1)


def minute_of(instant: datetime, zone: tzinfo) -> int:
    return (instant.astimezone(zone).replace(tzinfo=None) - _EPOCH) // _MINUTE


def reading_of(minute: int) -> datetime:
    return _EPOCH + minute * _MINUTE


def instant_of(minute: int, zone: tzinfo) -> datetime:
    return reading_of(minute).replace(tzinfo=zone).astimezone(UTC)


def weekday(day: int) -> int:
    """Of a day counted from 1970. Monday is 0."""
    return (day + 3) % 7


def period_of(minute: int, length: int = HOUR, offset: int = 0) -> int:
    """The number of the hour or day. It includes its end, as a run on the hour sees it whole."""
    return (minute - offset - 1) // length
