"""Compares each finished load, and the table's size, with what is usual."""

from collections import defaultdict
from collections.abc import Iterator
from enum import IntEnum
from itertools import pairwise
from math import exp, inf, log
from statistics import median

from msgspec import Struct

from tablewatch.checks.engine.check_run import CheckRun
from tablewatch.checks.learning.habit import Habit
from tablewatch.checks.learning.minutes import DAY, HOUR, WEEK, instant_of, period_of
from tablewatch.checks.learning.sizes import Size, Sizes, learn_sizes
from tablewatch.checks.loads.load_check import date_of
from tablewatch.checks.loads.observing import Loads, ObservedState

_LEAST_CHANGE = 0.4
_LEAST_CHANGE_OF_A_TABLE = 0.25
_LEAST_CHANCE_IN_AN_HOUR = 1.5
"""However regular a feed is, a few rows can move into or out of a quiet hour."""
_GREATEST_LOSS = 1 / 3
_FEW_ROWS = 10
_HOURS_OF_A_FEED = 6
_ROWS_FOR_AN_HOUR = 20
_QUIET_MINUTES = 20
_SIZES_KEPT = 35
_SHORT_INCIDENT = 2 * DAY
"""Once it is over, it is learnt from like any odd day, so that what recurs becomes usual."""


class Unit(IntEnum):
    LOAD = 0
    """All of a day's rows."""
    HOUR = 1
    TABLE = 2


class Comparison(Struct, array_like=True):
    unit: Unit
    start: int
    time: int
    """When its last rows came."""
    day: int
    rows: float
    size: Size
    makes_up: bool = False
    copies: int = 0
    """How many of its rows repeat another, if it seems to have been written twice."""

    @property
    def holds(self) -> bool:
        return self.size.low <= self.rows <= self.size.high and not self.copies

    @property
    def length(self) -> int:
        return HOUR if self.unit is Unit.HOUR else DAY

    @property
    def offset(self) -> float:
        return log(max(self.rows, 0.5) / max(self.size.expected, 0.5))


class Duplicates(Struct, array_like=True):
    """What a search for repeated rows found in one load, so that it is not read again."""

    start: int
    logged: float
    counted: int
    """Its rows by the log, and by the search."""
    copies: int
    """How many of them repeat another. Zero unless it seems to have been written twice."""


class VolumeState(ObservedState):
    latest: Comparison | None = None
    judged: int | None = None
    """The minute up to which loads have had their last verdict."""
    failing_since: int | None = None
    was_usual: bool = False
    """Whether the last hour was within its range, while a failure is open."""
    owed: float = 0
    """The rows by which the last loads fell short, which the next may bring."""
    totals: dict[int, int] = {}
    """The table's size at the end of each day on which it changed."""
    usual: tuple[str, Sizes | None] | None = None
    """What was last learnt, and for which day."""
    duplicates: Duplicates | None = None


