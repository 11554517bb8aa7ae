"""When a check is judged, and how many runs it takes to alert."""

import re
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from functools import cache
from typing import Annotated, Self

from pydantic import Field, model_validator

from tablewatch.checks.time.holidays import holidays_named
from tablewatch.config.decoding import Section
from tablewatch.config.fields import listed

Patience = Annotated[int, Field(ge=1, le=10_000)]
Days = str | Annotated[list[str], Field(min_length=1)]

_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_DAY_GROUPS = {"weekdays": "mon-fri", "weekends": "sat-sun", "all": "mon-sun"}
_CLOCK = r"([01]?\d|2[0-3]|24(?!:(?!00)))(?::([0-5]\d))?"


class Timing(Section):
    """A check's own value overrides its table's, which overrides its suite's."""

    patience: Patience | None = Field(default=None, validation_alias="for")
    """How many runs in a row must fail before it alerts, and pass before it recovers."""
    active_days: Days | None = None
    """The days on which to check, such as mon-fri."""
    active_hours: str | None = None
    """The hours in which to check, such as 08:00-18:00."""
    holidays: Days | None = None
    """Days that are neither judged nor learnt from: dates, or a country's code such as US."""

    @model_validator(mode="after")
    def _check_timing(self) -> Self:
        for text in listed(self.active_days):
            _days(text)
        for text in listed(self.holidays):
            holidays_named(text)
        if self.active_hours is not None:
            _hours(self.active_hours)
        return self

    def over(self, inherited: "Timing | None") -> "Timing | None":
        """Its values, and the inherited ones where it has none. None when neither has any."""
        if not (self.patience or self.active_days or self.active_hours or self.holidays):
            return inherited
        inherited = inherited or Timing()
        return Timing(
            patience=self.patience or inherited.patience,
            active_days=self.active_days or inherited.active_days,
            active_hours=self.active_hours or inherited.active_hours,
            holidays=self.holidays or inherited.holidays,
        )

    def is_active(self, local: datetime) -> bool:
        """Hours that run past midnight belong to the day on which they began."""
        start, length = _hours(self.active_hours or "00:00-24:00")
        since = local.replace(tzinfo=None) - timedelta(minutes=start)
        return self.is_active_on(since.date()) and since.hour * 60 + since.minute < length

    def is_active_on(self, day: date) -> bool:
        days = listed(self.active_days or "all")
        return any(day.weekday() in _days(text) for text in days) and not self.is_holiday(day)

    def is_holiday(self, day: date) -> bool:
        return any(day in holidays_named(text) for text in listed(self.holidays))

    def active_time(self, start: datetime, end: datetime, zone: tzinfo) -> timedelta:
        """How much of the time between two instants falls on its days and in its hours."""
        if not (self.active_days or self.active_hours or self.holidays):
            return end - start
        minute, length = _hours(self.active_hours or "00:00-24:00")
        first, last = (instant.astimezone(zone).date() for instant in (start, end))
        total = timedelta()
        for number in range(
            max(first.toordinal() - 1, last.toordinal() - 3660), last.toordinal() + 1
        ):
            if self.is_active_on(day := date.fromordinal(number)):
                opens = datetime.combine(day, time(), zone) + timedelta(minutes=minute)
                closes = (opens + timedelta(minutes=length)).astimezone(UTC)
                total += max(min(closes, end) - max(opens.astimezone(UTC), start), timedelta())
        return total


@cache
def _days(text: str) -> frozenset[int]:
    days = set[int]()
    for part in map(str.strip, text.lower().split(",")):
        first, _, last = _DAY_GROUPS.get(part, part).partition("-")
        start, end = _day(first), _day(last or first)
        days.update((start + step) % 7 for step in range((end - start) % 7 + 1))
    return frozenset(days)


def _day(word: str) -> int:
    word = word.strip()
    for number, name in enumerate(_DAYS):
        if len(word) >= 3 and name.startswith(word):
            return number
    raise ValueError(f"`active_days` takes days such as mon, sat or mon-fri, not `{word}`")


@cache
def _hours(text: str) -> tuple[int, int]:
    """The minute of the day at which they start, and how many minutes they last."""
    if parts := re.fullmatch(f"{_CLOCK} *- *{_CLOCK}", text.strip()):
        start, end = (int(parts[i]) * 60 + int(parts[i + 1] or 0) for i in (1, 3))
        if start != end and start < 1440:
            return start, (end - start) % 1440 or 1440
    raise ValueError(f"`active_hours` must be a span such as 08:00-18:00, not `{text}`")
