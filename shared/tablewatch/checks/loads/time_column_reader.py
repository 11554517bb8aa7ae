"""Works out from a table's time column when its rows arrived, and writes that in the log."""

from datetime import timedelta
from statistics import median

from tablewatch.checks.engine.check_run import CheckRun
from tablewatch.checks.engine.column_names import says_when_loaded
from tablewatch.checks.engine.scans import ROWS, Question, Steps, Values, ask, oldest
from tablewatch.checks.engine.target import LARGE_TABLE
from tablewatch.checks.learning.minutes import DAY, HOUR, minute_of, period_of
from tablewatch.checks.loads.known_loads import GREATEST_LOSS, QUIET_MINUTES, Loads
from tablewatch.checks.loads.time_search import (
    PAST,
    Found,
    by_hour,
    comes_in_batches,
    holds_only_dates,
    hour_end,
    shows_arrival,
    start_of_past,
)
from tablewatch.checks.time.column import HOUR as HOUR_OF_POSITIONS
from tablewatch.checks.time.column import Interval, TimeColumn

Gains = list[tuple[int, int]]
"""For each hour, the minute of its newest row and the rows that it has gained."""


class TimeColumnReader:
    def __init__(self, run: CheckRun, loads: Loads, judges_size: bool) -> None:
        self._run, self._target, self._judges_size = run, run.target, judges_size
        self._loads, self._state = loads, loads.state

    def start_from(self, found: Found) -> None:
        """Replaces the log with the past that a newly found time column shows."""
        state, (time, hours), name = self._state, found, self._state.search.column or ""
        self._loads.log.replace((self._minute(time, hour.newest), hour.rows) for hour in hours)
        state.cursor = start_of_past(self._target, time, PAST if hours else timedelta(days=1))
        state.rows_in_hour = 0
        if hours:
            state.cursor, state.rows_in_hour = hours[-1].end - HOUR_OF_POSITIONS, hours[-1].rows
        state.shows_arrival = shows_arrival(self._target, name, found)
        state.has_only_dates = holds_only_dates(found)
        state.has_batch_times = says_when_loaded(name) or comes_in_batches(found)
        state.has_seen_a_load = state.counts_suffice = False
        state.total, state.rows_since_read, state.moved_at, state.delay = None, 0, None, 0
        self._loads.has_changed = True

    def read(self, time: TimeColumn, exact_rows: int | None) -> Steps[None]:
        """Logs the rows after the cursor. `exact_rows` is the engine's count, if it has one."""
        state = self._state
        hours, total = yield from self._ask(time, exact_rows)
        known = {state.cursor + HOUR_OF_POSITIONS: state.rows_in_hour}
        gains = [
            (self._minute(time, v["newest"]), v["rows"] - known.get(end, 0)) for end, v in hours
        ]
        new = [(minute, rows) for minute, rows in gains if rows > 0]
        if self._waits_for_reload(total, new):
            self._run.read_again_by(self._run.now)
            return
        if new and not state.has_seen_a_load:
            first = next(v["oldest"] for end, v in hours if v["rows"] > known.get(end, 0))
            self._move_past(new, max([self._minute(time, first), *self._loads.log.times[-1:]]))
        by_count = 0 if total is None or state.total is None else total - state.total
        left = next((v["rows"] for end, v in hours if end in known), 0)
        deleted = max(state.rows_in_hour - left, 0)  # from the hour that was the newest
        if deleted and new and not state.rows_since_read:
            if total is not None and state.total is not None:  # counts cover the earlier hours too
                deleted = max(deleted, sum(rows for _, rows in new) - by_count)
            self._forget_replaced_rows(deleted, self._arrival(new[0][0]))
        elif deleted and not new and self._run.failure(None):
            self._loads.correct_last(-deleted)  # the load's surplus rows have been deleted
            state.rows_in_hour = left
        self._log_new_rows(new, by_count)
        if hours:
            end, newest_hour = hours[-1]
            state.cursor, state.rows_in_hour = end - HOUR_OF_POSITIONS, newest_hour["rows"]
        self._loads.has_changed |= total != state.total
        state.total, state.rows_since_read = total, 0

    def _waits_for_reload(self, total: int | None, new: Gains) -> bool:
        """A scheduled run may fall between a TRUNCATE and the INSERT, so a loss has to last.

        New rows show that a load has come, so then only a check of sizes has reason to wait.
        """
        state, loads = self._state, self._loads
        has_lost_rows = total is not None and total < (state.total or 0) * (1 - GREATEST_LOSS)
        if has_lost_rows and (self._judges_size or not new):
            state.loss_seen_at = state.loss_seen_at or loads.now
            can_wait = self._target.context.if_changed and loads.runs_often
            is_recent = loads.now - state.loss_seen_at < QUIET_MINUTES
            if can_wait and is_recent and not self._run.failure(None):
                return True
        state.loss_seen_at = 0
        return False

    def _ask(
        self, time: TimeColumn, total: int | None
    ) -> Steps[tuple[list[tuple[int, Values]], int | None]]:
        """Each hour after the cursor, by its end, and the table's size if that is cheap to know."""
        target = self._target
        questions = [by_hour(target, time, self._state.cursor, {"oldest": oldest(time)})]
        if (
            total is None
            and not target.context.replay
            and (yield from target.size()) <= LARGE_TABLE
        ):
            so_far = time.period(Interval(None, target.window(time).through), nulls=True)
            questions.append(Question(target.rows(so_far), {"rows": ROWS}))
        self._run.depends_on_time(target, time)
        groups, *counts = yield from ask(*questions)
        hours = sorted((hour_end(key), values) for key, values in groups.items())
        return hours, counts[0][()]["rows"] if counts else total

    def _forget_replaced_rows(self, deleted: int, arrival: int) -> None:
        """A load that is run again replaces its rows, so they must not count twice that day.

        A load that the habit expects is no such repeat, even if it replaces the whole table.
        """
        loads = self._loads
        if habit := loads.habit:
            day_start = period_of(arrival, DAY, habit.day_start) * DAY + habit.day_start
            today = loads.log.between(day_start)
            if len(today) >= habit.hours:
                loads.correct_last(-min(deleted, sum(rows for _, rows in today)))
        loads.forget_habit()

    def _log_new_rows(self, new: Gains, by_count: int) -> None:
        """`by_count` is the table's growth. What the time column lacks of it are late rows."""
        state, now = self._state, self._loads.now
        by_time = sum(rows for _, rows in new) - state.rows_since_read
        unlogged = max(by_time, by_count)
        if not state.rows_since_read:
            self._loads.add((self._arrival(minute), rows) for minute, rows in new)
            if by_count > by_time:
                self._loads.add([(now, by_count - by_time)])
        elif unlogged > 0 and by_count:
            self._loads.add([(now, unlogged)])
        elif unlogged > 0:  # rows were deleted during the last load, so its count was too low
            self._loads.correct_last(unlogged)
        if by_count > by_time:
            state.backdated = now, by_count - by_time
        if new:
            agrees = abs(by_time - by_count) <= 0.02 * (by_time + state.rows_since_read)
            is_same_day = len(new) <= 3 and self._arrival(new[0][0]) // DAY == now // DAY
            runs_hourly = self._target.context.schedule.every // timedelta(minutes=1) <= HOUR
            state.counts_suffice = agrees and (runs_hourly or is_same_day)

    def _move_past(self, new: Gains, oldest_new: int) -> None:
        """Moves the log from the times that rows carry to the times at which they arrive.

        The first load that a run sees shows how far apart those are.
        """
        state, loads = self._state, self._loads
        state.has_seen_a_load = state.shows_arrival = True
        arrives_at_once = loads.previous - new[0][0] <= HOUR
        if state.has_only_dates or not (state.has_batch_times or arrives_at_once):
            self._move_past_by_days(new, oldest_new)
        elif (delay := loads.previous - new[-1][0]) > HOUR:
            state.moved_at, state.delay = loads.now, delay
            loads.log.replace((minute + delay, rows) for minute, rows in loads.log.between(0))

    def _move_past_by_days(self, new: Gains, oldest_new: int) -> None:
        """If this load holds about a day of events, each earlier day becomes one such load.

        Otherwise the past says nothing about loads, and is dropped.
        """
        state, now, past = self._state, self._loads.now, self._loads.log.between(0)
        newest, state.moved_at = new[-1][0], now
        if state.has_only_dates:
            # Rows of today's date may be only the first of its loads.
            usual = median(rows for _, rows in past) if past else 0
            is_new_day = bool(past) and past[-1][0] < newest
            is_whole = is_new_day and sum(rows for _, rows in new) > 0.45 * usual
            is_daily = now - newest >= DAY or is_whole
            state.delay = now - newest - DAY // 2
        else:
            is_daily = 8 * HOUR <= newest - new[0][0] < 3 * DAY
            state.delay = now - newest + (newest - oldest_new) // 2
        end = (period_of(newest) + 1) * HOUR
        days_ago = ((max((end - minute) // DAY, 1), rows) for minute, rows in past)
        self._loads.log.replace((now - days * DAY, rows) for days, rows in days_ago if is_daily)

    def _arrival(self, minute: int) -> int:
        """Rows that carry an earlier time were not there yet at the last run."""
        if self._state.moved_at is not None:
            return self._loads.now
        return min(max(minute, self._loads.previous + 1), self._loads.now)

    def _minute(self, time: TimeColumn, position: int) -> int:
        """Rounded up, so that a row stays in the hour that it was counted in."""
        instant = time.instant(position, self._run.now) + timedelta(seconds=60, microseconds=-1)
        return min(minute_of(instant, self._target.local_zone), self._loads.now)