class Sizing:
    def __init__(self, run: CheckRun, loads: Loads, state: VolumeState, width: float) -> None:
        self._run, self._loads, self._state, self._width = run, loads, state, width

    def would_fail(self) -> bool:
        is_new = self._state.failing_since is None
        return is_new and not all(each.holds for each in self._comparisons(is_final=False))

    def unjudged_load(self) -> Comparison | None:
        """The latest load or hour, if `judge` is about to compare it."""
        last = [None, *self._comparisons(is_final=False)][-1]
        return last if last and last.unit is not Unit.TABLE else None

    def judge(self) -> None:
        """Updates `state.latest`. It stops at a new failure, which a later load would hide."""
        state, loads = self._state, self._loads
        for comparison in self._comparisons(is_final=True):
            was_failing = state.failing_since is not None
            self._take(comparison)
            if not (was_failing or comparison.holds):
                break
        if state.total is None or state.failing_since is not None or not self._is_settled:
            return
        if not state.totals or state.total != state.totals[max(state.totals)]:
            days = state.totals | {loads.now // DAY: state.total}
            state.totals = dict(sorted(days.items())[-_SIZES_KEPT:])

    def let_be(self) -> None:
        state = self._state
        assert state.latest
        self._loads.exclude(state.failing_since or state.latest.start, self._loads.now)
        if state.latest.unit is Unit.TABLE:
            state.totals, state.level.let_be = {}, {}
        size = state.latest.size
        state.latest.size = size._replace(low=min(size.low, state.latest.rows), high=inf)
        state.latest.copies = 0
        state.failing_since, state.usual, state.duplicates = None, None, None
        state.judged = max(
            self._loads.now, state.latest.start + DAY * (state.latest.unit is Unit.LOAD)
        )

    def _take(self, comparison: Comparison) -> None:
        state, size = self._state, comparison.size
        if not comparison.holds:
            width = max(log(size.expected / max(size.low, 0.5)), 0.1) if size.expected else 1
            state.level.depart(self._run.now, {comparison.unit.name: (comparison.offset, width)})
            state.failing_since = state.failing_since or comparison.start
            state.was_usual = False
        elif state.failing_since is not None:
            if comparison.unit is Unit.HOUR and not self._ends_failure(comparison):
                return
            if comparison.start - state.failing_since > _SHORT_INCIDENT:
                self._loads.exclude(state.failing_since, comparison.start)
            state.failing_since, state.usual = None, None
            state.level.come_back()
        if comparison.makes_up:
            self._loads.exclude(comparison.start, comparison.time)
        state.latest = comparison

    def _ends_failure(self, hour: Comparison) -> bool:
        """It takes two usual hours, whose ranges are narrow enough to have shown the fault."""
        state = self._state
        at_fault = hour.size.expected * exp(state.level.offsets.get(Unit.HOUR.name, inf))
        is_clear = abs(hour.offset) < abs(log(max(hour.rows, 0.5) / max(at_fault, 0.5)))
        ends, state.was_usual = state.was_usual and is_clear, is_clear
        return ends

    def _comparisons(self, is_final: bool) -> Iterator[Comparison]:
        state, loads = self._state, self._loads
        if not state.shows_arrival:
            return
        about_the_table = state.failing_since and state.latest and state.latest.unit is Unit.TABLE
        pending = loads.log.between(state.judged or 0)
        if not (pending or loads.has_changed or about_the_table or self._has_shrunk):
            return
        habit = loads.habit
        is_rebuilt = bool(habit) and self._is_rebuilt
        is_shrunk_back = state.failing_since and pending and pending[-1][1] < 0
        table = self._table(is_rebuilt, must_be_back=bool(about_the_table or is_shrunk_back))
        if table and (is_rebuilt or about_the_table or is_shrunk_back or not table.holds):
            if is_final and self._is_settled:
                state.judged = loads.now
                if not is_rebuilt and pending:
                    loads.exclude(pending[0][0] - 1, loads.now)
            yield from [table] * (self._is_settled or table.rows >= table.size.low)
        elif habit and pending:
            yield from self._of_loads(habit, is_final)
        elif is_final and pending:
            state.judged = pending[-1][0] - DAY

    def _of_loads(self, habit: Habit, is_final: bool) -> Iterator[Comparison]:
        state, loads = self._state, self._loads
        is_feed = habit.hours >= _HOURS_OF_A_FEED
        is_hourly = is_feed and median(loads.log.rows) >= _ROWS_FOR_AN_HOUR
        unit, length = (Unit.HOUR, HOUR) if is_hourly else (Unit.LOAD, DAY)
        offset, last = habit.day_start, loads.log.times[-1]
        if state.judged is None:  # the first run judges the latest load that must be whole
            state.judged = (period_of(last, length, offset) - is_feed) * length + offset
        first = period_of(max(state.judged + 1, last - 3 * DAY), length, offset)
        for start in range(first * length + offset, last, length):
            if not (entries := loads.log.between(start, start + length)):
                continue
            rows, day = sum(rows for _, rows in entries), period_of(start + 1, DAY, offset)
            is_over = self._is_over(habit, unit, start, entries)
            size = self._size(habit, unit, day, start) if rows > 0 else None
            if size and is_final and state.level.let_be and is_over:
                size = self._at_accepted_level(habit, unit, day, start, log(rows / size.expected))
            if size and not self._is_off(start, start + length):
                owed = state.owed + self._missed_before(start, length)
                comparison = Comparison(unit, start, entries[-1][0], day, rows, size)
                if size.high < rows <= size.high * (1 + owed / size.expected):
                    comparison.size, comparison.makes_up = size._replace(high=rows), True
                if state.duplicates and state.duplicates.start == start:
                    comparison.copies = state.duplicates.copies
                # More rows may yet come, so too few, or a recovery, must wait until it is over.
                is_waiting = rows < size.low or (is_feed and comparison.holds)
                if is_waiting and not is_over:
                    return
                is_closed = is_over and (is_hourly or loads.now > start + length)
                if is_final and is_closed:
                    state.owed = (state.owed + size.expected - rows) * (rows < size.low)
                    state.judged = start + length
                elif is_final:
                    state.judged = start
                yield comparison
            elif is_final:
                state.judged = start + length * (loads.now > start + length)

    def _is_over(
        self, habit: Habit, unit: Unit, start: int, entries: list[tuple[int, float]]
    ) -> bool:
        loads, length = self._loads, HOUR if unit is Unit.HOUR else DAY
        if loads.log.times[-1] > start + length or loads.now >= start + length + HOUR:
            return True
        if unit is Unit.HOUR or not self._is_settled:
            return False
        ends = defaultdict[int, list[int]](list)
        for time, _ in loads.log.between(start - 4 * WEEK, start):
            ends[period_of(time, DAY, habit.day_start)].append(time)
        spans = sorted(times[-1] - times[0] for times in ends.values())
        usual = spans[len(spans) * 3 // 4] if spans else 0
        return loads.now >= entries[0][0] + usual + min(usual, 2 * HOUR)

    @property
    def _is_settled(self) -> bool:
        """Whether no load seems to be under way. If runs are far apart, the next is too late."""
        loads = self._loads
        is_quiet = not loads.log.times or loads.now - loads.log.times[-1] >= _QUIET_MINUTES
        return is_quiet or loads.now - loads.previous > HOUR

    def _size(self, habit: Habit, unit: Unit, day: int, start: int) -> Size | None:
        state, loads = self._state, self._loads
        key = f"{unit} {day} {habit.day_start} {state.moved_at} {self._run.timing}"
        if not state.usual or state.usual[0] != key:
            length, days = (
                HOUR if unit is Unit.HOUR else DAY,
                defaultdict[int, dict[int, float]](dict),
            )
            until = min(state.failing_since or inf, day * DAY + habit.day_start)
            for time, rows in loads.log.between(loads.log.times[0], int(until)):
                of_day, slot = divmod(time - habit.day_start - 1, DAY)
                days[of_day][slot // length] = days[of_day].get(slot // length, 0) + rows
            kept = {
                of_day: positive
                for of_day, slots in days.items()
                if not loads.is_excluded(*(d * DAY + habit.day_start for d in (of_day, of_day + 1)))
                if (positive := {slot: rows for slot, rows in slots.items() if rows > 0})
            }
            state.usual = key, learn_sizes(kept, day)
        slot = (start - habit.day_start) % DAY // HOUR
        sizes, chance = state.usual[1], _LEAST_CHANCE_IN_AN_HOUR if unit is Unit.HOUR else 0
        return sizes.of(slot, _LEAST_CHANGE, self._width, chance) if sizes else None

    def _at_accepted_level(
        self, habit: Habit, unit: Unit, day: int, start: int, offset: float
    ) -> Size | None:
        state, log_ = self._state, self._loads.log
        if level := state.level.lasting(unit.name, offset):
            before = state.excluded[-1][0]
            entries = log_.between(0)
            log_.replace((t, rows * exp(level) if t <= before else rows) for t, rows in entries)
            state.usual = None
        return self._size(habit, unit, day, start)

    def _missed_before(self, start: int, length: int) -> float:
        """The rows that the time since the last load brought a week earlier."""
        log_ = self._loads.log
        last = max((time for time, _ in log_.between(start - 2 * WEEK, start)), default=start)
        empty_from = start - (start - last) // length * length
        missed = log_.between(max(empty_from, start - WEEK) - WEEK, start - WEEK)
        return sum(rows for _, rows in missed) * max(1, (start - empty_from) / WEEK)

    def _is_off(self, start: int, end: int) -> bool:
        timing, zone = self._run.timing, self._run.target.local_zone
        if timing and not timing.is_active_on(date_of((start + end) // 2)):
            return True
        # An hour in which the clocks go back is two hours long.
        is_repeated = end - start == HOUR and (
            (instant_of(end + HOUR, zone) - instant_of(start - HOUR, zone)).seconds != 3 * 3600
        )
        return is_repeated or self._loads.is_excluded(start, end)

    @property
    def _is_rebuilt(self) -> bool:
        """Whether its loads often add no rows, so that only its size says anything."""
        added = defaultdict[int, float](float)
        for time, rows in self._loads.log.between(self._loads.now - 4 * WEEK):
            added[time // DAY] += rows
        return 3 * sum(rows <= 0 for rows in added.values()) >= len(added) > 0

    @property
    def _has_shrunk(self) -> bool:
        state = self._state
        return bool(state.totals) and (state.total or 0) < state.totals[max(state.totals)]

    def _table(self, is_rebuilt: bool, must_be_back: bool) -> Comparison | None:
        """A table that is not rebuilt may grow as it likes, but not lose much."""
        state, loads = self._state, self._loads
        if state.total is None or not state.totals:
            return None
        today = loads.now // DAY
        time = loads.log.times[-1] if loads.log.times and is_rebuilt else loads.now
        past = {day: {0: total} for day, total in state.totals.items() if day < today and total}
        if is_rebuilt:  # its size is noted only when it changes
            first, sizes = min(state.totals), [0]
            for day in range(max(first, today - _SIZES_KEPT), today):
                sizes.append(state.totals.get(day) or sizes[-1] or state.totals[first])
                past[day] = {0: max(sizes[-1], 1)}
        usual = learn_sizes(past, today) if is_rebuilt else None
        size = usual and usual.of(0, _LEAST_CHANGE_OF_A_TABLE, self._width)
        if not size:
            totals = list(state.totals.values())
            losses = sorted(1 - later / earlier for earlier, later in pairwise(totals) if earlier)
            loss = max([_GREATEST_LOSS, *(1.2 * each for each in losses[-2:-1])])
            low = max(min(totals[-1] * (1 - loss), totals[-1] - _FEW_ROWS), min(totals[-1], 1))
            is_doubled = must_be_back and state.latest and state.latest.offset > 0
            high = totals[-1] * (1 + _LEAST_CHANGE_OF_A_TABLE) if is_doubled else inf
            size = Size(totals[-1], totals[-1], totals[-1], low, high)
        return Comparison(Unit.TABLE, time - 1, time, today, state.total, size)
