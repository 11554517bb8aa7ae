from datetime import UTC, datetime, time, timedelta
from zoneinfo import ZoneInfo

import pytest

from tablewatch.model.schedule import Schedule

BERLIN = ZoneInfo("Europe/Berlin")
DAY, QUARTER = timedelta(days=1), timedelta(minutes=15)


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


@pytest.mark.parametrize(
    ("schedule", "now", "slot"),
    [
        (Schedule(QUARTER), "2026-03-10 12:14:59", "2026-03-10 12:00"),
        (Schedule(QUARTER), "2026-03-10 12:15", "2026-03-10 12:15"),
        (Schedule(QUARTER, time(0, 5)), "2026-03-10 12:04", "2026-03-10 11:50"),
        (Schedule(DAY, time(7), BERLIN), "2026-01-10 06:00", "2026-01-10 06:00"),
        (Schedule(DAY, time(7), BERLIN), "2026-07-10 04:59", "2026-07-09 05:00"),
        (Schedule(QUARTER, time(), BERLIN), "2026-10-25 01:20", "2026-10-25 01:15"),
    ],
)
def test_the_latest_slot(schedule, now, slot):
    assert schedule.slot(utc(now)) == utc(slot)


@pytest.mark.parametrize("start", ["2026-03-27 12:00", "2026-10-23 12:00"])
def test_a_daily_slot_in_the_hour_that_clocks_change_comes_once_a_day(start):
    ticks = [utc(start) + n * QUARTER for n in range(4 * 96)]
    slots = [Schedule(DAY, time(2, 30), BERLIN).slot(tick) for tick in ticks]
    assert slots == sorted(slots)
    assert len(set(slots)) == 5


@pytest.mark.parametrize("start", ["2026-03-27 12:00", "2026-10-23 12:00"])
@pytest.mark.parametrize("every", [QUARTER, 8 * QUARTER, DAY])
def test_the_next_slot_is_the_one_that_ticks_then_find(start, every):
    schedule = Schedule(every, time(2, 30), BERLIN)
    ticks = [utc(start) + n * QUARTER for n in range(4 * 96)]
    slots = sorted({schedule.slot(tick) for tick in ticks})
    for tick in ticks[: 3 * 96]:
        assert schedule.after(tick) == next(slot for slot in slots if slot > tick)
