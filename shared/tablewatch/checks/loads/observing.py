"""Keeps a table's `LoadLog` up to date, from its row count or its time column."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from functools import cached_property
from statistics import median

from msgspec import field

from tablewatch.checks.engine.check_run import CheckRun
from tablewatch.checks.engine.column_names import says_when_loaded
from tablewatch.checks.engine.scans import ROWS, Question, Steps, ask, float_sum, oldest
from tablewatch.checks.engine.statements import from_clause
from tablewatch.checks.engine.target import LARGE_TABLE, SMALL_TABLE
from tablewatch.checks.learning.habit import Habit, find_habit
from tablewatch.checks.learning.minutes import DAY, HOUR, instant_of, minute_of, period_of
from tablewatch.checks.loads.load_check import LoadCheckState, date_of, may_read_past, minute_now
from tablewatch.checks.loads.log import LoadLog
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

_PRIME = 1_000_003


class ObservedState(LoadCheckState):
    log: LoadLog = field(default_factory=LoadLog)
    began: int = 0
    checked: int = 0
    """The minutes of its first and its last run."""
    long_interval: int = 0
    """About the longest time between two of the last few runs."""
    excluded: list[tuple[int, int]] = []
    """Spans that teach nothing: long incidents, and times when no run could tell loads apart."""

    total: int | None = None
    content: str | None = None
    """Differs when the rows do, for a table without a time column."""
    counted_at: int = 0

    cursor: int = 0
    """The position after which the time column is read. The newest hour is read again."""
    rows_in_hour: int = 0
    rows_since_read: int = 0
    """Those that the engine's count has shown since the time column was last read."""
    counts_suffice: bool = False
    backdated: tuple[int, int] = (0, 0)
    """When a read last found rows with earlier times than those it had seen, and how many."""

    shows_arrival: bool = True
    """False while the log holds times that rows carry, which may be long before they arrive."""
    has_batch_times: bool = False
    has_only_dates: bool = False
    has_seen_a_load: bool = False
    moved_at: int | None = None
    """When the past was moved to when rows arrive. It then shows their days, but not hours."""
    delay: int = 0
    """By how much it was moved."""


