"""Chooses what `volume` compares in a run: each finished load or hour, or the table's size."""

from collections import defaultdict
from collections.abc import Iterator
from math import log
from statistics import median

from tablewatch.checks.engine.check_run import CheckRun
from tablewatch.checks.learning.habit import Habit
from tablewatch.checks.learning.minutes import DAY, HOUR, WEEK, instant_of, period_of
from tablewatch.checks.loads.known_loads import Loads
from tablewatch.checks.loads.load_check import date_of
from tablewatch.checks.loads.usual_sizes import UsualSizes
from tablewatch.checks.loads.volume_state import Comparison, Unit, VolumeState

_ROWS_FOR_AN_HOUR = 20


class Comparisons:
    def __init__(self, run: CheckRun, loads: Loads, state: VolumeState, width: float) -> None:
        self._run, self._loads, self._state = run, loads, state
        self._usual = UsualSizes(run, loads, state, width)

    def due(self, is_final: bool) -> Iterator[Comparison]:
        """Oldest first. With `is_final`, the state records each as judged when it is given."""
        state, loads = self._state, self._loads
        is_table_failing = state.failing_since and state.latest and state.latest.unit is Unit.TABLE
        # Until the log shows when loads arrive, only a loss of rows can be judged.
        pending = loads.log.between(state.judged or 0) if state.shows_arrival else []
        if not (pending or loads.has_changed or is_table_failing or self._has_shrunk):
            return
        habit = loads.habit if state.shows_arrival else None
        is_rebuilt = bool(habit) and loads.is_rebuilt
        is_shrunk_back = state.failing_since and pending and pending[-1][1] < 0
        # An estimate is good enough to end a failure, but only a count starts one.
        total = loads.rough_total if is_table_failing else state.total
        table = self._table(total, is_rebuilt, bool(is_table_failing or is_shrunk_back))
        if table and (is_rebuilt or is_table_failing or is_shrunk_back or not table.holds):
            if is_final and loads.has_settled_size:
                state.judged = loads.now
                if not is_rebuilt and pending:
                    loads.exclude(pending[0][0] - 1, loads.now)
            yield from [table] * (loads.has_settled_size or table.rows >= table.size.low)
        elif habit and pending:
            yield from self._of_loads(habit, is_final)
        elif is_final and pending:
            state.judged = pending[-1][0] - DAY

    def _table(self, total: int | None, is_rebuilt: bool, must_be_back: bool) -> Comparison | None:
        loads = self._loads
        if total is None or not self._state.totals:
            return None
        time = loads.log.times[-1] if loads.log.times and is_rebuilt else loads.now
        size = self._usual.of_table(is_rebuilt, must_be_back)
        return Comparison(Unit.TABLE, time - 1, time, loads.now // DAY, total, size)

    def _of_loads(self, habit: Habit, is_final: bool) -> Iterator[Comparison]:
        state, loads = self._state, self._loads
        is_feed = habit.is_feed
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
            size = self._usual.of_load(habit, unit, day, start) if rows > 0 else None
            if size and is_final and state.level.let_be and is_over:
                size = self._usual.at_accepted_level(
                    habit, unit, day, start, log(rows / size.expected)
                )
            if size and rows < size.low and not is_feed and self._follows_holiday(entries[0][0]):
                size = None
            if size and not self._is_not_judged(start, start + length):
                owed = state.owed + self._rows_missed_before(start, length)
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
        """Whether all its rows should have come, going by how long earlier loads took."""
        loads, length = self._loads, HOUR if unit is Unit.HOUR else DAY
        if loads.log.times[-1] > start + length or loads.now >= start + length + HOUR:
            return True
        if unit is Unit.HOUR or not loads.is_settled:
            return False
        ends = defaultdict[int, list[int]](list)
        for time, _ in loads.log.between(start - 4 * WEEK, start):
            ends[period_of(time, DAY, habit.day_start)].append(time)
        spans = sorted(times[-1] - times[0] for times in ends.values())
        usual = spans[len(spans) * 3 // 4] if spans else 0
        return loads.now >= entries[0][0] + usual + min(usual, 2 * HOUR)

    def _rows_missed_before(self, start: int, length: int) -> float:
        """The rows that the time since the last load brought a week earlier."""
        log_ = self._loads.log
        last = max((time for time, _ in log_.between(start - 2 * WEEK, start)), default=start)
        empty_from = start - (start - last) // length * length
        missed = log_.between(max(empty_from, start - WEEK) - WEEK, start - WEEK)
        return sum(rows for _, rows in missed) * max(1, (start - empty_from) / WEEK)

    def _follows_holiday(self, load: int) -> bool:
        """A load in the morning usually holds the rows of the day before."""
        timing = self._run.timing
        return bool(timing and timing.is_holiday(date_of(load - DAY // 2)))

    def _is_not_judged(self, start: int, end: int) -> bool:
        timing, zone = self._run.timing, self._run.target.local_zone
        if timing and not timing.is_active_on(date_of((start + end) // 2)):
            return True
        # An hour in which the clocks go back is two hours long.
        is_repeated = end - start == HOUR and (
            (instant_of(end + HOUR, zone) - instant_of(start - HOUR, zone)).seconds != 3 * 3600
        )
        return is_repeated or self._loads.is_excluded(start, end)

    @property
    def _has_shrunk(self) -> bool:
        state = self._state
        if state.total is None or not state.totals:
            return False
        return state.total < state.totals[max(state.totals)]
