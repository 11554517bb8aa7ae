import math
import random
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tablewatch.checks.learning.baseline import Baseline

MONDAY = datetime(2026, 1, 5, tzinfo=UTC)
QUARTER, HOUR, DAY = timedelta(minutes=15), timedelta(hours=1), timedelta(days=1)
spacings = pytest.mark.parametrize("every", [QUARTER, HOUR, 5 * HOUR, DAY], ids=str)


def series(shape, days, every=HOUR, noise=0.02, start=MONDAY):
    """Points by time, where `shape` takes the days since the start."""
    rng = random.Random(1)
    steps = [(i + 0.5) * every for i in range(int(days * DAY / every))]
    return {start + step: shape(step / DAY) * rng.lognormvariate(0, noise) for step in steps}


def learn(points, every=HOUR, zone=UTC, volume=True):
    """The baseline after all the points, and the times of those that it flagged."""
    baseline, flagged = Baseline(every, zone, volume=volume), []
    for time, value in points.items():
        expected = baseline.expect(time, unit=1 if volume else 0)
        if expected and not expected.low <= value <= expected.high:
            flagged.append(time)
        baseline.add(time, value)
    return baseline, flagged


def flagged_days(points, every=HOUR, **options):
    return {(time - MONDAY).days for time in learn(points, every, **options)[1]}


def office(day):
    return 1000 * (1 + 0.7 * math.sin(day * math.tau)) * (0.3 if day % 7 >= 5 else 1)


@spacings
@pytest.mark.parametrize("noise", [0, 0.02])
def test_one_point_a_quarter_higher_than_a_steady_series_is_flagged(every, noise):
    points = series(lambda day: 1000, 30, every, noise)
    last = max(points)
    points[last] = 1250
    assert learn(points, every)[1] == [last]


def test_a_point_is_no_part_of_its_own_baseline_when_it_is_judged_again():
    baseline, _ = learn(series(lambda day: 1000, 14))
    now = MONDAY + 14 * DAY
    first = baseline.expect(now)
    baseline.add(now, 9000)
    assert baseline.expect(now) == first


@pytest.mark.parametrize("every", [QUARTER, HOUR, DAY], ids=str)
def test_daily_and_weekly_cycles_and_growth_are_expected(every):
    points = series(lambda day: office(day) * 1.005**day, 70, every)
    baseline, flagged = learn(points, every)
    assert flagged == []
    saturday = 75 + every / DAY / 2
    expected = baseline.expect(MONDAY + saturday * DAY)
    assert expected.value == pytest.approx(office(saturday) * 1.005**70, rel=0.08)


@pytest.mark.parametrize("every", [HOUR, DAY], ids=str)
@pytest.mark.parametrize("left", [0, 0.05, 0.5, 3])
def test_an_incident_in_the_history_neither_hides_the_next_nor_moves_the_expected_value(
    every, left
):
    incidents = {22, 23, 29, 36}
    points = series(lambda day: 1000 * (left if int(day) in incidents else 1), 45, every)
    baseline, flagged = learn(points, every)
    assert flagged == [time for time in points if (time - MONDAY).days in incidents]
    assert baseline.expect(MONDAY + 45 * DAY).value == pytest.approx(1000, rel=0.03)


@pytest.mark.parametrize("every", [HOUR, DAY], ids=str)
@pytest.mark.parametrize("factor", [0.3, 2.5])
def test_a_level_that_lasts_three_days_is_accepted(every, factor):
    points = series(lambda day: office(day) * (factor if day >= 30 else 1), 70, every)
    assert flagged_days(points, every) == {30, 31, 32}


@pytest.mark.parametrize(("before", "after"), [(-100, -200), (-50, 50), (0, 5)])
def test_a_new_level_is_accepted_at_and_below_zero(before, after):
    points = series(lambda day: before if day < 30 else after, 60)
    assert flagged_days(points, volume=False) == {30, 31, 32}


def test_a_feed_that_stops_keeps_failing_for_two_weeks():
    points = series(lambda day: 1000 if day < 35 else 0, 49)
    assert learn(points)[1] == [time for time, value in points.items() if not value]


def test_spikes_that_recur_widen_the_range_but_a_stop_is_still_flagged():
    points = series(lambda day: 1000, 35)
    rng = random.Random(2)
    for time in rng.sample(sorted(points), 40):
        points[time] *= rng.uniform(3, 6)
    expected = learn(points)[0].expect(MONDAY + 35 * DAY)
    assert expected.value == pytest.approx(1000, rel=0.05)
    assert expected.low > 500
    assert 6000 < expected.high < 20000


