"""What a check knows of a table's loads: their log, their habit, and the times to ignore."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime, timedelta
from functools import cached_property

from msgspec import field

from tablewatch.checks.engine.check_run import CheckRun
from tablewatch.checks.engine.statements import from_clause
from tablewatch.checks.learning.habit import Habit, find_habit
from tablewatch.checks.learning.minutes import DAY, HOUR, WEEK, instant_of
from tablewatch.checks.loads.load_check import LoadCheckState, date_of, minute_now
from tablewatch.checks.loads.log import LoadLog
from tablewatch.checks.loads.time_search import start_of_past
from tablewatch.checks.time.column import Interval, TimeColumn

QUIET_MINUTES = 20
"""A load that has paused for this long counts as finished."""
GREATEST_LOSS = 1 / 3
"""The share of its rows that a table may lose, unless it often loses more."""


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
    """The table's rows. None if it is too large to count."""
    content: str | None = None
    """Differs when the rows do, for a table without a time column."""
    counted_at: int = 0
    loss_seen_at: int = 0
    """When a count first showed a loss of rows, while a reload is being waited for."""

    cursor: int = 0
    """The position after which the time column is read. The newest hour is read again."""
    rows_in_hour: int = 0
    """How many rows that hour had when it was last read."""
    rows_since_read: int = 0
    """Those that the engine's count has shown since the time column was last read."""
    counts_suffice: bool = False
    """Whether the engine's count last agreed with the time column, so that it can stand in."""
    backdated: tuple[int, int] = (0, 0)
    """When a read last found rows with earlier times than those it had seen, and how many."""

    shows_arrival: bool = True
    """False while the log holds times that rows carry, which may be long before they arrive."""
    has_batch_times: bool = False
    """Whether the time column says when a row was loaded, rather than when something happened."""
    has_only_dates: bool = False
    has_seen_a_load: bool = False
    moved_at: int | None = None
    """When the past was moved to when rows arrive. It then shows their days, but not hours."""
    delay: int = 0
    """By how much it was moved."""


class Loads:
    """For one run. It reads nothing itself: an `Observer` brings it up to date."""

    def __init__(self, run: CheckRun, state: ObservedState) -> None:
        self.state = state
        self.log = state.log
        self.now = minute_now(run)
        self.time: TimeColumn | None = None
        self.has_changed = False
        if self.now < state.checked <= self.now + HOUR:  # the clocks have gone back
            self.now = state.checked
        elif state.checked > self.now:  # the last run had a wrong clock
            self.log.replace(self.log.between(0, self.now))
        state.began = min(state.began or self.now, self.now)
        self.previous = min(state.checked or self.now, self.now)
        self._run = run
        self._target = run.target

    def add(self, entries: Iterable[tuple[int, float]]) -> None:
        if entries := list(entries):
            self.log.add(entries)
            self.has_changed = True

    def correct_last(self, rows: float) -> None:
        self.log.correct_last(rows)
        self.has_changed = True

    @cached_property
    def habit(self) -> Habit | None:
        return find_habit(self.log.times, self.is_excluded)

    def forget_habit(self) -> None:
        """So that it is found again, from a log that has been corrected."""
        self.__dict__.pop("habit", None)

    @property
    def days_known(self) -> int:
        return (self.now - min([self.state.began, *self.log.times[:1]])) // DAY

    @property
    def rough_total(self) -> int | None:
        """The table's rows, by the engine's estimate if there are too many to count."""
        target = self._target
        if self.state.total is not None or target.settings.where or target.context.replay:
            return self.state.total
        return target.version.rows

    @property
    def has_times_of_runs(self) -> bool:
        """Whether new loads are logged at the time of the run that sees them."""
        return not self.time or self.state.moved_at is not None or self.state.rows_since_read > 0

    @property
    def is_rebuilt(self) -> bool:
        """Whether its loads often add no rows, so that only its size says anything."""
        added = defaultdict[int, float](float)
        for time, rows in self.log.between(self.now - 4 * WEEK):
            added[time // DAY] += rows
        return 3 * sum(rows <= 0 for rows in added.values()) >= len(added) > 0

    @property
    def is_settled(self) -> bool:
        """Whether no load seems to be under way. If runs are far apart, the next is too late."""
        is_quiet = not self.log.times or self.now - self.log.times[-1] >= QUIET_MINUTES
        return is_quiet or not self.runs_often

    @property
    def runs_often(self) -> bool:
        return self.now - self.previous <= HOUR

    @property
    def has_settled_size(self) -> bool:
        """A feed may never pause, so its size counts at any time."""
        return self.is_settled or bool(self.time and self.habit and self.habit.is_feed)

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