class Loads:
    def __init__(self, run: CheckRun, state: ObservedState) -> None:
        self.state = state
        self.log = state.log
        self.now = minute_now(run)
        self.time: TimeColumn | None = None
        self.has_changed = False
        if state.checked > self.now:  # a wrong clock
            self.log.replace(self.log.between(0, self.now))
        state.began = min(state.began or self.now, self.now)
        self.previous = min(state.checked or self.now, self.now)
        self._run = run
        self._target = run.target
        self._every = run.target.context.schedule.every // timedelta(minutes=1)
        self._only_counted = self._has_read_past = False
        usual_interval = max(self._every, state.long_interval, HOUR)
        self._follows_a_gap = self.now - self.previous > 2 * usual_interval

    def observe(self) -> Steps[bool]:
        """Returns False if the table has to wait for its turn."""
        run, state, target = self._run, self.state, self._target
        if not run.unchanged and state.search.is_due(target):
            if not may_read_past(run):
                return False
            if found := (yield from state.search.search(target)):
                self._start_from(found)
        if state.search.column:
            self.time = yield from target.time_of(state.search.column)
        if not run.unchanged:
            yield from self._read()
        if self.now > self.previous:
            interval = self.now - self.previous
            state.long_interval = max(interval, state.long_interval - interval // 8)
        state.checked = self.now
        return True

    @property
    def is_unconfirmed(self) -> bool:
        """Whether the log rests on row counts, from which deleted rows would have been taken."""
        return bool(self.time and self._only_counted)

    def confirm(self) -> Steps[None]:
        assert self.time
        yield from self._read_time_column(self.time)
        self.__dict__.pop("habit", None)

    @cached_property
    def habit(self) -> Habit | None:
        return find_habit(self.log.times, self.is_excluded)

    @property
    def days_known(self) -> int:
        return (self.now - min([self.state.began, *self.log.times[:1]])) // DAY

    def is_excluded(self, start: int, end: int) -> bool:
        if any(first < end and start < last for first, last in self.state.excluded):
            return True
        timing = self._run.timing
        if not (timing and timing.holidays):
            return False
        # Rows of a holiday may arrive on the day after it.
        ends = {start + 1, end - 1} if end - start < DAY else {start + DAY // 2, end - DAY // 2}
        minutes = {*ends, *range(start + DAY // 2, end, DAY)}
        return any(
            timing.is_holiday(date_of(m - by)) for m in minutes for by in {0, self.state.delay}
        )

    def exclude(self, start: int, end: int) -> None:
        kept = [span for span in self.state.excluded if span[1] > self.now - 90 * DAY]
        self.state.excluded = [*kept, (start, end)]

    def times_of_rows(self, start: int, length: int) -> tuple[datetime, datetime]:
        """The span of the time column that holds the latest load, which came in those minutes."""
        assert self.time
        if self.state.moved_at is None:
            zone = self._target.local_zone
            return instant_of(start, zone), instant_of(start + length, zone)
        # Its rows carry earlier times than that of their load.
        end = self.time.instant(self.state.cursor) + timedelta(hours=1)
        return end - timedelta(days=1 - self.time.is_date), end

    def rows_by_day_sql(self, all_days: bool = False) -> str:
        """For a person to look further."""
        target, time = self._target, self.time
        if not time:
            return f"SELECT COUNT(*) FROM {from_clause(target.all_rows)}"
        recent = time.period(Interval(start_of_past(target, time, timedelta(days=15)), None))
        rows = target.all_rows if all_days else target.rows(recent)
        return (
            f"SELECT {time.day_sql} AS day, COUNT(*) AS row_count"
            f" FROM {from_clause(rows)} GROUP BY 1 ORDER BY 1 DESC"
        )

    def _start_from(self, found: Found) -> None:
        state, (time, hours), name = self.state, found, self.state.search.column or ""
        self.log.replace((self._minute(time, hour.newest), hour.rows) for hour in hours)
        state.cursor = start_of_past(self._target, time, PAST if hours else timedelta(days=1))
        state.rows_in_hour = 0
        if hours:
            state.cursor, state.rows_in_hour = hours[-1].end - HOUR_OF_POSITIONS, hours[-1].rows
        state.shows_arrival = shows_arrival(self._target, name, found)
        state.has_only_dates = holds_only_dates(found)
        state.has_batch_times = says_when_loaded(name) or comes_in_batches(found)
        state.has_seen_a_load = state.counts_suffice = False
        state.total, state.rows_since_read, state.moved_at, state.delay = None, 0, None, 0
        self.has_changed = self._has_read_past = True

    def _read(self) -> Steps[None]:
        state, exact = self.state, self._exact_rows
        if not self.time:
            yield from self._count()
        elif exact is None or (not self._has_read_past and not self._count_suffices(exact)):
            yield from self._read_time_column(self.time)
        else:
            if state.total is not None and exact > state.total:
                state.rows_since_read += exact - state.total
                self._add([(self.now, exact - state.total)])
            state.total, self._only_counted = exact, not self._has_read_past
        self._only_counted |= bool(state.rows_since_read)

    def _count_suffices(self, rows: int) -> bool:
        state = self.state
        if not state.counts_suffice:
            is_same = rows == state.total and self._own_version == state.content
            return bool(self._own_version and is_same)
        return rows >= (state.total or 0) and not self._follows_a_gap

    def _count(self) -> Steps[None]:
        state, target = self.state, self._target
        total, content = self._exact_rows, self._own_version
        if target.context.replay:
            return
        size = yield from target.size()
        if total is None and size > LARGE_TABLE and self.now - state.counted_at < DAY - self._every:
            total = state.total  # counting a large table on every change would cost too much
            self._run.read_again_by(
                self._run.now + timedelta(minutes=state.counted_at + DAY - self.now)
            )
        needs_checksum = not content and size <= SMALL_TABLE and target.table.columns
        if total is None or needs_checksum:
            aggregates = {"rows": ROWS}
            if needs_checksum:
                row = target.warehouse.dialect.hash(target.table.columns)
                aggregates["checksum"] = float_sum(f"MOD({row}, {_PRIME})")
            (answer,) = yield from ask(Question(target.all_rows, aggregates))
            total, content = answer[()]["rows"], content or str(answer[()].get("checksum"))
            state.counted_at = self.now
        assert total is not None
        if state.total is not None and (total, content) != (state.total, state.content):
            self._add([(self.now, total - state.total)])
            if self._follows_a_gap:
                self.exclude(self.previous, self.now + 1)
        state.total, state.content = total, content

    def _read_time_column(self, time: TimeColumn) -> Steps[None]:
        state, target, total = self.state, self._target, self._exact_rows
        questions = [by_hour(target, time, state.cursor, {"oldest": oldest(time)})]
        if (
            total is None
            and not target.context.replay
            and (yield from target.size()) <= LARGE_TABLE
        ):
            so_far = time.period(Interval(None, target.window(time).through), nulls=True)
            questions.append(Question(target.rows(so_far), {"rows": ROWS}))
        self._run.depends_on_time(target, time)
        groups, *counts = yield from ask(*questions)
        total = counts[0][()]["rows"] if counts else total
        hours = sorted((hour_end(key), values) for key, values in groups.items())
        known = {state.cursor + HOUR_OF_POSITIONS: state.rows_in_hour}
        gains = [
            (self._minute(time, v["newest"]), v["rows"] - known.get(end, 0)) for end, v in hours
        ]
        new = [(minute, rows) for minute, rows in gains if rows > 0]
        by_time = sum(rows for _, rows in new) - state.rows_since_read
        by_count = 0 if total is None or state.total is None else total - state.total
        if new and not state.has_seen_a_load:
            first = next(v["oldest"] for end, v in hours if v["rows"] > known.get(end, 0))
            self._move_past(new, max([self._minute(time, first), *self.log.times[-1:]]))
        if state.rows_since_read:
            missing = max(by_time, by_count)
            self._add([(self.now if by_count else 0, missing)] * (missing > 0))
        else:
            self._add((self._arrival(minute), rows) for minute, rows in new)
            self._add([(self.now, by_count - by_time)] * (by_count > by_time))  # late rows
        if by_count > by_time:
            state.backdated = self.now, by_count - by_time
        if not new and gains and gains[0][1] < 0 and self._run.failure(None):
            self._add([(0, gains[0][1])])  # the load's surplus rows have been deleted
        if new:
            agrees = abs(by_time - by_count) <= 0.02 * (by_time + state.rows_since_read)
            is_same_day = len(new) <= 3 and self._arrival(new[0][0]) // DAY == self.now // DAY
            state.counts_suffice = agrees and (self._every <= HOUR or is_same_day)
        if hours:
            state.cursor, state.rows_in_hour = (
                hours[-1][0] - HOUR_OF_POSITIONS,
                hours[-1][1]["rows"],
            )
        self.has_changed |= total != state.total
        state.total, state.content, state.rows_since_read = total, self._own_version, 0
        self._only_counted = False

    def _move_past(self, new: list[tuple[int, int]], oldest_new: int) -> None:
        """The first load that a run sees shows how long after their times rows arrive."""
        state, past, newest = self.state, self.log.between(0), new[-1][0]
        state.has_seen_a_load = state.shows_arrival = True
        if not state.has_only_dates and (
            state.has_batch_times or self.previous - new[0][0] <= HOUR
        ):
            if (delay := self.previous - newest) > HOUR:
                state.moved_at, state.delay = self.now, delay
                self.log.replace((minute + delay, rows) for minute, rows in past)
            return
        state.moved_at, state.delay = self.now, self.now - newest + (newest - oldest_new) // 2
        is_daily = 8 * HOUR <= newest - new[0][0] < 3 * DAY
        if state.has_only_dates:
            # Rows of today's date may be only the first of its loads.
            usual = median(rows for _, rows in past) if past else 0
            is_new_day = bool(past) and past[-1][0] < newest
            is_whole = is_new_day and sum(rows for _, rows in new) > 0.45 * usual
            is_daily = self.now - newest >= DAY or is_whole
            state.delay = self.now - newest - DAY // 2
        end = (period_of(newest) + 1) * HOUR
        days_ago = ((max((end - minute) // DAY, 1), rows) for minute, rows in past)
        self.log.replace((self.now - days * DAY, rows) for days, rows in days_ago if is_daily)

    def _arrival(self, minute: int) -> int:
        """Rows that carry an earlier time were not there yet at the last run."""
        if self.state.moved_at is not None:
            return self.now
        return min(max(minute, self.previous + 1), self.now)

    def _add(self, entries: Iterable[tuple[int, float]]) -> None:
        if entries := list(entries):
            self.log.add(entries)
            self.has_changed = True

    def _minute(self, time: TimeColumn, position: int) -> int:
        """Rounded up, so that a row stays in the hour that it was counted in."""
        instant = time.instant(position, self._run.now) + timedelta(seconds=60, microseconds=-1)
        return min(minute_of(instant, self._target.local_zone), self.now)

    @property
    def _exact_rows(self) -> int | None:
        version = self._target.version
        return version.rows if version.rows_are_exact and self._sees_whole_table else None

    @property
    def _own_version(self) -> str | None:
        version = self._target.version
        return version.token if self._sees_whole_table and not version.is_shared else None

    @property
    def _sees_whole_table(self) -> bool:
        return not (self._target.settings.where or self._target.context.replay)
