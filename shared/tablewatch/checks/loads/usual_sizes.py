"""The sizes that pass for a load, an hour or a whole table, learnt from the table's log."""

from collections import defaultdict
from itertools import pairwise
from math import exp, inf

from tablewatch.checks.engine.check_run import CheckRun
from tablewatch.checks.engine.target import LARGE_TABLE
from tablewatch.checks.learning.habit import Habit
from tablewatch.checks.learning.minutes import DAY, HOUR
from tablewatch.checks.learning.sizes import Size, learn_sizes
from tablewatch.checks.loads.known_loads import GREATEST_LOSS, Loads
from tablewatch.checks.loads.volume_state import SIZES_KEPT, Unit, VolumeState

_LEAST_CHANGE = 0.4
_LEAST_CHANGE_OF_A_TABLE = 0.25
_LEAST_CHANCE_IN_AN_HOUR = 1.5
"""However regular a feed is, a few rows can move into or out of a quiet hour."""
_GREATEST_LOSS_BY_ESTIMATE = 0.99
"""An estimate may include deleted rows, and then falls a long way when they are cleared out."""
_FEW_ROWS = 10


class UsualSizes:
    def __init__(self, run: CheckRun, loads: Loads, state: VolumeState, width: float) -> None:
        self._run, self._loads, self._state, self._width = run, loads, state, width

    def of_load(self, habit: Habit, unit: Unit, day: int, start: int) -> Size | None:
        """None while too little is known. It learns once a day, and keeps that in the state."""
        state, loads = self._state, self._loads
        chance = _LEAST_CHANCE_IN_AN_HOUR if unit is Unit.HOUR else 0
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
            state.usual = key, learn_sizes(kept, day, chance)
        slot = (start - habit.day_start) % DAY // HOUR
        sizes = state.usual[1]
        return sizes.of(slot, _LEAST_CHANGE, self._width, chance) if sizes else None

    def at_accepted_level(
        self, habit: Habit, unit: Unit, day: int, start: int, offset: float
    ) -> Size | None:
        """Scales the past to an accepted size, if this load shows that the size has lasted."""
        state, log_ = self._state, self._loads.log
        if level := state.level.lasting(unit.name, offset):
            before = state.excluded[-1][0]
            entries = log_.between(0)
            log_.replace((t, rows * exp(level) if t <= before else rows) for t, rows in entries)
            state.usual = None
        return self.of_load(habit, unit, day, start)

    def of_table(self, is_rebuilt: bool, must_be_back: bool) -> Size:
        """A table that is not rebuilt may grow as it likes, but not lose much."""
        state, today = self._state, self._loads.now // DAY
        past = {day: {0: total} for day, total in state.totals.items() if day < today and total}
        if is_rebuilt:  # its size is noted only when it changes
            first, sizes = min(state.totals), [0]
            for day in range(max(first, today - SIZES_KEPT), today):
                sizes.append(state.totals.get(day) or sizes[-1] or state.totals[first])
                past[day] = {0: max(sizes[-1], 1)}
        usual = learn_sizes(past, today) if is_rebuilt else None
        size = usual and usual.of(0, _LEAST_CHANGE_OF_A_TABLE, self._width)
        if not size:
            totals = list(state.totals.values())
            losses = sorted(1 - later / earlier for earlier, later in pairwise(totals) if earlier)
            loss = max([GREATEST_LOSS, *(1.2 * each for each in losses[-2:-1])])
            is_estimate = self._loads.time and not self._run.target.version.rows_are_exact
            if is_estimate and totals[-1] > LARGE_TABLE and not must_be_back:
                loss = _GREATEST_LOSS_BY_ESTIMATE
            low = max(min(totals[-1] * (1 - loss), totals[-1] - _FEW_ROWS), min(totals[-1], 1))
            is_doubled = must_be_back and state.latest and state.latest.offset > 0
            high = totals[-1] * (1 + _LEAST_CHANGE_OF_A_TABLE) if is_doubled else inf
            size = Size(totals[-1], totals[-1], totals[-1], low, high)
        return size