def test_a_quiet_hour_is_judged_on_its_own_scale():
    baseline, _ = learn(series(office, 40, noise=0.05))
    trough = 40 + 18.5 / 24
    assert baseline.expect(MONDAY + trough * DAY).low > office(trough) / 2


def test_a_nightly_batch_may_vary_but_not_go_missing():
    points = series(lambda day: 5000 * (int(day * 24) % 24 == 2), 30, noise=0.1)
    missed = MONDAY + 29 * DAY + 2.5 * HOUR
    points[missed] = 0
    assert learn(points)[1] == [missed]


@pytest.mark.parametrize("chance", [0.0005, 0.01, 0.1])
def test_small_counts_do_not_cry_wolf(chance):
    rng = random.Random(3)
    points = series(lambda day: sum(rng.random() < chance for _ in range(40)), 60, noise=0)
    assert learn(points)[1] == []


def test_a_constant_series_allows_a_small_change():
    baseline, _ = learn(series(lambda day: 1000, 14, noise=0))
    assert baseline.expect(MONDAY + 14 * DAY) == (1000, 950, 1050)


def test_width_scales_the_range():
    baseline, _ = learn(series(lambda day: 1000, 14))
    narrow, wide = (baseline.expect(MONDAY + 14 * DAY, width) for width in (0.5, 2))
    assert wide.low < narrow.low < narrow.high < wide.high


@pytest.mark.parametrize(("every", "days"), [(HOUR, 0), (HOUR, 1), (QUARTER, 1), (DAY, 9)])
def test_a_short_history_gives_no_verdict(every, days):
    baseline, _ = learn(series(lambda day: 1000, days, every), every)
    assert baseline.expect(MONDAY + days * DAY) is None


@pytest.mark.parametrize("first_day", range(7))
def test_the_first_weekend_or_the_first_monday_raises_no_alarm(first_day):
    def shape(day):
        return {5: 400, 6: 0}.get(int(day + first_day) % 7, 1000)

    assert learn(series(shape, 28, start=MONDAY + first_day * DAY))[1] == []


def test_gaps_are_not_zeros():
    rng = random.Random(4)
    points = {
        time: value
        for time, value in series(office, 60).items()
        if not 30 <= (time - MONDAY).days < 40 and (time < MONDAY + 14 * DAY or rng.random() < 0.7)
    }
    last = max(points)
    points[last] /= 2
    assert learn(points)[1] == [last]


def test_a_history_that_is_all_too_old_gives_no_verdict():
    baseline, _ = learn(series(office, 30))
    assert baseline.expect(MONDAY + 100 * DAY) is None


@pytest.mark.parametrize("month", [2, 10])
def test_the_cycle_follows_the_local_clock_across_daylight_saving(month):
    zone, start = ZoneInfo("America/New_York"), datetime(2026, month, 2, tzinfo=UTC)

    def shape(day):
        return 2000 if 9 <= (start + day * DAY).astimezone(zone).hour < 17 else 100

    points = series(shape, 45, start=start)
    assert learn(points, zone=zone)[1] == []
    assert learn(points, zone=UTC)[1] != []


def test_a_history_stored_after_each_point_gives_the_same_ranges():
    kept, stored = Baseline(HOUR, volume=True), bytes(Baseline(HOUR, volume=True))
    for time, value in series(lambda day: office(day) * 1.01**day, 45).items():
        loaded = Baseline.load(stored)
        assert (loaded.expect(time) or ()) == pytest.approx(
            tuple(kept.expect(time) or ()), rel=1e-3
        )
        for baseline in (kept, loaded):
            baseline.add(time, value)
        stored = bytes(loaded)
    assert len(stored) < 8000


def test_a_history_of_another_version_is_refused():
    with pytest.raises(ValueError, match="version 9"):
        Baseline.load(b"\x09" + bytes(Baseline(HOUR))[1:])


@given(st.lists(st.floats(), max_size=60), st.booleans())
def test_any_numbers_give_an_ordered_finite_range_or_none(values, volume):
    baseline = Baseline(DAY / 2, volume=volume)
    for i, value in enumerate(values):
        if expected := baseline.expect(MONDAY + i * DAY / 2):
            assert -math.inf < expected.low <= expected.value <= expected.high < math.inf
        baseline.add(MONDAY + i * DAY / 2, abs(value) if volume else value)
        baseline = Baseline.load(bytes(baseline))
