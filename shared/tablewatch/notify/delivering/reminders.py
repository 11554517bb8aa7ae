"""How long to wait before reminding people of an incident."""

from datetime import timedelta

_FIRST_WAITS_IF_CRITICAL = [timedelta(hours=hours) for hours in (4, 8, 16)]
_DAILY = timedelta(days=1, seconds=-30)
"""A little under a day, since a daily job that starts a second early must not skip its reminder."""


def wait_before_reminder(repeat: timedelta | None, critical: bool, reminders: int) -> timedelta:
    """Counted from the last message. `reminders` is how many have been sent since the last news."""
    if repeat is not None:
        return repeat
    if critical and reminders < len(_FIRST_WAITS_IF_CRITICAL):
        return _FIRST_WAITS_IF_CRITICAL[reminders]
    return _DAILY
