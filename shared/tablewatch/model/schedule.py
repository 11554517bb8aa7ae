"""When a unit is due."""

from datetime import UTC, date, datetime, time, timedelta, tzinfo

from msgspec import Struct

_MONDAY = date(2001, 1, 1)


class Schedule(Struct, frozen=True):
    every: timedelta
    at: time = time()
    zone: tzinfo = UTC

    def slot(self, now: datetime) -> datetime:
        """The latest scheduled time that is not after `now`."""
        return self._local_slot(now).astimezone(UTC)

    def after(self, now: datetime) -> datetime:
        """The first scheduled time after `now`."""
        slot = self._local_slot(now)
        while slot.astimezone(UTC) <= now:
            slot += self.every
        return slot.astimezone(UTC)

    def _local_slot(self, now: datetime) -> datetime:
        anchor = datetime.combine(_MONDAY, self.at, self.zone)
        # Short intervals count elapsed time, so that a change of clocks leaves no gap.
        # Longer ones count on the local clock, so that 07:00 stays 07:00.
        zone = UTC if self.every <= timedelta(hours=1) else self.zone
        anchor = anchor.astimezone(zone)
        slot = anchor + ((now.astimezone(zone) - anchor) // self.every + 1) * self.every
        while slot.astimezone(UTC) > now:
            slot -= self.every
        return slot


def next_midnight(now: datetime) -> datetime:
    """In UTC."""
    return datetime.combine(now.astimezone(UTC).date() + timedelta(days=1), time(), UTC)


def daily_read_due(read_at: datetime, schedule: Schedule, wakes_a_warehouse: bool) -> datetime:
    """The time from which a run must read a table again, although it seems not to have changed."""
    # A read that would fall between two runs is made by the earlier one.
    due = read_at + timedelta(days=1, seconds=1) - schedule.every
    # Tables whose days ended at different times would each wake the warehouse.
    return min(due, next_midnight(read_at)) if wakes_a_warehouse else due
